"""Refuses files that would take long to read, or much memory, however small they are."""

import io
import re
from itertools import islice

from PIL import Image
from PIL.TiffImagePlugin import TILELENGTH, TILEWIDTH

MAX_PIXELS = 120_000_000
MAX_SIDE = 1_000_000
"""Each row takes memory of its own, and resizing takes some for each column."""
MAX_SCANS = 100
"""Each is a pass over all of a JPEG's pixels. Encoders write about ten."""
MAX_READS = 250_000
"""Pillow reads a file's chunks, tags and runs one by one, in Python."""
MAX_RUN_LENGTH_PIXELS = 16_000_000
"""Pillow fills a compressed BMP's rows in Python too."""
_START_OF_SCAN = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")


class PastLimit(BaseException):
    """Its message follows the image's name. Pillow would take an `Exception` for a bad tag."""


TOO_MANY_PIXELS = f"has over {MAX_PIXELS // 10**6} megapixels; scale it down"
TOO_LITTLE_MEMORY = "needs more memory than this machine has for decoding it; scale it down"


class BoundedReader(io.BytesIO):
    """Parts of a file may point at the same bytes, so its size does not bound the reading."""

    def __init__(self, content: bytes):
        super().__init__(content)
        self.reads = 0
        self._bytes_left = 8 * len(content) + (16 << 20)

    def read(self, size: int | None = -1, /) -> bytes:
        piece = super().read(size)
        self.reads += 1
        self._bytes_left -= len(piece)
        if self.reads > MAX_READS or self._bytes_left < 0:
            raise PastLimit("is made of too many pieces; save it again, as PNG or JPEG")
        return piece


def decoded_pixels(image: Image.Image) -> int:
    """A TIFF's tile is decoded whole, even if it is larger than the image."""
    tags = getattr(image, "tag_v2", {})
    return max(image.width * image.height, tags.get(TILEWIDTH, 0) * tags.get(TILELENGTH, 0))


def require_small(image: Image.Image) -> None:
    if (pixels := decoded_pixels(image)) > MAX_PIXELS:
        raise PastLimit(TOO_MANY_PIXELS)
    if max(image.size) > MAX_SIDE:
        raise PastLimit(f"has a side of over {MAX_SIDE:,} pixels; scale it down")
    is_run_length = any(tile.codec_name == "bmp_rle" for tile in getattr(image, "tile", ()))
    if is_run_length and pixels > MAX_RUN_LENGTH_PIXELS:
        raise PastLimit(
            f"is a compressed BMP of over {MAX_RUN_LENGTH_PIXELS // 10**6} megapixels; "
            "save it as PNG"
        )


def require_few_scans(jpeg: bytes) -> None:
    if next(islice(_START_OF_SCAN.finditer(jpeg), MAX_SCANS, None), None):
        raise PastLimit(f"has over {MAX_SCANS} scans; save it again, as PNG or JPEG")
