"""Prepares requests' images in threads, so that a large one delays no other request."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TTLCache

from lookaway.completion.downloads import download
from lookaway.core.errors import ImageError
from lookaway.core.shares import FairQueue
from lookaway.images.data_urls import decode_data_url, is_data_url
from lookaway.images.files import ImageFile, ModelImage
from lookaway.images.limits import TOO_LITTLE_MEMORY
from lookaway.images.shrinking import Size
from lookaway.protocol.chat import ImageUrl
from lookaway.system.fair_threads import FairThreads
from lookaway.system.memory import decoding_memory

LOW_DETAIL_PIXELS = 512 * 512
DOWNLOADS = 128
_LARGE_PIXELS = 2_000_000
_CACHE_BYTES = 128 << 20
_CACHE_SECONDS = 900


@dataclass(frozen=True)
class MeasuredImage:
    """Its header has been read. It is not left open, since some decoders take memory on opening."""

    content: bytes
    name: str
    budget: int
    size: Size
    """As the model will get it."""
    decoding_bytes: int
    digest: bytes | None
    """Of a large one."""

    def for_model(self) -> ModelImage:
        return ImageFile(self.content, self.name).for_model(self.budget)


class ImageIntake:
    def __init__(self, max_pixels: int, hosts: list[str]):
        self._max_pixels, self._hosts = max_pixels, hosts
        cores = len(os.sched_getaffinity(0))
        self._downloads = FairQueue(DOWNLOADS)
        self._small = FairThreads(min(cores, 8), "image")
        # Few, because a large image can take a gigabyte while it is decoded.
        self._large = FairThreads(min(max(cores // 2, 1), 4), "large-image")
        self._decoding = FairQueue(decoding_memory())
        # Each turn of a chat brings its photos again.
        self._shrunk: TTLCache[object, ModelImage] = TTLCache(
            _CACHE_BYTES, _CACHE_SECONDS, getsizeof=lambda image: len(image.url)
        )

    async def measure(
        self, source: ImageUrl, name: str, tenant: str, count_download: Callable[[int], None]
    ) -> MeasuredImage:
        budget = self._max_pixels
        if source.detail == "low":
            budget = min(budget, LOW_DETAIL_PIXELS)
        content: bytes | str = source.url
        if not is_data_url(source.url):
            async with self._downloads.hold(tenant):
                content = await download(source.url, name, self._hosts, count_download)
        measured = await self._small.run(tenant, _measure, content, name, budget)
        if measured.decoding_bytes > self._decoding.shares.ceiling:
            raise ImageError(f"{name} {TOO_LITTLE_MEMORY}")
        return measured

    async def prepare(self, measured: MeasuredImage, tenant: str) -> ModelImage:
        if not measured.digest:
            return await self._small.run(tenant, measured.for_model)
        key = (tenant, measured.digest, measured.budget)
        if not (image := self._shrunk.get(key)):
            async with self._decoding.hold(tenant, measured.decoding_bytes):
                image = await self._large.run(tenant, measured.for_model)
            if len(image.url) <= _CACHE_BYTES:
                self._shrunk[key] = image
        return image


def _measure(source: bytes | str, name: str, budget: int) -> MeasuredImage:
    content = decode_data_url(source, name) if isinstance(source, str) else source
    file = ImageFile(content, name)
    digest = hashlib.sha256(content).digest() if file.pixels >= _LARGE_PIXELS else None
    size, decoding_bytes = file.size_for_model(budget), file.decoding_bytes(budget)
    return MeasuredImage(content, name, budget, size, decoding_bytes, digest)
