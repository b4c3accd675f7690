"""Bounds the host memory that requests' images take in one engine."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lookaway.core.settings import Settings
from lookaway.engine.interface import BATCH_PRIORITY, CHAT_PRIORITY, Footprint
from lookaway.models.model import has_gpu
from lookaway.system.memory import image_memory


class ImageBudget:
    """SGLang expands an image to tens of megabytes as it arrives, however long it will wait.

    So once the images in the engine come to `memory`, later ones wait, compressed and in order.
    """

    def __init__(self, memory: int):
        self._memory = memory
        self._engine_bytes = 0
        self._waiting: deque[tuple[Footprint, asyncio.Event]] = deque()

    @property
    def waiting(self) -> list[Footprint]:
        return [footprint for footprint, _ in self._waiting]

    def must_wait(self, footprint: Footprint) -> bool:
        return footprint.image_bytes > 0 and bool(self._waiting or not self._fits(footprint))

    @asynccontextmanager
    async def reserve(self, footprint: Footprint) -> AsyncIterator[None]:
        granted = asyncio.Event()
        entry = (footprint, granted)
        if footprint.image_bytes:
            self._waiting.append(entry)
            self._grant()
        else:
            granted.set()
        try:
            await granted.wait()
            yield
        finally:
            if granted.is_set():
                self._engine_bytes -= footprint.image_bytes
            else:
                self._waiting.remove(entry)
            self._grant()

    def _fits(self, footprint: Footprint) -> bool:
        return not self._engine_bytes or self._engine_bytes + footprint.image_bytes <= self._memory

    def _grant(self) -> None:
        while self._waiting and self._fits(self._waiting[0][0]):
            footprint, granted = self._waiting.popleft()
            self._engine_bytes += footprint.image_bytes
            granted.set()


def image_budgets(settings: Settings) -> dict[int, ImageBudget]:
    """One for each priority, so that chat never waits behind a batch."""
    memory = image_memory(settings.max_body_bytes, has_gpu())
    return {priority: ImageBudget(memory) for priority in (CHAT_PRIORITY, BATCH_PRIORITY)}
