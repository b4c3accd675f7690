"""The ways in which each problem is asked."""

import re
from dataclasses import dataclass
from typing import Any, Self

from radix_ext.policy.option import parse_option
from radix_ext.policy.rules import CHECKED_GLIMPSE, CHECKED_TOLERANCE

TOLERANCES = (1, 2, 10)
CHECKING = ("checked", "auto")
"""The policies that have a tolerance."""


@dataclass(frozen=True)
class Arm:
    name: str
    option: dict[str, Any]
    blind: bool = False
    """The images are left out."""

    @classmethod
    def of(cls, option: dict[str, Any], after: int | None = None) -> Self:
        """`after` applies to a policy that withdraws, if the option has none of its own."""
        if after is not None and option["policy"] not in ("off", "tvc"):
            option = {"after": after} | option
        parsed = parse_option(option)
        return cls(re.sub(r"\.0\b", "", parsed.as_text()), parsed.given)

    @property
    def option_with_tolerance(self) -> dict[str, Any]:
        """A seed lowers the default tolerance to 1. The seeds that pair the arms must not."""
        if self.option["policy"] in CHECKING:
            return {"tolerance": CHECKED_TOLERANCE} | self.option
        return self.option


OFF = Arm("off", {"policy": "off"})
NO_IMAGE = Arm("no image", {"policy": "off"}, blind=True)


def default_arms(after: int | None) -> list[Arm]:
    options: list[dict[str, Any]] = [
        {"policy": "mvw"},
        {"policy": "mvw", "glimpse": CHECKED_GLIMPSE},
        *({"policy": "checked", "tolerance": tolerance} for tolerance in TOLERANCES),
    ]
    return [Arm.of(option, after) for option in options]


def mvw_under_checks(after: int) -> Arm:
    """Drafts what blind `mvw` would write, so its rejections are the errors `mvw` would send."""
    return Arm.of({"policy": "checked", "glimpse": 0, "tolerance": max(TOLERANCES)}, after)
