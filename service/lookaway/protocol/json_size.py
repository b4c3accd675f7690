"""Refuses JSON that would take long to parse. Bytes do not tell: an image is one cheap string."""

from lookaway.core.errors import LookawayError

MAX_VALUES = 100_000
_BYTES_A_VALUE = 64
"""This many escapes, digits or spaces take about as long as one value."""
_PIECE_BYTES = 1 << 16


def require_few_values(body: bytes | bytearray) -> None:
    if len(body) <= MAX_VALUES:
        return
    values, in_string, start = 0.0, False, 0
    while start < len(body):
        piece = body[start : start + _PIECE_BYTES]
        start += len(piece)
        if b"\\" in piece:
            values += piece.count(b"\\") / _BYTES_A_VALUE
            piece = piece.replace(b"\\\\", b"").replace(b'\\"', b"")
            start += piece.endswith(b"\\")  # What it escapes is the next piece's first byte.
        runs = piece.split(b'"') if b'"' in piece else [piece]
        outside = b"".join(runs[in_string::2])
        in_string ^= len(runs) % 2 == 0
        values += sum(map(outside.count, b",[{")) + (len(outside) + len(runs)) / _BYTES_A_VALUE
        if values > MAX_VALUES:
            raise LookawayError(f"the body has over {MAX_VALUES:,} JSON values; send fewer")
