"""Programs that Lookaway and its tests run, and pip cannot install."""

import asyncio
import multiprocessing
import shutil
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from lookaway.core.errors import LookawayError

REDIS = "redis-server"
LLAMA_SERVER = "llama-server"
HOW_TO_GET_REDIS = f"run `lookaway setup`, install {REDIS}, or give --redis-url"
CONDA_PACKAGES = {
    REDIS: "redis-server>=7",
    "docker-compose": "docker-compose>=2.24",
    "helm": "kubernetes-helm>=3.14",
    LLAMA_SERVER: "llama.cpp>=9222 cpu*",
    "prometheus": "prometheus>=2.34",
}


def find_program(name: str) -> str | None:
    return shutil.which(name, path=_prefix(name) / "bin") or shutil.which(name)


def install_programs(names: Iterable[str]) -> None:
    """From conda-forge, into this Python environment."""
    for name in names:
        if not find_program(name):
            # Rattler's threads can crash an interpreter that is shutting down, which a forked
            # worker never does.
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as worker:
                worker.submit(_install, name).result()
        print(f"{name}: {find_program(name)}")


def _prefix(name: str) -> Path:
    """One for each program, because an install removes whatever else is in its prefix."""
    return Path(sys.prefix, "lookaway-tools", name)


def _install(name: str) -> None:
    try:
        asyncio.run(_solve_and_link(name))
    except Exception as error:  # Rattler's errors have no common base.
        raise LookawayError(
            f"cannot install {name} from conda-forge ({type(error).__name__}); "
            "install it with the system's package manager"
        ) from None


async def _solve_and_link(name: str) -> None:
    import rattler

    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [CONDA_PACKAGES[name]], virtual_packages=machine)
    await rattler.install(records, _prefix(name), show_progress=False)
