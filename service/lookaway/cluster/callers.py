"""Notices a gateway's death, after which Ray would let its calls run for ever."""

import asyncio
import contextlib

import ray
from ray.exceptions import ActorDiedError, ActorUnavailableError

_PING_SECONDS = 2


class Callers:
    def __init__(self) -> None:
        self._watches: dict[str, asyncio.Task[None]] = {}

    def death_of(self, actor_name: str) -> asyncio.Task[None]:
        if actor_name not in self._watches:
            self._watches[actor_name] = asyncio.create_task(self._watch(actor_name))
        return self._watches[actor_name]

    async def _watch(self, actor_name: str) -> None:
        with contextlib.suppress(ActorDiedError, ValueError):  # The second is an unknown name.
            actor = await asyncio.to_thread(ray.get_actor, actor_name, "serve")
            while True:
                await asyncio.sleep(_PING_SECONDS)
                with contextlib.suppress(ActorUnavailableError):
                    await actor.__ray_ready__.remote()
        del self._watches[actor_name]
