"""The ways in which each problem is asked."""

from dataclasses import dataclass
from typing import Any, Self

from radix_ext.policy.option import parse_option


@dataclass(frozen=True)
class Arm:
    name: str
    option: dict[str, Any]
    blind: bool = False
    """The images are left out."""

    @classmethod
    def of(cls, option: dict[str, Any]) -> Self:
        return cls(parse_option(option).as_text(), option)


OFF = Arm("off", {"policy": "off"})
NO_IMAGE = Arm("no image", {"policy": "off"}, blind=True)
