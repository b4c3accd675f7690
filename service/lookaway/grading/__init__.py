"""Decides whether an answer equals a key. No model is involved."""

from typing import Literal

Verdict = Literal["correct", "incorrect", "undecided"]


class Undecided(Exception):
    """Its message says what could not be told."""
