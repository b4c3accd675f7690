"""What a run can be told. The defaults are the scenario's full size."""

from dataclasses import dataclass

ALONE, WELL_BEHAVED, MISBEHAVING = "alone", "well-behaved", "misbehaving"
SMALL_CHATS = "small chats"
HABITS = (
    "grammars",
    "thin-images",
    "huge-images",
    "choices",
    "idle-uploads",
    "grades",
    "unread-streams",
    "failing-requests",
    "batch",
)


@dataclass(frozen=True)
class Plan:
    habits: tuple[str, ...] = HABITS
    seconds: float = 45
    """For so long the small chats arrive beside each neighbour. Alone they get a third of it."""
    chats_per_second: float = 1
    lead_seconds: float = 5
    """The neighbour starts so much earlier."""
    grace: float = 20
    """A small chat that is unfinished so long after the last could have started is an error."""
    scale: float = 1
    """Multiplies the neighbour's users, and the lengths of its prompts and answers."""
    seed: int = 0

    def scaled(self, amount: int) -> int:
        return max(round(amount * self.scale), 1)
