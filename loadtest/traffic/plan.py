"""The scenarios, and what a run of one can be told."""

from dataclasses import dataclass, field
from typing import Any

from radix_ext.policy.option import parse_option_text

PAPER_AFTER = 500


@dataclass(frozen=True)
class Scenario:
    about: str
    image_size: tuple[int, int] = (1024, 768)
    most_turns: int = 1
    shares_images: bool = False
    beside_batch: bool = False
    open_loop: bool = False
    hangs_up: bool = False


SCENARIOS = {
    "chat": Scenario("streamed chat with follow-ups", most_turns=4),
    "classroom": Scenario("a class that shares a few worksheets", (1240, 1754), shares_images=True),
    "photos": Scenario("a different phone photo in each request", (4032, 3024)),
    "batch": Scenario("a batch beside chat", beside_batch=True),
    "overload": Scenario("arrivals at a multiple of capacity", open_loop=True),
    "impatient": Scenario("clients that hang up before and during the answer", hangs_up=True),
}


@dataclass(frozen=True)
class Plan:
    """The limits are those of each policy. `--help` explains the fields."""

    name: str
    policies: tuple[str, ...] = ("off", "auto", "mvw")
    after: int | None = None
    users: int = 16
    seconds: float = 60
    requests: int = 100_000
    grace: float = 300
    seed: int = 0
    scale: float = 1
    image_size: tuple[int, int] | None = None
    think: float = 2
    worksheets: int = 4
    batch_items: int = 200
    multiple: float = 2
    capacity: float | None = None
    sample_every: float = 1
    extra_body: dict[str, Any] = field(default_factory=dict)

    @property
    def scenario(self) -> Scenario:
        return SCENARIOS[self.name]

    def vision(self, policy: str) -> dict[str, Any]:
        """Only `mvw` gets `after`, which would force `auto` to act under any load."""
        after = round(PAPER_AFTER * self.scale) if self.after is None else self.after
        option = parse_option_text(policy).given
        return ({"after": after} if option["policy"] == "mvw" else {}) | option


@dataclass(frozen=True)
class Phase:
    """One policy's turn."""

    plan: Plan
    policy: str
    arrivals_per_second: float | None = None
    """With none, each of the plan's users waits for its answer before it asks again."""
