"""Images inside a URL, as `data:image/png;base64,...`."""

import binascii

import pybase64

from lookaway.core.errors import ImageError

SEND_DATA = "send the image itself, as data:image/png;base64,..."


def is_data_url(url: str) -> bool:
    return url[:5].lower() == "data:"


def decode_data_url(url: str, name: str) -> bytes:
    """The stated type is ignored: the content tells the format."""
    header, _, payload = url.partition(",")
    try:
        if header.lower().endswith(";base64"):
            return pybase64.b64decode(payload)
    except (binascii.Error, ValueError):
        pass
    raise ImageError(f"{name} is not in base64; {SEND_DATA}")


def encode_data_url(content: bytes, image_format: str) -> str:
    return f"data:image/{image_format.lower()};base64,{pybase64.b64encode_as_string(content)}"
