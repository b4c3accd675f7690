"""Bounds the host memory that requests' images take in one engine."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from lookaway.core.errors import LookawayError
from lookaway.core.settings import Settings
from lookaway.core.shares import FairQueue
from lookaway.engine.interface import BATCH_PRIORITY, CHAT_PRIORITY, Footprint
from lookaway.models.model import has_gpu
from lookaway.system.memory import image_memory


class ImageBudget:
    """SGLang expands an image to tens of megabytes as it arrives, however long it will wait.

    So once a tenant's images in the engine come to its share of `memory`, its later ones wait,
    compressed and in order.
    """

    def __init__(self, memory: int):
        self._queue = FairQueue(memory)
        self._waiting: dict[object, Footprint] = {}

    @property
    def waiting(self) -> list[Footprint]:
        return list(self._waiting.values())

    def must_wait(self, footprint: Footprint) -> bool:
        size = footprint.image_bytes
        return size > 0 and self._queue.must_wait(footprint.tenant, size)

    @asynccontextmanager
    async def reserve(self, footprint: Footprint) -> AsyncIterator[None]:
        self._require_room_for_copies(footprint)
        async with AsyncExitStack() as held:
            if size := footprint.image_bytes:
                self._waiting[key := object()] = footprint
                try:
                    await held.enter_async_context(self._queue.hold(footprint.tenant, size))
                finally:
                    del self._waiting[key]
            yield

    def _require_room_for_copies(self, footprint: Footprint) -> None:
        """The context bounds one copy of a request's images, but not a copy for each choice."""
        room = self._queue.shares.ceiling
        if footprint.choices > 1 and footprint.image_bytes > room:
            raise LookawayError(
                f"n: a copy of the images for each choice takes {footprint.image_bytes >> 20:,} "
                f"MiB, and the engine has {room >> 20:,}; lower n, or send smaller images",
                "n",
            )


def image_budgets(settings: Settings) -> dict[int, ImageBudget]:
    """One for each priority, so that chat never waits behind a batch."""
    memory = image_memory(settings, has_gpu())
    return {priority: ImageBudget(memory) for priority in (CHAT_PRIORITY, BATCH_PRIORITY)}
