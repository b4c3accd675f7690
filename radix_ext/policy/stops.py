"""Finds a request's stop strings in its answer, and never in its reasoning."""

import codecs
from collections.abc import Sequence
from typing import NamedTuple

from radix_ext.policy.reasoning import Phase, ReasoningTracker


class Stop(NamedTuple):
    matched: str
    ending: str
    """The output from the match on. Its last token may go on past the match."""


class AnswerStops:
    """`reasoning` is None for a model that has no markers."""

    def __init__(
        self, stops: Sequence[str], vocabulary: Sequence[bytes], reasoning: ReasoningTracker | None
    ):
        self._stops, self._vocabulary, self._reasoning = stops, vocabulary, reasoning
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._opening = reasoning.start if reasoning and reasoning.phase is Phase.UNOPENED else ""
        self._follows_reasoning = False
        self._held = ""

    @property
    def may_be_in_a_stop(self) -> bool:
        """Then the latest text must not be sent yet."""
        return bool(self._held)

    def feed(self, token: int) -> Stop | None:
        new = self._answer_in(token)
        text = self._held + new
        if self._opening and text.strip() and self._opening.startswith(text.lstrip()):
            self._held = text  # A stop such as "<" must not end `<think>`.
            return None
        if text.strip():
            self._opening = ""
        if found := [(text.find(stop), stop) for stop in self._stops if stop in text]:
            start, stop = min(found)
            return Stop(stop, text[start:])
        endings = (text[start:] for start in range(len(text)))
        self._held = next(filter(self._begins_a_stop, endings), "")
        return None

    def _answer_in(self, token: int) -> str:
        reasoning, piece = self._reasoning, self._vocabulary[token]
        if reasoning and reasoning.feed(token):
            self._held, self._opening, self._follows_reasoning = "", "", True
            self._decoder.reset()
            piece = reasoning.after_marker
        if reasoning and reasoning.phase is Phase.REASONING:
            return ""
        text = self._decoder.decode(piece)
        if self._follows_reasoning:  # Models put blank lines between the marker and the answer.
            text = text.lstrip()
            self._follows_reasoning = not text
        return text

    def _begins_a_stop(self, text: str) -> bool:
        return any(stop.startswith(text) for stop in self._stops)
