"""The ways in which each problem is asked."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from radix_ext.policy import OptionError, parse_option


@dataclass(frozen=True)
class Arm:
    name: str
    option: dict[str, Any]
    blind: bool = False
    """The pictures are left out."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """From `mvw`, `mvw:after=64,revisit_at=[100,200]`, or the option's JSON."""
        try:
            fields = json.loads(text) if text.lstrip().startswith("{") else _fields(text)
            return cls.of(parse_option(fields).model_dump(exclude_none=True))
        except ValueError as error:
            cause = error if isinstance(error, OptionError) else "write it like mvw:after=64"
            raise OptionError(f"--policy {text:.80}: {cause}") from None

    @classmethod
    def of(cls, option: dict[str, Any]) -> Self:
        pairs = (
            f"{name}={json.dumps(value)}" for name, value in option.items() if name != "policy"
        )
        overrides = re.sub('[" ]', "", ",".join(pairs))
        return cls(f"{option['policy']}:{overrides}".rstrip(":"), option)


OFF = Arm("off", {"policy": "off"})
NO_IMAGE = Arm("no image", {"policy": "off"}, blind=True)


def _fields(text: str) -> dict[str, Any]:
    policy, _, overrides = text.lower().replace(" ", "").partition(":")
    fields: dict[str, Any] = {"policy": policy}
    for override in filter(None, re.split(r",(?![^\[]*\])", overrides)):
        name, value = override.split("=")
        name = name.replace("-", "_")
        fields[name] = value
        with suppress(ValueError):
            fields[name] = json.loads(value)
    if isinstance(fields.get("revisit_at"), int):
        fields["revisit_at"] = [fields["revisit_at"]]
    return fields
