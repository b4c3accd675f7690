"""A child `sglang serve`, which answers only to a random key."""

import contextlib
import gc
import json
import os
import re
import secrets
import shutil
import signal
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import httpx

from lookaway.core.errors import EngineError
from lookaway.engine import log as engine_log
from lookaway.engine.flags import as_flags
from lookaway.protocol.address import Address
from lookaway.system.ports import reserve_port, url_of
from lookaway.system.processes import kill_group, start_python
from lookaway.system.scratch import SHARED_MEMORY, scratch_folder
from radix_ext.cpu import OPENMP_DEFAULTS
from radix_ext.policy.profiles import Profile
from radix_ext.settings import FORK_VARIABLE, PRIVATE_VARIABLE, SHARED_FOLDER_VARIABLE

# What the `sglang` script runs. Collecting garbage would add a fifth to its imports, so that waits
# until SGLang applies `gc_threshold`.
_SGLANG = "import gc; gc.set_threshold(0); from sglang.cli.main import main; main()"
WITHOUT_PLUGIN = "the engine ran without radix_ext; unset SGLANG_PLUGINS or add it there"
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|(?:cannot|can't|unable to) allocate|failed to map segment"
    r"|leave no GPU memory|not enough memory|memory allocation.* failed|bad_alloc"
    r"|can't start new thread",
    re.IGNORECASE,
)
_ERROR_LINE = re.compile(r"^(?:[\w.]*(?:Error|Exception)|radix_ext|sglang serve: error): .*", re.M)


def profile_options(profile: Profile) -> dict[str, object]:
    """The server options that a family needs."""
    options: dict[str, object] = {"mm_process_config": {"image": dict(profile.processor_options)}}
    return options | profile.model_dump(
        include={"reasoning_parser", "tool_call_parser"}, exclude_none=True
    )


class Replica:
    """Starts on creation. `options` are SGLang's server arguments, by their Python names.

    Its log is in a new folder in `parent`, which is removed unless the log tells of a failure.
    """

    def __init__(
        self,
        model: Path,
        options: Mapping[str, object],
        env: Mapping[str, str] | None = None,
        parent: Path | None = None,
        host: str = "127.0.0.1",
    ):
        self.log_path = Path(tempfile.mkdtemp(prefix="lookaway-engine-", dir=parent), "engine.log")
        self._keep_log = False
        self._survived = self._logged = 0
        self._held = contextlib.ExitStack()
        # In memory, because the engine maps its metrics' files, and a full disk would kill it.
        self._folder = self._held.enter_context(scratch_folder(SHARED_MEMORY))
        self._reservation = self._held.enter_context(reserve_port(host))
        port, key = self._reservation.getsockname()[1], secrets.token_hex(24)
        self.address = Address(url_of(self._reservation), key)
        options = {
            "skip_server_warmup": True,
            "sleep_on_idle": True,
            "gc_threshold": gc.get_threshold()[0],
            "log_level_http": "warning",
            **options,
            "model_path": str(model),
            "host": host,
            "port": port,
            # In a private file, because anyone can read a command line.
            "config": self._write("key.yaml", {"api-key": key}),
        }
        own = {
            FORK_VARIABLE: "1",
            PRIVATE_VARIABLE: "1",
            SHARED_FOLDER_VARIABLE: str(self._folder),
            "TMPDIR": str(self._held.enter_context(scratch_folder())),
            "PROMETHEUS_MULTIPROC_DIR": str(self._folder),
            # By default the ranks meet at a TCP port that torch opens on every interface.
            "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{self._folder / 'ranks'}",
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "SGLANG_LOGGING_CONFIG_PATH": self._write("logging.json", engine_log.CONFIG),
        }
        with self.log_path.open("wb") as log:
            self.process = start_python(
                ["-c", _SGLANG, "serve", "--model-type=llm", *as_flags(options)],
                env={**OPENMP_DEFAULTS, **os.environ, **own, **(env or {})},
                stdout=log,
                stderr=log,
            )
        self.client = self.address.client()

    def _write(self, name: str, content: object) -> str:
        path = self._folder / name
        path.write_text(json.dumps(content))
        return str(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def wait_until_ready(self) -> None:
        while self.process.poll() is None:
            with contextlib.suppress(httpx.TransportError):
                if self.client.get("/v1/models").is_success:
                    return
            time.sleep(0.05)
        raise self.failure()

    def note_alive(self) -> None:
        """What it had logged by the previous call did not stop it."""
        self._survived, self._logged = self._logged, self.log_path.stat().st_size

    def failure(self) -> EngineError:
        """Why the engine stopped, as its log tells it."""
        self._keep_log = True
        log = self.log_path.read_bytes()[self._survived :].decode(errors="replace")
        if _OUT_OF_MEMORY.search(log):
            cause = "too little memory for the engine; free some, or choose a smaller model"
        elif "exit code: -9" not in log and (errors := _ERROR_LINE.findall(log)):
            cause = f"the engine stopped: {errors[0]:.300}"
        elif "exit code: -9" in log or self.process.poll() == -signal.SIGKILL:
            cause = "the engine was killed, perhaps for lack of memory"
        else:
            cause = f"the engine stopped with status {self.process.poll()}"
        return EngineError(f"{cause} (log: {self.log_path})")

    def stop(self) -> None:
        self.client.close()
        kill_group(self.process)
        self._held.close()
        if not self._keep_log:
            shutil.rmtree(self.log_path.parent, ignore_errors=True)
