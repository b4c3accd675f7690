"""Prepares requests' images in threads, so that a large one delays no other request."""

import asyncio
import hashlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from cachetools import TTLCache

from lookaway.completion.downloads import download
from lookaway.images.data_urls import decode_data_url, is_data_url
from lookaway.images.files import ImageFile, ModelImage
from lookaway.protocol.chat import ImageUrl

LOW_DETAIL_PIXELS = 512 * 512
_LARGE_PIXELS = 2_000_000
_CACHE_BYTES = 128 << 20
_CACHE_SECONDS = 900


class ImageIntake:
    def __init__(self, max_pixels: int, hosts: list[str]):
        self._max_pixels, self._hosts = max_pixels, hosts
        # Few, because a large image can take a gigabyte while it is decoded.
        threads = min(max(len(os.sched_getaffinity(0)) // 2, 1), 4)
        self._large = ThreadPoolExecutor(threads, "large-image")
        # Each turn of a chat brings its photos again.
        self._shrunk: TTLCache[object, ModelImage] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda image: len(image.url)
        )

    async def prepare(
        self, source: ImageUrl, name: str, tenant: str, count_download: Callable[[int], None]
    ) -> ModelImage:
        budget = self._max_pixels
        if source.detail == "low":
            budget = min(budget, LOW_DETAIL_PIXELS)
        content: bytes | str = source.url
        if not is_data_url(source.url):
            content = await download(source.url, name, self._hosts, count_download)
        opened = await asyncio.to_thread(_prepare_if_small, content, name, budget)
        if isinstance(opened, ModelImage):
            return opened

        file, digest = opened
        key = (tenant, digest, budget)
        if not (image := self._shrunk.get(key)):
            loop = asyncio.get_running_loop()
            image = await loop.run_in_executor(self._large, file.for_model, budget)
            if len(image.url) <= _CACHE_BYTES:
                self._shrunk[key] = image
        return image


def _prepare_if_small(
    source: bytes | str, name: str, budget: int
) -> ModelImage | tuple[ImageFile, bytes]:
    content = decode_data_url(source, name) if isinstance(source, str) else source
    file = ImageFile(content, name)
    if file.pixels < _LARGE_PIXELS:
        return file.for_model(budget)
    return file, hashlib.sha256(content).digest()
