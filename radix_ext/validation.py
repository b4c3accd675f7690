"""Puts pydantic's errors into the words that the plugin and the service show to users."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple


class Invalid(NamedTuple):
    """One thing that is wrong with an input. It quotes no value, which could be a prompt."""

    path: tuple[int | str, ...]
    cause: str

    @property
    def field(self) -> str:
        """Such as `messages[0].role`. Empty if the input as a whole is at fault."""
        steps = (f"[{step}]" if isinstance(step, int) else f".{step:.40}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.path else self.cause


def explain(errors: Iterable[Mapping[str, Any]], **causes: str) -> list[Invalid]:
    """`errors` are a `ValidationError`'s. `causes` replace pydantic's words, by type of error."""
    return [
        Invalid(
            tuple(error["loc"]),
            causes.get(error["type"], error["msg"].removeprefix("Value error, ")),
        )
        for error in errors
    ]
