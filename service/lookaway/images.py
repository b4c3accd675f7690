"""Turns an image file into what a viewer would show, at a size that the model can afford."""

import base64
import io
import math
import warnings
from pathlib import Path

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from lookaway.errors import ImageError

register_heif_opener()

FORMATS = ("PNG", "JPEG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP")
MAX_PIXELS = 120_000_000
MAX_ASPECT_RATIO = 100
"""A thinner image is padded: Qwen's processors refuse one past 200."""


def load_image(path: Path, max_pixels: int) -> Image.Image:
    """An upright RGB image of at most `max_pixels`, without metadata."""
    too_large = f"{path} has over {MAX_PIXELS // 10**6} megapixels; scale it down"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as stored:
            if stored.width * stored.height > MAX_PIXELS:
                raise ImageError(too_large)
            stored.draft(None, _fit(stored.size, max_pixels))  # A JPEG can decode smaller.
            image = _on_white_paper(ImageOps.exif_transpose(stored))
    except Image.DecompressionBombError:
        raise ImageError(too_large) from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if cause := getattr(error, "strerror", None):
            raise ImageError(f"cannot open {path}: {cause}; give the path of an image") from None
        raise ImageError(
            f"{path} is damaged or not an image; save it as one of {', '.join(FORMATS)}"
        ) from None
    return _pad(image.resize(_fit(image.size, max_pixels), Image.Resampling.LANCZOS))


def to_data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _fit(size: tuple[int, int], max_pixels: int) -> tuple[int, int]:
    width, height = size
    factor = min(1.0, math.sqrt(max_pixels / (width * height)))
    return max(1, int(width * factor)), max(1, int(height * factor))


def _on_white_paper(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255.
        image = image.convert("I").point(lambda level: level / 257)
    paper = Image.new("RGB", image.size, "white")
    if image.has_transparency_data:
        image = image.convert("RGBA")
        paper.paste(image, mask=image)
    else:
        paper.paste(image)
    return paper


def _pad(image: Image.Image) -> Image.Image:
    shortest = math.ceil(max(image.size) / MAX_ASPECT_RATIO)
    if min(image.size) >= shortest:
        return image
    size = (max(image.width, shortest), max(image.height, shortest))
    return ImageOps.pad(image, size, color="white")
