"""The entry points. SGLang only logs a plugin that fails to import, so imports wait."""

import os
from importlib.metadata import version

TESTED_SGLANG = "0.5.23"


class StartupRefused(SystemExit):
    """Not an `Exception`, which SGLang would swallow and then serve without withdrawing."""

    def __init__(self, reason: str):
        super().__init__(f"radix_ext: {reason}")


def install() -> None:
    """Runs in each of SGLang's processes, before it starts work."""
    if version("sglang") != TESTED_SGLANG:
        raise StartupRefused(
            f"SGLang {version('sglang')} is untested; install sglang=={TESTED_SGLANG}"
        )
    try:
        from radix_ext.smolvlm import register_smolvlm

        register_smolvlm()

        from radix_ext.hooks import register_hooks

        register_hooks()
    except Exception as error:
        raise StartupRefused(f"could not attach to SGLang: {error!r}") from error


def select_platform() -> str | None:
    """Name the plain-CPU platform, unless SGLang has a device of its own to run on."""
    import torch

    if torch.accelerator.is_available() or os.environ.get("SGLANG_USE_CPU_ENGINE") == "1":
        return None
    return "radix_ext.cpu.platform.PlainCpuPlatform"
