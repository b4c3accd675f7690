"""Reads a multipart form as it arrives, with no copy of its file on the way."""

from collections.abc import Callable

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from lookaway.core.errors import LookawayError

_MOST_PARTS = 9
_MOST_TEXT_BYTES = 64 << 10
"""Of all that is not the file."""


class UploadForm:
    def __init__(self, content_type: str, write: Callable[[bytes], object]):
        """`write` gets the bytes of the part named `file`."""
        self.filename: str | None = None
        self._write, self._fields = write, dict[str, bytearray]()
        self._parts = self._text_bytes = 0
        self._header_name, self._header_value = bytearray(), bytearray()
        self._disposition = b""
        self._field: bytearray | None = None
        self._ended = False
        try:
            self._parser = MultipartParser(
                parse_options_header(content_type)[1][b"boundary"],
                {
                    "on_header_field": lambda d, a, b: self._keep(self._header_name, d[a:b]),
                    "on_header_value": lambda d, a, b: self._keep(self._header_value, d[a:b]),
                    "on_header_end": self._end_header,
                    "on_headers_finished": self._begin_part,
                    "on_part_data": self._read_part,
                    "on_end": self._end,
                },
            )
        except (KeyError, FormParserError):
            raise _not_a_form() from None

    def feed(self, data: bytes) -> None:
        try:
            self._parser.write(data)
        except FormParserError:
            raise _not_a_form() from None

    def fields(self) -> dict[str, str]:
        """Once all has been fed."""
        if not self._ended:
            raise _not_a_form()
        if self.filename is None:
            raise LookawayError("file: attach a JSONL file", "file")
        return {name: value.decode(errors="replace") for name, value in self._fields.items()}

    def _keep(self, text: bytearray, data: bytes) -> None:
        self._text_bytes += len(data)
        if self._text_bytes > _MOST_TEXT_BYTES:
            raise LookawayError("file: attach a JSONL file, with a file name", "file")
        text += data

    def _end_header(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = bytes(self._header_value)
        self._header_name.clear()
        self._header_value.clear()

    def _begin_part(self) -> None:
        options, self._disposition = parse_options_header(self._disposition)[1], b""
        name = options.get(b"name", b"").decode(errors="replace")
        is_file = name == "file" and b"filename" in options
        self._parts += 1
        if not name or self._parts > _MOST_PARTS or (is_file and self.filename is not None):
            raise _not_a_form()
        if is_file:
            self._field, self.filename = None, options[b"filename"].decode(errors="replace")
        else:
            self._field = self._fields[name] = bytearray()

    def _read_part(self, data: bytes, start: int, end: int) -> None:
        if self._field is None:
            self._write(data[start:end])
        else:
            self._keep(self._field, data[start:end])

    def _end(self) -> None:
        self._ended = True


def _not_a_form() -> LookawayError:
    return LookawayError("send a multipart form with `file` and `purpose`")
