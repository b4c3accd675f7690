"""A streamed answer, as far as it has come."""

from dataclasses import dataclass, field
from typing import Any

from lookaway.core.json_type import Json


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
        """Each follows the chunk that holds the last token written under the old view."""
        placed, ends = [], self.ends or [(0, 0, 0)]
        for event in self.report["events"] if self.report else ():
            _, reasoning, text = next((end for end in ends if end[0] > event["at"]), ends[-1])
            part, offset = ("text", text) if text or not reasoning else ("reasoning", reasoning)
            placed.append(event | {"part": part, "offset": offset})
        return placed
