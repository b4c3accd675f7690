"""Asks Linux how much of what we wrote to a connection has been read at its other end."""

import fcntl
import socket
import struct
import termios
from contextlib import suppress
from typing import NamedTuple

_BYTES_ACKED = struct.Struct("120xQ")
"""In `struct tcp_info`."""
_SIOCOUTQNSD = 0x894B
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ANY = 0xFFFFFFFF
_REQUEST = struct.Struct("=IHH8xBB2xI4s16s16s4xII")
"""`struct nlmsghdr` and `struct inet_diag_req_v2`."""
_REPLY = struct.Struct("=4xH10x56xI")
"""The type from `struct nlmsghdr`, and `idiag_rqueue` from `struct inet_diag_msg`."""


class Progress(NamedTuple):
    read: int
    unread: int


def read_progress(connection: socket.socket) -> Progress:
    """What another machine has acknowledged counts as read. It stops once its buffer is full."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _BYTES_ACKED.size)
    [acknowledged] = _BYTES_ACKED.unpack(info)
    queued, unsent = (_count(connection, request) for request in (termios.TIOCOUTQ, _SIOCOUTQNSD))
    if (at_peer := _waiting_at_local_peer(connection)) is None:
        return Progress(acknowledged, queued)
    # What was sent has arrived, though its acknowledgement may be delayed.
    unread = unsent + at_peer
    return Progress(acknowledged + queued - unread, unread)


def _count(connection: socket.socket, request: int) -> int:
    return struct.unpack("i", fcntl.ioctl(connection.fileno(), request, bytes(4)))[0]


def _waiting_at_local_peer(connection: socket.socket) -> int | None:
    """On loopback, acknowledgements come in steps of 64 KiB, and would hide a slow reader."""
    family, ends = connection.family, (connection.getpeername(), connection.getsockname())
    ports = struct.pack("!HH", *(end[1] for end in ends))
    hosts = [socket.inet_pton(family, end[0].partition("%")[0]) for end in ends]
    header = (_REQUEST.size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST)
    request = _REQUEST.pack(*header, family, socket.IPPROTO_TCP, _ANY, ports, *hosts, _ANY, _ANY)
    with (
        suppress(OSError, struct.error),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        kernel.send(request)
        kind, waiting = _REPLY.unpack_from(kernel.recv(4096, socket.MSG_DONTWAIT))
        if kind == _SOCK_DIAG_BY_FAMILY:
            return waiting
    return None
