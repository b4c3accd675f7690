"""What the grader is told about a problem, and what it answers."""

import asyncio
import importlib
import re
import unicodedata
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from lookaway.grading import Form, Verdict

Key = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200_000)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Keys = Key | Annotated[list[Key], Field(min_length=1, max_length=20)]


_OTHER_NAMES = {
    "simplest form": Form.LOWEST_TERMS,
    "percentage": Form.PERCENT,
    "%": Form.PERCENT,
    "scientific notation": Form.STANDARD_FORM,
    "factorized": Form.FACTORISED,
    "factored": Form.FACTORISED,
}


class Rubric(BaseModel):
    """All that decides a verdict, apart from the answer."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    question: Text | None = None
    key: Keys | None = None
    """The right answer, or a list of answers that are all accepted."""
    choices: Annotated[list[Key], Field(min_length=2, max_length=26)] | None = None
    """The texts of A, B and so on. Key and answer may then be letters or values."""
    unit: _Name | None = None
    """What a key that is a bare number counts or measures."""
    precision: Annotated[int, Field(ge=0, le=30)] | None = None
    """Numbers need agree to this many decimals only."""
    tolerance: _Name | float | None = None
    """How far a number may be from the key: an amount such as 0.5, or a share such as "2%"."""
    form: _Name | None = None
    """How the answer must be written, such as `lowest terms`, or the unit that it must be in."""
    ordered: bool | None = None
    """Whether the order of a list matters. By default the question and the key decide."""

    @property
    def keys(self) -> list[str]:
        return [self.key] if isinstance(self.key, str) else self.key or []

    @property
    def form_unit(self) -> str | None:
        return None if self.form in Form else self.form

    @field_validator("tolerance")
    @classmethod
    def _amount_or_share(cls, value: str | float | None) -> str | float | None:
        if isinstance(value, str):
            if not (found := re.fullmatch(r"±? ?(\d*\.?\d+(?:[eE]-\d\d?)?) ?(%?)", value)):
                raise ValueError('give an amount such as 0.5, or a share of the key such as "2%"')
            return f"{found[1]}%" if found[2] else float(found[1])
        if value is not None and value < 0:
            raise ValueError("it cannot be negative; give how far a number may be from the key")
        return value

    @field_validator("form")
    @classmethod
    def _form_or_unit(cls, value: str | None) -> str | None:
        if value is None:
            return None
        name = re.sub(r"[\s_-]+", " ", value).lower()
        if (name := _OTHER_NAMES.get(name, name)) in Form:
            return str(name)
        # Pint takes half a second to load, which only this case should cost.
        from lookaway.grading.values.units import read_unit

        unit = re.sub(r"(?i)^(?:unit ?[:=]?|in) +(?=\S)|^unit[:=]", "", value).strip()
        found, rest = read_unit(unicodedata.normalize("NFKC", unit))
        if found is None or rest:
            raise ValueError(f"give one of {', '.join(Form)}, or a unit such as cm")
        return unicodedata.normalize("NFKC", unit)


async def load_units_for(body: bytes | bytearray) -> None:
    """Call it before a rubric is parsed on an event loop, which loading Pint would stop."""
    if b'"form"' in body:
        await asyncio.to_thread(importlib.import_module, "lookaway.grading.values.units")


class PartGrade(BaseModel, frozen=True):
    label: str
    verdict: Verdict
    reason: str


class Grade(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    verdict: Verdict
    reason: str
    """Why, in words for a teacher."""
    answer_read: str | None = None
    """What was taken as the answer. Null if none was found."""
    parts: list[PartGrade] | None = None
    """Where the key has labelled parts, a verdict on each."""
