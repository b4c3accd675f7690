"""Ports that are held for a server before it starts."""

import socket


def reserve_port(host: str, port: int = 0) -> socket.socket:
    """Bound but not listening: a server may bind it too, and nothing else is handed it."""
    reservation = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((host, port))
    return reservation


def url_of(bound: socket.socket) -> str:
    """An address at which this machine reaches it."""
    host, port = bound.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
