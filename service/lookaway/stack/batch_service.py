"""The service that runs a command's batches. One of its own starts only if work is left."""

import os
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from tqdm import tqdm

from lookaway.errors import LookawayError
from lookaway.own_service import own_service
from lookaway.stack.client import Client
from lookaway.stack.layout import STATE_FOLDER
from lookaway.stack.run import Run
from lookaway.stack.target import Target
from lookaway.tools import HOW_TO_GET_REDIS, REDIS, find_tool


class BatchService:
    def __init__(self, target: Target, out: Path):
        self._target, self._state, self._held = target, out / STATE_FOLDER, ExitStack()
        address = target.running()
        self._client = Client(address, out) if address else None
        self.model: str = self._client.card()["id"] if self._client else target.own_model

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._held.close()
        if not failure:
            shutil.rmtree(self._state / "service", ignore_errors=True)

    def finish(self, run: Run, stage: str | None = None) -> None:
        if run.done == run.total:
            return
        client = self._client = self._client or self._start()
        with tqdm(desc=stage, total=run.total, initial=run.done, unit="answer") as bar:
            for _ in run.steps(client, client.card()):
                bar.update(run.done - bar.n)

    def _start(self) -> Client:
        """Its batches stay with the results, under the same key, so a later run finds them."""
        if not (find_tool(REDIS) or os.environ.get("LOOKAWAY_REDIS_URL")):
            raise LookawayError(f"batches need Redis; {HOW_TO_GET_REDIS}")
        if not (key_file := self._state / "key").exists():
            key_file.write_text(secrets.token_hex(24))
        flags = [*self._target.own_flags, f"--data-dir={self._state / 'service'}"]
        address = self._held.enter_context(own_service(flags, key_file.read_text()))
        return Client(address, self._state)
