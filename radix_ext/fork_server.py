"""Forks a child for each order, from a process that has done the slow imports once."""

import gc
import os
import signal
import socket
from collections.abc import Callable

_MOST_FILES = 2


def fork_for_each_order(orders: socket.socket, serve: Callable[..., None]) -> None:
    """An order is one byte with open files. Its child calls `serve` with their descriptors.

    Returns when the other end of `orders` is closed.
    """
    gc.freeze()  # A collection would make each child copy all of the parent's memory.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while files := socket.recv_fds(orders, 1, _MOST_FILES)[1]:
        if os.fork() == 0:
            try:
                orders.close()
                serve(*files)
            finally:
                os._exit(0)
        for file in files:
            os.close(file)
