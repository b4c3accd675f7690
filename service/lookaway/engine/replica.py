"""A child `sglang serve`, which answers only to a random key."""

import contextlib
import gc
import json
import os
import re
import secrets
import shutil
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import httpx
import psutil

from lookaway.core.errors import EngineError
from lookaway.engine import log as engine_log
from lookaway.protocol.address import Address
from lookaway.system.ports import reserve_port, url_of
from lookaway.system.processes import kill_group, start_python
from radix_ext.cpu import OPENMP_DEFAULTS
from radix_ext.policy.profiles import Profile
from radix_ext.settings import FORK_VARIABLE, PRIVATE_VARIABLE

# What the `sglang` script runs. Collecting garbage would add a fifth to its imports, so that waits
# until SGLang applies `gc_threshold`.
_SGLANG = "import gc; gc.set_threshold(0); from sglang.cli.main import main; main()"
WITHOUT_PLUGIN = "the engine ran without radix_ext; unset SGLANG_PLUGINS or add it there"
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|out of memory|(?:cannot|can't|unable to) allocate|failed to map segment"
    r"|leave no GPU memory|not enough memory|memory allocation.* failed|bad_alloc"
    r"|exit code: -9|can't start new thread",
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
        # In memory, because the engine maps its metrics' files, and a full disk would kill it.
        self._folder = Path(tempfile.mkdtemp(prefix="lookaway-engine-", dir="/dev/shm"))
        self._reservation = reserve_port(host)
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
            "PROMETHEUS_MULTIPROC_DIR": str(self._folder),
            # By default the ranks meet at a TCP port that torch opens on every interface.
            "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{self._folder / 'ranks'}",
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "SGLANG_LOGGING_CONFIG_PATH": self._write("logging.json", engine_log.CONFIG),
        }
        with self.log_path.open("wb") as log:
            self.process = start_python(
                ["-c", _SGLANG, "serve", "--model-type=llm", *_flags(options)],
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

    def failure(self) -> EngineError:
        """Why the engine stopped, as its log tells it."""
        self._keep_log = True
        log = self.log_path.read_text(errors="replace")
        if _OUT_OF_MEMORY.search(log):
            cause = "too little memory for the engine; free some, or choose a smaller model"
        elif errors := _ERROR_LINE.findall(log):
            cause = f"the engine stopped: {errors[0]:.300}"
        else:
            cause = "the engine was killed, perhaps for lack of memory"
        return EngineError(f"{cause} (log: {self.log_path})")

    def stop(self) -> None:
        self.client.close()
        self._remove_shared_files()
        kill_group(self.process)
        self._reservation.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        if not self._keep_log:
            shutil.rmtree(self.log_path.parent, ignore_errors=True)

    def _remove_shared_files(self) -> None:
        """SGLang never removes the file through which its schedulers publish their loads."""
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children():
                for file in child.open_files():
                    if file.path.startswith("/dev/shm/sglang_loads_"):
                        Path(file.path).unlink(missing_ok=True)


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, value in options.items():
        if value is not False:
            flags.append(f"--{name.replace('_', '-')}")
        if not isinstance(value, bool):
            flags.append(value if isinstance(value, str) else json.dumps(value))
    return flags
