"""The bytes behind an `image_url`. Only data URLs and the operator's hosts are read."""

import asyncio
import binascii
from collections.abc import Callable, Collection

import aiohttp
import pybase64
from yarl import URL

from lookaway.errors import ImageError

MAX_REDIRECTS = 5
DOWNLOAD_SECONDS = 10
_SEND_DATA = "send the image itself, as data:image/png;base64,..."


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
    raise ImageError(f"{name} is not in base64; {_SEND_DATA}")


async def download(
    url: str, name: str, hosts: Collection[str], count: Callable[[int], None]
) -> bytes:
    """`count` is told of each piece's size, and raises when there is too much."""
    try:
        target = _allowed(URL(url), name, hosts)
        async with asyncio.timeout(DOWNLOAD_SECONDS), aiohttp.ClientSession() as session:
            for _ in range(MAX_REDIRECTS + 1):
                async with session.get(target, allow_redirects=False) as response:
                    if response.status == 200:
                        return await _read(response, count)
                    if not (300 <= response.status < 400 and "Location" in response.headers):
                        cause = f"its host answered {response.status}"
                        break
                    target = _allowed(target.join(URL(response.headers["Location"])), name, hosts)
            else:
                cause = f"it redirects more than {MAX_REDIRECTS} times"
    except TimeoutError:
        cause = f"it takes over {DOWNLOAD_SECONDS} s"
    except (aiohttp.ClientError, ValueError) as error:
        cause = type(error).__name__
    raise ImageError(f"cannot download {name}: {cause}; check the URL, or {_SEND_DATA}")


def _allowed(url: URL, name: str, hosts: Collection[str]) -> URL:
    if url.scheme not in ("http", "https"):
        raise ImageError(f"{name} is no data URL, and files are not read; {_SEND_DATA}")
    host = url.host_subcomponent
    if not {host, f"{host}:{url.port}"} & {allowed.lower() for allowed in hosts}:
        raise ImageError(
            f"{name} leads to a host that is not allowed; {_SEND_DATA}, or have the operator "
            "add the host to --image-hosts"
        )
    return url


async def _read(response: aiohttp.ClientResponse, count: Callable[[int], None]) -> bytes:
    pieces = []
    async for piece in response.content.iter_chunked(1 << 16):
        count(len(piece))
        pieces.append(piece)
    return b"".join(pieces)
