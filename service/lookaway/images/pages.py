"""The pages of a scan: a TIFF or HEIF file can hold several images."""

from itertools import islice

from PIL import Image, ImageSequence

MAX_PAGES = 1000
_PAGED_FORMATS = ("TIFF", "HEIF")
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_SUBFILE_TYPE, _PREVIEW_OR_MASK = 254, 0b101


def page_frames(image: Image.Image) -> list[int]:
    """The frames that are pages, up to one more than `MAX_PAGES`."""
    first = image.tell()
    if image.format not in _PAGED_FORMATS or not getattr(image, "is_animated", False):
        return [first]
    pages = [
        frame.tell()
        for frame in islice(ImageSequence.Iterator(image), 2 * MAX_PAGES + 1)
        if not getattr(frame, "tag_v2", {}).get(_SUBFILE_TYPE, 0) & _PREVIEW_OR_MASK
    ]
    image.seek(first)
    return pages[: MAX_PAGES + 1] or [first]


def is_animation(image: Image.Image) -> bool:
    return image.format in _ANIMATED_FORMATS and getattr(image, "is_animated", False)
