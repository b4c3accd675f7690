"""Programs that Lookaway runs and pip cannot install."""

import asyncio
import shutil
import sys
from pathlib import Path

from lookaway.errors import LookawayError

REDIS = "redis-server"
HOW_TO_GET_REDIS = f"run `lookaway setup`, install {REDIS}, or give --redis-url"
_PREFIX = Path(sys.prefix, "lookaway-tools")


def find_tool(name: str) -> str | None:
    return shutil.which(name, path=_PREFIX / "bin") or shutil.which(name)


def install_tools() -> None:
    """From conda-forge, into this Python environment."""
    if not find_tool(REDIS):
        try:
            asyncio.run(_install([f"{REDIS}>=7"]))
        except Exception as error:  # Rattler's errors have no common base.
            raise LookawayError(
                f"cannot install {REDIS} from conda-forge ({type(error).__name__}); "
                "install it with the system's package manager"
            ) from None
    print(f"{REDIS}: {find_tool(REDIS)}")


async def _install(packages: list[str]) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=machine)
    await rattler.install(records, _PREFIX, show_progress=False)
