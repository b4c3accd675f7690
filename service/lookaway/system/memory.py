"""Refuses a model that this machine's memory cannot hold, before the kernel kills something."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from lookaway.core.errors import EngineError
from lookaway.core.settings import Settings
from lookaway.core.shares import WITH_RESERVE

_GIB = 1 << 30
_CGROUPS = Path("/sys/fs/cgroup")
ENGINE_OVERHEAD = 2 * _GIB
"""SGLang's processes, a small KV pool and one image's activations."""


def require_memory(folder: Path) -> None:
    needed = sum(file.stat().st_size for file in folder.glob("*.safetensors")) + ENGINE_OVERHEAD
    available = available_memory()
    if available < needed:
        raise EngineError(
            f"too little memory: the model needs about {needed / _GIB:.1f} GiB and "
            f"{available / _GIB:.1f} GiB is available; free some, or choose a smaller model"
        )


def queue_memory(settings: Settings) -> int:
    """What the requests of one queue may hold."""
    return _limit_within(available_memory() // 4, settings)


def image_memory(settings: Settings, on_gpu: bool) -> int:
    """For each of two lanes' images. Beside a GPU, copies of withdrawn ones may take half."""
    return _limit_within(available_memory() // (6 if on_gpu else 4), settings)


def decoding_memory() -> int:
    """For the large images that one lane is decoding."""
    return available_memory() // 6


def _limit_within(memory: int, settings: Settings) -> int:
    """With several keys, the reserve that is kept for the others must fit too."""
    if len(settings.api_keys) > 1:
        memory = int(memory / WITH_RESERVE)
    return max(memory, 2 * settings.max_body_bytes)


def available_memory() -> int:
    return min([psutil.virtual_memory().available, *_cgroup_limits()])


def _cgroup_limits() -> Iterator[int]:
    """Of a container, and of a group below the root, as systemd's `MemoryMax` makes."""
    own = Path(Path("/proc/self/cgroup").read_text().rpartition(":")[2].strip().lstrip("/"))
    files = [_CGROUPS / group / "memory.max" for group in (own, *own.parents)]
    for file in (*files, _CGROUPS / "memory/memory.limit_in_bytes"):
        if file.exists() and (limit := file.read_text().strip()).isdigit():
            yield int(limit)
