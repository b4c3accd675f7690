"""Keeps the grading processes. Each serves one tenant, so that its caches tell no other a thing."""

import os
import socket
import subprocess
import threading
import weakref
from contextlib import suppress

from lookaway.grading.schema import Grade
from lookaway.system.processes import kill_group, start_python

SECONDS = 3
MEMORY_BYTES = 512 << 20
RECEIVED = b"\n"
"""A process sends this before it begins, so that we can tell what it died of."""


class ProcessPool:
    """Called from threads. All are forked from one parent, which ends with its starting thread."""

    def __init__(self, most_idle: int):
        self._most_idle = most_idle
        self._idle: list[tuple[str, socket.socket]] = []
        """A process ends when its socket is closed."""
        self._parent: _Parent | None = None
        self._lock = threading.Lock()

    def ask(self, tenant: str, line: bytes) -> Grade:
        for attempt in range(4):  # It may have been killed while it was idle, and its parent too.
            with suppress(ConnectionError):
                process = (None if attempt else self._take_idle(tenant)) or self._fork()
                if grade := self._exchange(tenant, process, line):
                    return grade
        return Grade(verdict="undecided", reason="The grader's process stopped. Try again.")

    def _exchange(self, tenant: str, process: socket.socket, line: bytes) -> Grade | None:
        with process, process.makefile("rb") as replies:
            process.sendall(line)
            if replies.readline() != RECEIVED:
                return None
            if not (reply := replies.readline()):
                reason = f"The comparison takes over {SECONDS} s, or too much memory."
                return Grade(verdict="undecided", reason=reason)
            self._keep(tenant, process.dup())
        return Grade.model_validate_json(reply)

    def _take_idle(self, tenant: str) -> socket.socket | None:
        with self._lock:
            own = [place for place, (owner, _) in enumerate(self._idle) if owner == tenant]
            return self._idle.pop(own[-1])[1] if own else None

    def _keep(self, tenant: str, process: socket.socket) -> None:
        with self._lock:
            self._idle.append((tenant, process))
            if len(self._idle) > self._most_idle:
                self._idle.pop(0)[1].close()

    def _fork(self) -> socket.socket:
        with self._lock:
            self._parent = self._parent or _Parent()
            try:
                return self._parent.fork()
            except ConnectionError:
                self._parent = None
                raise


class _Parent:
    def __init__(self) -> None:
        self._orders, theirs = socket.socketpair()
        with theirs:
            process = start_python(
                ["-m", "lookaway.grading.process"],
                stdin=theirs,
                stdout=subprocess.DEVNULL,
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
        weakref.finalize(self, kill_group, process)

    def fork(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self._orders, [b"f"], [theirs.fileno()])
        return ours
