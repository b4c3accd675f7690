"""The entry points. SGLang only logs a plugin that fails to import, so imports wait."""

import os
from importlib.metadata import version

from radix_ext import hooks
from radix_ext.errors import StartupRefused

TESTED_SGLANG = "0.5.23"


def install() -> None:
    """Runs in each of SGLang's processes, before it starts work."""
    if version("sglang") != TESTED_SGLANG:
        raise StartupRefused(
            f"SGLang {version('sglang')} is untested; install sglang=={TESTED_SGLANG}"
        )
    try:
        hooks.apply(hooks.PLUGIN)
    except Exception as error:
        raise StartupRefused(f"could not attach to SGLang: {error!r}") from error


def select_platform() -> str | None:
    """Name the plain-CPU platform, unless SGLang has a device of its own to run on."""
    import torch

    if torch.accelerator.is_available() or os.environ.get("SGLANG_USE_CPU_ENGINE") == "1":
        return None
    return "radix_ext.cpu.platform.PlainCpuPlatform"
