"""Tells apart two models of one name, as when a folder has been trained again."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from huggingface_hub import get_cached_repo_tree
from huggingface_hub.errors import CachedRepoTreeNotFoundError

_SAMPLE_BYTES = 4096
_LONGEST_HEADER = 100 << 20
_BLIND_SAMPLES = 1024


def fingerprint_of(name: str, folder: Path) -> str:
    """The same for a copy of the folder. Reading all of the weights would take a minute."""
    if not Path(name).is_dir():
        return hashlib.sha256(_hub_version(name, folder).encode()).hexdigest()[:16]
    digest = hashlib.sha256((folder / "config.json").read_bytes())
    for path in sorted(folder.glob("*.safetensors")) or sorted(folder.glob("pytorch_model*.bin")):
        with path.open("rb", buffering=0) as file:
            for offset in _sampled_offsets(file.fileno()):
                digest.update(os.pread(file.fileno(), _SAMPLE_BYTES, offset))
    return digest.hexdigest()[:16]


def _hub_version(name: str, snapshot: Path) -> str:
    """From the Hub's list of the files, since a gateway may not have the weights."""
    commit = snapshot.name
    try:
        files = get_cached_repo_tree(name, revision=commit, cache_dir=snapshot.parents[2])
    except CachedRepoTreeNotFoundError:  # An older library filled the cache, and we are offline.
        return commit
    counted = (
        file for file in files if file.path == "config.json" or file.path.endswith(".safetensors")
    )
    return json.dumps({file.path: file.blob_id for file in counted}, sort_keys=True)


def _sampled_offsets(file: int) -> list[int]:
    """The start, middle and end of each tensor, since training may have changed only a few."""
    length = int.from_bytes(os.pread(file, 8, 0), "little")
    with suppress(ValueError):
        header = json.loads(os.pread(file, length, 8) if length < _LONGEST_HEADER else b"")
        spans = [each["data_offsets"] for name, each in header.items() if name != "__metadata__"]
        return [
            8 + length + offset
            for start, end in sorted(spans)
            for offset in (start, (start + end) // 2, max(start, end - _SAMPLE_BYTES))
        ]
    size = os.fstat(file).st_size
    return [size * number // _BLIND_SAMPLES for number in range(_BLIND_SAMPLES)]
