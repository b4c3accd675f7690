"""Images for tests."""

import numpy as np
from PIL import Image, ImageDraw


def noise(seed, width=256, height=192):
    pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    return Image.fromarray(pixels)


def worksheet(digit):
    image = Image.new("RGB", (224, 96), "white")
    ImageDraw.Draw(image).text((20, 30), f"12 + {digit} =", "black", font_size=36)
    return image


def oblongs():
    # No family resizes these; a GPU would do so in its own way.
    return [noise(1, 448, 224), noise(2, 224, 672)]
