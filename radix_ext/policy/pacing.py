"""How long a checked request's blocks are, and when its image stays in view. Knows no tensors."""

from radix_ext.policy.report import Block, Event, Reason
from radix_ext.policy.rules import CheckRules

FIRST_BLOCK, SHORTEST_BLOCK, LONGEST_BLOCK = 16, 8, 128
LONGEST_PAUSE = 4.0
"""In seconds. A stream's block is checked after so long, however short it is."""
RETRY_STEPS = 32
"""An image that could not leave, or whose leaving did not pay, stays for so many."""
_MOST_GROWTH = 32
_STAY_GROWTH = 4
_LONGEST_STAY = 4096


class Pacing:
    """Rejections come in bursts, where the model reads.

    So blocks grow while they are accepted whole, and the image stays after a rejection. It stays
    longer each time that one follows soon, until the request runs almost as under `off`.
    """

    def __init__(self, rules: CheckRules):
        self.rules = rules
        self.events: list[Event] = []
        """A check after which the image leaves again is none."""
        self.block = FIRST_BLOCK
        self.leaves_at: int | None = rules.after
        """The step at which the image is next due to leave. None while it is away."""
        self.leaves_for: Reason = "after"
        self._stay = 0
        self._accepted_in_a_row = 0

    def withdraw(self, step: int) -> None:
        if self.leaves_at is not None:
            self.events.append(Event(step, "withdraw", self.leaves_for))
            self.leaves_at = None

    def keep(self, step: int, reason: Reason) -> None:
        """The image is in view at `step`, and stays for a while."""
        if self.leaves_at is None:
            if self.events[-1].at == step:
                self.events.pop()
            else:
                self.events.append(Event(step, "restore", reason))
        rejected = reason == "rejection"
        self.leaves_at = step + (self._stay if rejected else RETRY_STEPS)
        self.leaves_for = "look_for" if rejected else "load"

    def learn(self, block: Block) -> None:
        """From a check."""
        self._accepted_in_a_row += block.accepted
        if not block.rejected:
            if block.drafted >= self.block:
                self.block = min(self.block + min(self.block, _MOST_GROWTH), LONGEST_BLOCK)
            return
        in_burst = self._accepted_in_a_row < FIRST_BLOCK
        longer = min(_STAY_GROWTH * self._stay, _LONGEST_STAY) if in_burst else 0
        self._stay = max(longer, self.rules.look_for)
        self.block = SHORTEST_BLOCK if in_burst else max(self.block // 2, FIRST_BLOCK)
        self._accepted_in_a_row = 0
        self.keep(block.at + block.committed, "rejection")


class LookShare:
    """The share of recent steps in which one engine's checked requests had to keep their images.

    It starts at 1, so admission counts on no savings until checks have passed.
    """

    _MEMORY = 8192
    """In steps."""

    def __init__(self) -> None:
        self._in_view = self._steps = 128.0

    @property
    def value(self) -> float:
        return self._in_view / self._steps

    def record(self, away: int = 0, in_view: int = 0) -> None:
        fade = self._MEMORY / (self._MEMORY + away + in_view)
        self._in_view = fade * self._in_view + in_view
        self._steps = fade * self._steps + away + in_view
