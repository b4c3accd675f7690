"""Decides whether an answer equals a key. No model is involved."""

from enum import StrEnum
from typing import Literal

Verdict = Literal["correct", "incorrect", "undecided"]
GRADER_VERSION = 2
"""A run that resumes grades again what another version graded."""


class Form(StrEnum):
    LOWEST_TERMS = "lowest terms"
    FRACTION = "fraction"
    IMPROPER_FRACTION = "improper fraction"
    MIXED_NUMBER = "mixed number"
    DECIMAL = "decimal"
    PERCENT = "percent"
    STANDARD_FORM = "standard form"
    FACTORISED = "factorised"
    EXPANDED = "expanded"
    ANY = "any"


class Undecided(Exception):
    """Its message says what could not be told."""
