"""Images for load, which a label makes different, so that no cache has seen them."""

import io
import itertools

import numpy as np
from PIL import Image, ImageDraw

from lookaway.images.data_urls import encode_data_url

_numbers = itertools.count()


def photo(width: int, height: int) -> Image.Image:
    """Smooth, with a camera's grain, so that it compresses as a photo does."""
    random = np.random.default_rng(0)
    coarse = Image.fromarray(random.integers(0, 230, (12, 16, 3), np.uint8))
    grain = random.integers(0, 16, (height, width, 1), np.uint8)
    return Image.fromarray(np.asarray(coarse.resize((width, height))) + grain)


def labelled_url(image: Image.Image, image_format: str, label: str) -> str:
    image, buffer = image.copy(), io.BytesIO()
    ImageDraw.Draw(image).text((8, 8), label, "black", font_size=image.height // 8)
    image.save(buffer, image_format, quality=90)
    return encode_data_url(buffer.getvalue(), image_format)


def unique_url(image: Image.Image, image_format: str) -> str:
    return labelled_url(image, image_format, str(next(_numbers)))
