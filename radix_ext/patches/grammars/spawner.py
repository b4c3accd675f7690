"""The small process that holds the vocabulary, and forks a worker for each grammar.

Its standard input is a socket. Each message carries open files: first one with the vocabulary, and
then for each grammar one with its source and a socket to the scheduler. It ends with that input.
"""

import os
import pickle
import resource
import socket
import sys
from multiprocessing.connection import Connection
from typing import Any
from unittest.mock import MagicMock

from radix_ext.fork_server import fork_for_each_order


def main() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core would hold a client's grammar.
    _do_without_torch()
    from radix_ext.patches.grammars.matchers import Compiler
    from radix_ext.patches.grammars.worker import serve

    scheduler = socket.socket(fileno=0)
    compiler = Compiler(*_load(*socket.recv_fds(scheduler, 1, 1)[1]))
    fork_for_each_order(
        scheduler, lambda source, theirs: serve(compiler, _load(source), Connection(theirs))
    )


def _load(descriptor: int) -> Any:
    with os.fdopen(descriptor, "rb") as file:
        return pickle.load(file)


def _do_without_torch() -> None:
    """xgrammar imports two packages for helpers that we do not call.

    They would make the start five times as slow, and each fork too.
    """
    modules: dict[str, Any] = sys.modules
    modules["torch"] = None
    import tvm_ffi  # noqa: F401  # It would take a stand-in for the real one.

    modules.update(torch=MagicMock(), transformers=MagicMock())


if __name__ == "__main__":
    main()
