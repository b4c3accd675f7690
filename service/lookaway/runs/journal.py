"""What a run has sent and received, so that the next one resumes."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.core.output_folder import STATE_FOLDER

FORMAT = 1


class Journal:
    """Lines of JSON that are only appended. An item is known by a digest of all that it asks."""

    def __init__(self, folder: Path):
        self.name = hashlib.sha256(os.fsencode(folder.parent.resolve())).hexdigest()
        """The same for each run into this folder. It does not reveal the path."""
        self.results: dict[str, Json] = {}
        self.batches: dict[str, list[str]] = {}
        """The digests in each unfinished batch, by its id."""
        self._file = (folder / "journal.jsonl").open("a+b", buffering=0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise LookawayError(
                f"another run is writing to {folder.parent}; wait, or choose another --out"
            ) from None
        self._file.seek(0)
        for line in self._file.readall().splitlines():
            with suppress(ValueError):  # A line that a kill cut short.
                self._replay(json.loads(line), folder)
        self._file.write(b"\n")
        self._add({"format": FORMAT})

    def close(self) -> None:
        self._file.close()

    def note_batch(self, batch_id: str, digests: list[str]) -> None:
        self._add({"batch": batch_id, "digests": digests})

    def note_result(self, digest: str, result: Json) -> None:
        self._add({"digest": digest, "result": result})

    def end_batch(self, batch_id: str) -> None:
        self._add({"ended": batch_id})

    def _add(self, record: Json) -> None:
        self._file.write(json.dumps(record).encode() + b"\n")
        self._replay(record, None)

    def _replay(self, record: Json, folder: Path | None) -> None:
        if record.get("format", FORMAT) != FORMAT:
            raise LookawayError(
                f"{folder} is from a later Lookaway; upgrade, or choose another --out"
            )
        if "batch" in record:
            self.batches[record["batch"]] = record["digests"]
        elif "digest" in record:
            self.results[record["digest"]] = record["result"]
        elif "ended" in record:
            self.batches.pop(record["ended"], None)


def open_journal(out: Path, outputs: Iterable[str]) -> Journal:
    state = out / STATE_FOLDER
    try:
        if not state.is_dir() and (theirs := [name for name in outputs if (out / name).exists()]):
            raise LookawayError(
                f"{out / theirs[0]} exists, and Lookaway did not write it; choose another --out"
            )
        out.mkdir(parents=True, exist_ok=True)
        state.mkdir(mode=0o700, exist_ok=True)
        return Journal(state)
    except OSError as error:
        raise LookawayError(
            f"cannot write in {out}: {error.strerror}; choose another --out"
        ) from None
