"""Turns a visit into chat requests."""

import functools
import secrets
from typing import Any

from loadtest.traffic.plan import Phase
from loadtest.traffic.work import Visit
from lookaway.bench.images import labelled_url, photo

# In place of the model's own, so that follow-ups have the same prompt under every policy.
_EARLIER_ANSWER = "Read the figure, set up the equation, and solve it. The answer is 12."


class Bodies:
    def __init__(self, phase: Phase):
        self._plan = plan = phase.plan
        self._vision = plan.vision(phase.policy)
        self._photo = photo(*(plan.image_size or plan.scenario.image_size))
        # Not seeded: no phase may find another's images in a cache, even in a later run.
        self._mark = secrets.token_hex(3)
        self._url = functools.lru_cache(max(plan.users, plan.worksheets))(self._draw)

    def of(self, visit: Visit, place: int = 0) -> dict[str, Any]:
        """The request for the turn at this place."""
        first, *follow_ups = turns = visit.turns[: place + 1]
        image = {"type": "image_url", "image_url": {"url": self._url(visit.image)}}
        messages = [{"role": "user", "content": [image, {"type": "text", "text": first.question}]}]
        for turn in follow_ups:
            messages.append({"role": "assistant", "content": _EARLIER_ANSWER})
            messages.append({"role": "user", "content": turn.question})
        return {
            "model": "default",
            "messages": messages,
            "max_tokens": turns[-1].tokens,
            "ignore_eos": True,
            "temperature": 0,
            "vision": self._vision,
            **self._plan.extra_body,
        }

    def _draw(self, image: int) -> str:
        return labelled_url(self._photo, "JPEG", f"{image}\n{self._mark}")
