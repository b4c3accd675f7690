"""The scheduler's end of the spawner and its workers. Starting one never blocks."""

import os
import pickle
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from radix_ext.patches.grammars.messages import Source


class Spawner:
    """Its process starts with the first grammar, and again if it has died."""

    def __init__(self, vocabulary: Callable[[], tuple[Any, ...]]):
        """`vocabulary` gives the arguments of `matchers.Compiler`."""
        self._vocabulary = vocabulary
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def start_worker(self, source: Source) -> Connection:
        """The worker ends when this connection is closed."""
        if not self.is_alive:
            self._start()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._send(source, theirs.fileno())
            return Connection(ours.detach())

    def _start(self) -> None:
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "radix_ext.patches.grammars.spawner"],
                # Threads and their heaps would count against a worker's memory.
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"},
                stdin=theirs.fileno(),
                # Both libraries quote grammars there.
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
        self._send(self._vocabulary())

    def _send(self, content: object, *files: int) -> None:
        """In a file with no name, since a socket would block until the other end had read it."""
        with tempfile.TemporaryFile() as file:
            pickle.dump(content, file)
            file.seek(0)
            socket.send_fds(self._socket, [b"."], [file.fileno(), *files])
