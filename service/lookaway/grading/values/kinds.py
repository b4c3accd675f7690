"""The kinds of value that a key or an answer can be."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from lookaway.grading.text.vocabulary import forms_in
from lookaway.grading.values.formulas import Formula
from lookaway.grading.values.units import Unit


@dataclass(frozen=True)
class Amount:
    """A number, a quantity, a sum of money or an expression."""

    formula: Formula
    unit: Unit = None
    labels: tuple[str, ...] = ()
    """The words after it, such as "apples" or "profit"."""
    subject: tuple[str, ...] = ()
    """The words of its sentence before it."""
    unit_or_variable: str = ""
    """The m of 3m, which could be either."""
    has_several_units: bool = False
    """As 1 h 30 min has. The formula is then the total in the last unit."""

    @property
    def words(self) -> frozenset[str]:
        """All that stand with it, and their dictionary forms. "Fell to 20%" is no fall of 20%."""
        subject = () if self.subject[-1:] == ("to",) else self.subject
        return forms_in(" ".join(subject + self.labels))


@dataclass(frozen=True)
class Ratio:
    terms: tuple[Amount, ...]


@dataclass(frozen=True)
class Quotient:
    whole: int
    remainder: int


@dataclass(frozen=True)
class Time:
    hour: int
    minute: int
    second: int = 0
    knows_half: bool = False
    """Whether it tells morning from afternoon."""


@dataclass(frozen=True)
class Date:
    readings: tuple[tuple[int | None, int | None, int | None], ...]
    """Year, month and day. 3/4/2020 has two readings."""
    weekday: str | None = None


@dataclass(frozen=True)
class Relation:
    """An equation or an inequality that is not solved for one variable."""

    sides: tuple[Formula, ...]
    signs: tuple[str, ...]


@dataclass(frozen=True)
class Region:
    """Intervals, or a solved inequality."""

    numbers: Any
    variable: str | None = None
    ends: tuple[Formula, ...] = ()
    """As they were written."""


@dataclass(frozen=True)
class Matrix:
    rows: tuple[tuple["Value", ...], ...]


@dataclass(frozen=True)
class Several:
    items: tuple["Value", ...]
    kind: Literal["list", "point", "set", "alternatives"]


@dataclass(frozen=True)
class Named:
    name: str
    value: "Value"


type Value = Amount | Ratio | Quotient | Time | Date | Relation | Region | Matrix | Several | Named


def unnamed(value: Value) -> Value:
    return unnamed(value.value) if isinstance(value, Named) else value


def leaves(value: Value) -> Iterator[Value]:
    """The single values that this one is made of."""
    match value := unnamed(value):
        case Several(items):
            for item in items:
                yield from leaves(item)
        case Matrix(rows):
            yield from (leaf for row in rows for item in row for leaf in leaves(item))
        case _:
            yield value


def amounts_in(value: Value) -> list[Amount]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Amount)]


def formulas_in(value: Value) -> Iterator[Formula]:
    for leaf in leaves(value):
        match leaf:
            case Amount(formula):
                yield formula
            case Relation(formulas) | Region(ends=formulas):
                yield from (each for each in formulas if each.value.is_finite is not False)
            case Ratio(terms):
                yield from (term.formula for term in terms)


@dataclass(frozen=True)
class Guide:
    """What is known before a text is read."""

    question: str = ""
    words: frozenset[str] = frozenset()
    """Those of the question, the key and its unit."""
    key: Value | None = None
    """None while the key itself is read."""
    variables: frozenset[str] = frozenset()
    unit: Unit = None
    """The unit that the problem gives for a key that has none."""

    @property
    def expected(self) -> Value | None:
        return self.key and unnamed(self.key)

    @property
    def expected_unit(self) -> Unit:
        return self.expected.unit or self.unit if isinstance(self.expected, Amount) else self.unit

    @property
    def for_item(self) -> "Guide":
        return replace(self, key=self.key and next(leaves(self.key), self.key))
