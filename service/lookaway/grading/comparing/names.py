"""Matches values by their names, as in "x = 2, y = 3" or "area 12, perimeter 14"."""

import re

from lookaway.grading.comparing.collections import Compare, in_any_order, other_count
from lookaway.grading.comparing.findings import SAME, Finding, differs, of_parts, unsure
from lookaway.grading.text.vocabulary import families, forms_in, is_listed, listed, meanings
from lookaway.grading.values.kinds import Amount, Named, Several, Value, unnamed
from lookaway.grading.values.questions import asked_variable, asking_sentence

_SPELLINGS = [
    (r"[\s_∠]|^m(?= ?∠)|^angle", ""),
    (r"^[a-z]\([xtn]\)$", "y"),
    (r"^(?:[a-z]'(?:\([a-z]\))?|dy/d[xt])$", "y'"),
]


def _tidy(name: str) -> str:
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name.lower())
    return name


def compare_names(key: str, given: str) -> Finding:
    first, second = _tidy(key), _tidy(given)
    why = f"It gives {given}, and the key gives {key}."
    if first == second or (len(given) > 1 and is_listed(given, "links", "small_words")):
        return SAME
    if re.fullmatch(r"[a-z]\d", first) or re.fullmatch(r"[a-z]\d", second):  # Roots x₁ and x₂.
        return SAME if first[0] == second[0] else unsure(why)
    if len(key) == 1 == len(given):
        return differs(why)
    is_words = re.fullmatch("[a-z]+", first + second)
    is_initial = (
        min(len(first), len(second)) == 1
        and max(len(first), len(second)) > 3
        and first[0] == second[0]
    )
    is_same_segment = len(first) == 2 and first == second[::-1]
    is_fuller = len(first) > 2 and forms_in(key) <= forms_in(given)
    return SAME if is_words and (is_initial or is_same_segment or is_fuller) else unsure(why)


def is_asked_for(name: str, question: str) -> bool:
    """False if the question wants another variable, or the r of "Find the radius" and this is d."""
    if len(name) > 1:
        return True
    if asked := asked_variable(question):
        return name.lower() == asked
    words = forms_in(asking_sentence(question))
    for family in families("quantities"):
        sides = {n for n, side in enumerate(family) if name.lower() in (word[0] for word in side)}
        if sides and (wanted := meanings(family, words)) and not sides & wanted:
            return False
    return True


def asked_item(given: Several, question: str) -> Value | None:
    """The one value that is called what the question asks for, if all the others have names too."""
    words = forms_in(asking_sentence(question))
    asking = {word for word in words if not is_listed(word, "small_words", "links")}
    asking |= words & listed("measures") - {"total"}
    names = [_called(item) for item in given.items]
    asked = [item for item, name in zip(given.items, names, strict=True) if forms_in(name) & asking]
    return asked[0] if all(names) and len(asked) == 1 and given.kind == "list" else None


def _called(item: Value) -> str:
    if isinstance(item, Named):
        return item.name
    return " ".join(item.subject + item.labels) if isinstance(item, Amount) else ""


def named_parts(key: Several) -> list[Named]:
    """Its items, if each has a name of its own."""
    parts = {item.name: item for item in key.items if isinstance(item, Named)}
    return list(parts.values()) if len(parts) == len(key.items) > 1 else []


def compare_by_name(parts: list[Named], given: Several, compare: Compare) -> Finding:
    names = [part.name for part in parts]
    matches = {name: [i for i in given.items if _is_called(i, name, names)] for name in names}
    strays = [i for i in given.items if not any(i in found for found in matches.values())]
    # Which root is x₁ is a matter of taste.
    are_roots = len({_tidy(name).rstrip("0123456789") for name in names}) == 1
    if not any(matches.values()):
        return _compare_unnamed(parts, given, compare, are_roots=are_roots)
    findings = {}
    for part in parts:
        each = [compare(part.value, unnamed(item)) for item in matches[part.name]]
        if len({finding.verdict for finding in each}) > 1:
            each = [unsure("It gives several values for this part.")]
        missing = (
            unsure("I did not find this part.") if strays else differs("This part is missing.")
        )
        findings[part.name] = each[0] if each else missing
    overall = of_parts(findings)
    if overall.is_correct and given.kind == "alternatives" and not are_roots:
        return unsure('It joins its values with "or".')
    if overall.is_correct and not all(isinstance(item, Named) for item in strays):
        return unsure("It has a value that belongs to no part of the key.")
    if are_roots and not overall.is_correct and _has_the_values(parts, given, compare):
        return unsure("It has the key's values, numbered in another order.")
    return overall


def _has_the_values(parts: list[Named], given: Several, compare: Compare) -> bool:
    wanted, found = [part.value for part in parts], list(map(unnamed, given.items))
    return len(wanted) == len(found) and in_any_order(wanted, found, compare).is_correct


def _compare_unnamed(
    parts: list[Named], given: Several, compare: Compare, *, are_roots: bool
) -> Finding:
    if not are_roots and any(isinstance(item, Named) for item in given.items):
        return unsure("It names its values differently from the key.")
    if len(given.items) != len(parts):
        return other_count(len(parts), len(given.items))
    if given.kind == "point" and {part.name for part in parts} <= set("xyz"):
        parts = sorted(parts, key=lambda part: part.name)
    pairs = zip(parts, given.items, strict=True)
    finding = of_parts({part.name: compare(part.value, unnamed(item)) for part, item in pairs})
    if not finding.is_correct and given.kind != "point" and _has_the_values(parts, given, compare):
        return (
            SAME
            if are_roots
            else unsure("It has the key's values in another order, and does not name them.")
        )
    return finding


def _is_called(item: Value, name: str, names: list[str]) -> bool:
    """By the words that tell this name from the others, or by its initial."""
    called = _called(item)
    others = [other for other in names if other != name]
    if called in names:
        return called == name
    if _tidy(called) in map(_tidy, names):
        return _tidy(called) == _tidy(name)
    if len(called) == 1 and isinstance(item, Named):
        initials = [each[0].lower() for each in (name, *others)]
        return initials[0] == called.lower() and initials.count(initials[0]) == 1
    own = forms_in(name) - forms_in(" ".join(others))
    return any(not is_listed(word, "small_words") for word in own & forms_in(called))
