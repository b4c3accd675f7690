"""Turns an image file into what a viewer would show, at a size that the model can afford."""

import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from lookaway.core.errors import ImageError
from lookaway.images.data_urls import encode_data_url
from lookaway.images.pages import page_frames

register_heif_opener()
# Pillow warns of damaged metadata, and of sizes that we allow.
warnings.filterwarnings("ignore", module=r"PIL\.")

FORMATS = ("PNG", "JPEG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
_PHOTO_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")
MAX_PIXELS = 120_000_000
MAX_ASPECT_RATIO = 100
"""A thinner image is padded: Qwen's processors refuse one past 200."""


class ModelImage(NamedTuple):
    url: str
    """A data URL that we wrote."""
    pixels: int


class ImageFile:
    """An image of which only the header has been read. Decode it once, by either method."""

    def __init__(self, content: bytes, name: str):
        self._content, self._name = content, name
        with _explained(self._name):
            self._stored = Image.open(io.BytesIO(content), formats=FORMATS)
            self.pixels = self._stored.width * self._stored.height
            _require_small(self._stored)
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
            _require_small(scan)
            _on_white_paper(ImageOps.exif_transpose(scan)).save(buffer, "BMP")
        return cls(buffer.getvalue(), name)

    def as_shown(self, max_pixels: int) -> Image.Image:
        """Upright, in RGB, of at most `max_pixels`, and without metadata."""
        stored = self._stored
        with _explained(self._name):
            stored.draft(None, _fit(stored.size, max_pixels))  # A JPEG can decode smaller.
            ImageOps.exif_transpose(stored, in_place=True)
            image = _on_white_paper(stored)
        size = _fit(image.size, max_pixels)
        image = _pad(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2))
        image.info.clear()
        return image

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
            and self.pixels <= max_pixels
            and max(stored.size) <= MAX_ASPECT_RATIO * min(stored.size)
            and not (stored.has_transparency_data or stored.getexif() or "xmp" in stored.info)
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError:
        raise ImageError(
            f"{name} has over {MAX_PIXELS // 10**6} megapixels; scale it down"
        ) from None
    except Exception:  # On a damaged file, Pillow's readers raise errors of every kind.
        raise ImageError(
            f"{name} is damaged or not an image; save it as one of {', '.join(FORMATS)}"
        ) from None


def _require_small(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError


def to_data_url(image: Image.Image, image_format: str = "PNG") -> str:
    buffer = io.BytesIO()
    image.save(buffer, image_format, compress_level=1, quality=95, subsampling=0)
    return encode_data_url(buffer.getvalue(), image_format)


def _fit(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    width, height = size
    factor = min(1.0, math.sqrt(max_pixels / (width * height)))
    return max(1, int(width * factor)), max(1, int(height * factor))


def _on_white_paper(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255.
        image = image.convert("I").point(lambda level: level / 257)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    paper, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
    paper.paste(image, mask=image)
    return paper


def _pad(image: Image.Image) -> Image.Image:
    shortest = math.ceil(max(image.size) / MAX_ASPECT_RATIO)
    if min(image.size) >= shortest:
        return image
    size = (max(image.width, shortest), max(image.height, shortest))
    return ImageOps.pad(image, size, color="white")
