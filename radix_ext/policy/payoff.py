"""When checked withdrawal pays, which is when `auto` uses it."""

from dataclasses import dataclass
from typing import NamedTuple

from radix_ext.policy.rules import AUTO_MIN_IMAGE_TOKENS

_SHORT_POOL = 0.8
_LEAST_STEP_BYTES = 512 << 20
"""A step takes at least as long as reading this, however small the model is."""
_OPERATIONS_A_BYTE = {"cpu": 8, "gpu": 200}
"""About how much arithmetic a device does in the time that it takes to read a byte."""


class Load(NamedTuple):
    """An engine's running and waiting requests, counted as if every image were in view."""

    requests: int
    slots: int
    image_tokens: int
    """Of the running requests alone."""
    is_blocked: bool
    """A request waits for slots."""


@dataclass(frozen=True)
class Payoff:
    """For one rank of one engine."""

    pool_tokens: int
    slot_bytes: int
    weight_bytes: int
    parameters: int
    on_cpu: bool

    @property
    def least_image_tokens(self) -> int:
        """A check computes each token again. Reading a smaller image takes less time than that."""
        saved_a_token = self.slot_bytes * _OPERATIONS_A_BYTE["cpu" if self.on_cpu else "gpu"]
        return max(AUTO_MIN_IMAGE_TOKENS, 2 * self.parameters // saved_a_token)

    def is_large(self, image_tokens: int, copied_tokens: int) -> bool:
        """`copied_tokens` is the prompt's text from the first image on."""
        return image_tokens >= self.least_image_tokens and image_tokens > copied_tokens

    def pays(self, load: Load) -> bool:
        is_short = load.is_blocked or load.slots > _SHORT_POOL * self.pool_tokens
        image_bytes = load.image_tokens * self.slot_bytes
        reads_dominate = image_bytes >= max(self.weight_bytes, _LEAST_STEP_BYTES)
        return reads_dominate or (is_short and load.requests > 1)
