"""Downloads an `image_url`, but only from the hosts that the operator allows."""

import asyncio
from collections.abc import Callable, Collection

import aiohttp
from yarl import URL

from lookaway.core.errors import ImageError
from lookaway.images.data_urls import SEND_DATA

MAX_REDIRECTS = 5
DOWNLOAD_SECONDS = 10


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
    raise ImageError(f"cannot download {name}: {cause}; check the URL, or {SEND_DATA}")


def _allowed(url: URL, name: str, hosts: Collection[str]) -> URL:
    if url.scheme not in ("http", "https"):
        raise ImageError(f"{name} is not a data URL, and files are not read; {SEND_DATA}")
    host = url.host_subcomponent
    if not {host, f"{host}:{url.port}"} & {allowed.lower() for allowed in hosts}:
        raise ImageError(
            f"{name} leads to a host that is not allowed; {SEND_DATA}, or have the operator "
            "add the host to --image-hosts"
        )
    return url


async def _read(response: aiohttp.ClientResponse, count: Callable[[int], None]) -> bytes:
    pieces = []
    async for piece in response.content.iter_chunked(1 << 16):
        count(len(piece))
        pieces.append(piece)
    return b"".join(pieces)
