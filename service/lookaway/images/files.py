"""Turns an image file into what a viewer would show, at a size that the model can afford."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from lookaway.core.errors import ImageError
from lookaway.images.data_urls import encode_data_url
from lookaway.images.limits import MAX_PIXELS as MAX_PIXELS
from lookaway.images.limits import (
    TOO_LITTLE_MEMORY,
    TOO_MANY_PIXELS,
    BoundedReader,
    PastLimit,
    decoded_pixels,
    require_few_scans,
    require_small,
)
from lookaway.images.pages import is_animation, page_frames
from lookaway.images.shrinking import Size, fitted, on_white_paper, pad, padded, shrink

register_heif_opener()
# Pillow warns of damaged metadata, and of sizes that we allow.
warnings.filterwarnings("ignore", module=r"PIL\.")

FORMATS = ("PNG", "JPEG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
_PHOTO_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
_BYTES_A_PIXEL = 7
_COSTLY_FORMATS = {"WEBP": 12, "AVIF": 9, "HEIF": 9}
"""Their decoders keep a copy of their own."""
_PLAIN_EXTRA_BYTES, _PLAIN_READS = 1 << 16, 200


class ModelImage(NamedTuple):
    url: str
    """A data URL that we wrote."""
    pixels: int


class ImageFile:
    """An image of which only the header has been read. Decode it once, by either method."""

    def __init__(self, content: bytes, name: str):
        self._content, self._name = content, name
        self._reader = BoundedReader(content)
        with _explained(self._name):
            self._stored = Image.open(self._reader, formats=FORMATS)
            require_small(self._stored)
            self._size, self.pixels = self._stored.size, decoded_pixels(self._stored)
            if self._stored.format in ("JPEG", "MPO"):
                require_few_scans(content)
            has_pages = len(page_frames(self._stored)) > 1
        if has_pages:
            raise ImageError(f"{name} has several pages; send each as an image of its own")

    @classmethod
    def from_file(cls, path: Path, name: str | None = None) -> Self:
        name = name or str(path)
        try:
            return cls(path.read_bytes(), name)
        except OSError as error:
            raise ImageError(
                f"cannot open {name}: {error.strerror}; give the path of an image"
            ) from None

    @classmethod
    def from_frame(cls, path: Path, frame: int, name: str) -> Self:
        """One page of a scan, without reading the others."""
        buffer = io.BytesIO()
        with _explained(name), Image.open(path, formats=FORMATS) as scan:
            scan.seek(frame)
            require_small(scan)
            on_white_paper(ImageOps.exif_transpose(scan)).save(buffer, "BMP")
        return cls(buffer.getvalue(), name)

    def size_for_model(self, max_pixels: int) -> Size:
        """What either method will give, though it may be turned on its side."""
        return padded(fitted(self._size, max_pixels))

    def decoding_bytes(self, max_pixels: int) -> int:
        """About the most memory that either method takes."""
        stored = self._stored
        if stored.format in ("JPEG", "MPO") and not stored.info.get("progressive"):
            return _BYTES_A_PIXEL * min(self.pixels, 4 * max_pixels)  # It decodes smaller.
        return self.pixels * _COSTLY_FORMATS.get(str(stored.format), _BYTES_A_PIXEL)

    def as_shown(self, max_pixels: int) -> Image.Image:
        """Upright, in RGB, of at most `max_pixels`, and without metadata."""
        stored = self._stored
        size = fitted(self._size, max_pixels)
        with _explained(self._name):
            stored.draft(None, size)  # A JPEG can decode smaller.
            stored.load()
            image = shrink(stored, size)
            image.info = stored.info
            ImageOps.exif_transpose(image, in_place=True)
        stored.close()
        image.info = {}
        return pad(image)

    def for_model(self, max_pixels: int) -> ModelImage:
        stored = self._stored
        with _explained(self._name):
            if self._needs_no_change(max_pixels):
                stored.draft(None, (1, 1))
                stored.load()  # Proves that the file is whole.
                return ModelImage(encode_data_url(self._content, str(stored.format)), self.pixels)
        image = self.as_shown(max_pixels)
        # A photo has lost detail already, and PNG would take ten times as long.
        image_format = "JPEG" if stored.format in _PHOTO_FORMATS else "PNG"
        return ModelImage(to_data_url(image, image_format), image.width * image.height)

    def _needs_no_change(self, max_pixels: int) -> bool:
        stored = self._stored
        return (
            stored.format in ("PNG", "JPEG")
            and stored.mode == "RGB"
            and self.size_for_model(max_pixels) == self._size == fitted(self._size, max_pixels)
            and not (stored.has_transparency_data or stored.getexif() or "xmp" in stored.info)
            # The engine, where all tenants wait in one line, must not have to read more than it.
            and not is_animation(stored)
            and len(self._content) <= 4 * self.pixels + _PLAIN_EXTRA_BYTES
            and self._reader.reads <= len(self._content) // 1000 + _PLAIN_READS
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except PastLimit as limit:
        raise ImageError(f"{name} {limit}") from None
    except Image.DecompressionBombError:
        raise ImageError(f"{name} {TOO_MANY_PIXELS}") from None
    except MemoryError:
        raise ImageError(f"{name} {TOO_LITTLE_MEMORY}") from None
    except Exception:  # On a damaged file, Pillow's readers raise errors of every kind.
        raise ImageError(
            f"{name} is damaged or not an image; save it as one of {', '.join(FORMATS)}"
        ) from None


def to_data_url(image: Image.Image, image_format: str = "PNG") -> str:
    buffer = io.BytesIO()
    image.save(buffer, image_format, compress_level=1, quality=95, subsampling=0)
    return encode_data_url(buffer.getvalue(), image_format)
