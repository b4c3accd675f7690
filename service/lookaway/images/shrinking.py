"""Brings a decoded image to its size for the model, with little memory beyond its own."""

import math

from PIL import Image

MAX_ASPECT_RATIO = 100
"""A thinner image is padded: Qwen's processors refuse one past 200."""
_BAND_PIXELS = 1 << 20

Size = tuple[int, int]


def fitted(size: Size, max_pixels: int) -> Size:
    """The size, in proportion, at which an image and its padding have at most `max_pixels`."""
    width, height = size
    longest = MAX_ASPECT_RATIO * max(math.isqrt(max_pixels // MAX_ASPECT_RATIO), 1)
    factor = min(1.0, math.sqrt(max_pixels / (width * height)), longest / max(size))
    return max(1, int(width * factor)), max(1, int(height * factor))


def padded(size: Size) -> Size:
    shortest = math.ceil(max(size) / MAX_ASPECT_RATIO)
    return max(size[0], shortest), max(size[1], shortest)


def shrink(image: Image.Image, size: Size) -> Image.Image:
    """In RGB."""
    if image.mode != "RGB" or image.has_transparency_data:
        steps = [max(now // wanted // 2, 1) for now, wanted in zip(image.size, size, strict=True)]
        box = (0, 0, image.width / steps[0], image.height / steps[1])
        return _reduced_in_bands(image, *steps).resize(size, Image.Resampling.BICUBIC, box)
    return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)


def pad(image: Image.Image) -> Image.Image:
    if (size := padded(image.size)) == image.size:
        return image
    paper = Image.new("RGB", size, "white")
    paper.paste(image, ((size[0] - image.width) // 2, (size[1] - image.height) // 2))
    return paper


def on_white_paper(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip at 255.
        image = image.convert("I").point(lambda level: level / 257)
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    paper, image = Image.new("RGB", image.size, "white"), image.convert("RGBA")
    paper.paste(image, mask=image)
    return paper


def _reduced_in_bands(image: Image.Image, across: int, down: int) -> Image.Image:
    """Converting all of it at once would take up to three copies at the full size."""
    reduced = Image.new("RGB", (math.ceil(image.width / across), math.ceil(image.height / down)))
    rows = down * max(_BAND_PIXELS // (image.width * down), 1)
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(top + rows, image.height)))
        reduced.paste(on_white_paper(band).reduce((across, down)), (0, top // down))
    return reduced
