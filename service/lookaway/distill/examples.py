"""A training example, as `distill` writes it and `train` reads it."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from radix_ext.policy.option import MAX_REVISITS

EXAMPLES = "examples.jsonl"
Layout = Literal["plain", "kept", "dropped"]
"""No second look; or a second look, with the original image kept or dropped."""
THINK, END_THINK = "<think>", "</think>"


class Example(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    format: Literal[1] = 1
    id: str
    question: str
    images: list[str] = []
    """Relative to the file."""
    reasoning: str = ""
    answer: str
    looks: list[Annotated[int, Field(gt=0)]] = Field(default=[], max_length=MAX_REVISITS)
    """The images go in again after so many characters of the `chain`."""

    @property
    def chain(self) -> str:
        return self.reasoning or self.answer

    def written(
        self, start: str = THINK, end: str = END_THINK, opened: bool = False
    ) -> tuple[str, list[int]]:
        """What a model with these markers writes, and the looks in that text.

        Some chat templates have `opened` the reasoning already.
        """
        if self.reasoning:
            front, back = "" if opened else f"{start}\n", f"\n{end}\n\n{self.answer}"
        else:
            front, back = f"{end}\n\n" if opened else "", ""
        return front + self.chain + back, [len(front) + look for look in self.looks]

    @model_validator(mode="after")
    def _looks_are_inside(self) -> Self:
        if self.looks != sorted(set(self.looks)) or max(self.looks, default=-1) >= len(self.chain):
            raise ValueError("`looks` must rise from one to the next, and lie inside the text")
        return self
