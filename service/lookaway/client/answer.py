"""A streamed answer, as far as it has come."""

from dataclasses import dataclass, field
from typing import Any

from lookaway.core.json_type import Json

_SMALL_CHUNK = 8
"""In tokens. A check releases far more at once."""


@dataclass
class Answer:
    reasoning: str = ""
    text: str = ""
    ends: list[tuple[int, int, int]] = field(default_factory=list)
    """After each chunk that has a `usage`: the tokens so far, and the lengths of the two texts."""
    finish_reason: str | None = None
    usage: Json = field(default_factory=dict)
    report: Json | None = None
    first_token_seconds: float = 0
    seconds: float = 0

    def add(self, chunk: Json, seconds: float) -> None:
        """`seconds` have passed since the request was sent."""
        self.first_token_seconds, self.seconds = self.first_token_seconds or seconds, seconds
        self.usage = chunk.get("usage") or self.usage
        self.report = chunk.get("vision") or self.report
        for choice in chunk["choices"]:
            self.reasoning += choice["delta"].get("reasoning_content") or ""
            self.text += choice["delta"].get("content") or ""
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            if usage := chunk.get("usage"):
                self.ends.append((usage["completion_tokens"], len(self.reasoning), len(self.text)))

    @property
    def placed_events(self) -> list[dict[str, Any]]:
        """Each follows the last token written under the old view, as nearly as chunks tell."""
        placed = []
        for event in self.report["events"] if self.report else ():
            reasoning, text = self._lengths_after(event["at"] + 1)
            part, offset = ("text", text) if text or not reasoning else ("reasoning", reasoning)
            placed.append(event | {"part": part, "offset": offset})
        return placed

    def _lengths_after(self, tokens: int) -> tuple[int, int]:
        """Of the two texts. Inside a large chunk, every token is taken to be equally long."""
        start = (0, 0, 0)
        # SGLang sends one step's reasoning and text as two chunks, with the same count.
        for end in {end[0]: end for end in self.ends}.values():
            if end[0] >= tokens:
                break
            start = end
        else:
            return start[1:]
        if end[0] - start[0] <= _SMALL_CHUNK:
            return end[1:]
        written = self.reasoning[start[1] : end[1]] + self.text[start[2] : end[2]]
        place = len(written) * (tokens - start[0]) // (end[0] - start[0])
        place = max(place, written.find(" ", place))  # Not inside a word.
        in_reasoning = min(place, end[1] - start[1])
        return start[1] + in_reasoning, start[2] + place - in_reasoning
