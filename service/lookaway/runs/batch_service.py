"""The service that runs a command's batches. One of its own starts only if work is left."""

import os
import secrets
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from lookaway.client.api import Client
from lookaway.client.own_service import own_service
from lookaway.client.target import Target
from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import STATE_FOLDER
from lookaway.core.terminal import Progress, tell
from lookaway.protocol.address import Address
from lookaway.runs.batch_run import PATIENCE_SECONDS, Run
from lookaway.system.programs import HOW_TO_GET_REDIS, REDIS, find_program


class BatchService:
    def __init__(self, target: Target, out: Path):
        self._target, self._state, self._held = target, out / STATE_FOLDER, ExitStack()
        self._address = target.running()
        self._is_own = not self._address
        self.model = target.own_model
        if self._address:
            with Client(self._address) as client:
                self.model = client.model_card().id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._held.close()
        if not failure:
            shutil.rmtree(self._state / "service", ignore_errors=True)

    def finish(self, run: Run, stage: str) -> None:
        if run.done == run.total:
            return
        self._address = self._address or self._start()
        with (
            Client(self._address, PATIENCE_SECONDS) as client,
            Progress(stage, run.total, run.done) as bar,
        ):
            told = None
            for _ in run.steps(client, client.model_card()):
                bar.update(done=run.done)
                if run.waiting and self._is_own:  # Nobody else will bring what it waits for.
                    raise LookawayError(f"{run.waiting} To start afresh, choose another --out.")
                if run.waiting and run.waiting != told:
                    tell(run.waiting)
                told = run.waiting

    def _start(self) -> Address:
        """Its batches stay with the results, under the same key, so a later run finds them."""
        if not (find_program(REDIS) or os.environ.get("LOOKAWAY_REDIS_URL")):
            raise LookawayError(f"batches need Redis; {HOW_TO_GET_REDIS}")
        if not (key_file := self._state / "key").exists():
            key_file.write_text(secrets.token_hex(24))
        flags = [*self._target.own_flags, f"--data-dir={self._state / 'service'}"]
        return self._held.enter_context(own_service(flags, key_file.read_text()))
