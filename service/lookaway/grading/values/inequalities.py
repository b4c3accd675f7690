"""Reads inequalities and intervals. A solved one becomes a set of real numbers."""

import re
from functools import reduce

import sympy

from lookaway.grading.text.brackets import split_outside
from lookaway.grading.values.amounts import read_bare_formula
from lookaway.grading.values.kinds import Guide, Region, Relation, Several
from lookaway.grading.values.questions import wants

_EVERY_NUMBER = r"(?i:all (?:the )?real(?:s| numbers?| values)|any real number|\\mathbb\{R\})"
_SIGN = "[<>≤≥≠]"
_SPELLINGS = (
    (rf"{_EVERY_NUMBER},? except (?:for )?(?:x ?= ?)?", "x ≠ "),
    (rf"\b[fgh]\(x\)(?= ?{_SIGN}|$)", "y"),
    (r"^\{ ?[a-z](?: ?∈ ?[^|:]+)? ?[|:] ?(.+)\}$", r"\1"),
)
_JOIN = r"(?i),? ?\b(?:or|and)\b|,(?=[ a-z])|[;∪∩&]"


def read_inequality(text: str, guide: Guide) -> Region | Relation | None:
    if re.fullmatch(rf"(?:[a-z] ?∈ ?)?{_EVERY_NUMBER}", text):
        return Region(sympy.Reals)
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    if region := _intervals(text, guide):
        return region
    if not re.search(_SIGN, text):
        return None
    if re.match(_SIGN, text) and isinstance(guide.expected, Region):
        text = f"{guide.expected.variable or 'x'} {text}"
    pieces, joins = split_outside(_JOIN, text)
    chains = [chain for piece in pieces if (chain := _chain(piece, guide))]
    if len(chains) < len(pieces):
        return None
    regions = [region for chain in chains if (region := _solved(chain))]
    if len(regions) < len(chains) or len({region.variable for region in regions}) > 1:
        return chains[0] if len(chains) == 1 else None
    return _joined(regions, {join.lower().strip(", ") for join in joins})


def _joined(regions: list[Region], words: set[str]) -> Region | None:
    says_or, says_and = words & {"or", "∪"}, words & {"and", "∩", "&"}
    if says_or and says_and:
        return None
    sets = [region.numbers for region in regions]
    both = reduce(sympy.Intersection, sets)
    # A comma joins two bounds of one interval, or two separate intervals.
    numbers = reduce(sympy.Union, sets) if says_or or (not says_and and both.is_empty) else both
    return Region(numbers, regions[0].variable, sum((region.ends for region in regions), ()))


def _chain(text: str, guide: Guide) -> Relation | None:
    pieces, signs = split_outside(_SIGN, text)
    sides = tuple(side for piece in pieces if (side := read_bare_formula(piece, guide)))
    return Relation(sides, tuple(signs)) if signs and len(sides) == len(pieces) else None


def _solved(chain: Relation) -> Region | None:
    unknowns = [side for side in chain.sides if not side.is_number]
    if len(unknowns) != 1 or unknowns[0].tree.data != "letter":
        return None
    numbers = sympy.Reals
    for left, sign, right in zip(chain.sides, chain.signs, chain.sides[1:], strict=False):
        bound = (right if right.is_number else left).value
        if (left.is_number and right.is_number) or not bound.is_extended_real:
            return None
        ends = (-sympy.oo, bound) if (sign in "<≤") == right.is_number else (bound, sympy.oo)
        allowed = sympy.Interval(*ends, sign in "<>", sign in "<>")
        numbers &= sympy.Reals - sympy.FiniteSet(bound) if sign == "≠" else allowed
    bounds = tuple(side for side in chain.sides if side.is_number)
    return Region(numbers, str(unknowns[0].value), bounds)


def _intervals(text: str, guide: Guide) -> Region | None:
    """(2, 5) is a point and [2, 5] an interval, unless something says otherwise."""
    member = re.match(r"([a-z]) ?∈ ?", text)
    pieces = re.split(
        r"(?<=[)\]\[]) ?(?:∪|[Uu]|or) ?(?=[(\[\]])", text[member.end() if member else 0 :]
    )
    points = []
    if not (member or re.search("[∪Uu∞]", text) or isinstance(guide.expected, Region)):
        wants_a_list = isinstance(guide.expected, Several) and guide.expected.kind != "point"
        points += ["()"] * (not wants("an interval", guide.question))
        points += ["[]"] * (wants_a_list or wants("a point", guide.question))
    regions = []
    for piece in pieces:
        found = re.fullmatch(r"([(\[\]])([^\[\]]+)([)\]\[])", piece)
        if not found or found[1] + found[3] in points:
            return None
        texts = split_outside(";" if ";" in found[2] else ",", found[2])[0]
        ends = tuple(end for each in texts if (end := read_bare_formula(each, guide)))
        bounds = [end.value for end in ends if end.value.is_extended_real]
        if not len(texts) == len(bounds) == 2 or bounds[0] >= bounds[1]:
            return None
        numbers = sympy.Interval(*bounds, found[1] != "[", found[3] != "]")
        regions.append(Region(numbers, member[1] if member else None, ends))
    return _joined(regions, {"or"})
