"""Compares two values of any kinds."""

from dataclasses import replace
from functools import partial

from lookaway.grading.comparing.algebra import compare_regions, compare_relations
from lookaway.grading.comparing.amounts import compare_amounts
from lookaway.grading.comparing.collections import compare_several
from lookaway.grading.comparing.conversions import converted, of_another_kind
from lookaway.grading.comparing.findings import SAME, Finding, Rules, best, differs, unsure, worst
from lookaway.grading.comparing.names import (
    asked_item,
    compare_by_name,
    compare_names,
    is_asked_for,
    named_parts,
)
from lookaway.grading.comparing.numbers import ROUNDED
from lookaway.grading.comparing.ratios import compare_ratios
from lookaway.grading.comparing.times import compare_dates, compare_times
from lookaway.grading.values.kinds import (
    Amount,
    Date,
    Matrix,
    Named,
    Quotient,
    Ratio,
    Region,
    Relation,
    Several,
    Time,
    Value,
    unnamed,
)


def compare(key: Value, given: Value, rules: Rules) -> Finding:
    each, question = partial(compare, rules=rules), rules.guide.question
    for _ in range(2):  # A column and i, j notation meet as points.
        key, given = converted(key, given, question), converted(given, key, question)
    match key, given:
        case Named(), Named():
            return worst([each(key.value, given.value), compare_names(key.name, given.name)])
        case Named(), Several() if (own := _called(key.name, given)) is not None:
            return each(key.value, own)
        case Named(), _:
            return each(_with_name_as_subject(key), given)
        case Several(), _:
            return _compare_with_several(key, given, rules)
        case _, Named():
            return _compare_with_named(key, given, rules)
        case _, Several() if (own := asked_item(given, question)) is not None:
            return each(key, own)
        case _, Several():
            return _several_for_one(key, given, rules)
        case Amount(), Amount():
            return compare_amounts(key, given, rules)
        case Ratio(), Ratio():
            return compare_ratios(key, given, rules)
        case Quotient(), Quotient():
            return SAME if key == given else differs("Its quotient or remainder is not the key's.")
        case Time(), Time():
            return compare_times(key, given)
        case Date(), Date():
            return compare_dates(key, given)
        case Relation(), Relation():
            return compare_relations(key, given)
        case Region(), Region():
            return compare_regions(key, given)
        case Matrix(), Matrix():
            if list(map(len, key.rows)) != list(map(len, given.rows)):
                return differs("Its shape differs from the key's.")
            return worst(map(each, sum(key.rows, ()), sum(given.rows, ())))
    return of_another_kind(key, given, question)


def _with_name_as_subject(named: Named) -> Value:
    value = named.value
    return (
        replace(value, subject=tuple(named.name.lower().split()))
        if isinstance(value, Amount)
        else value
    )


def _compare_with_named(key: Value, given: Named, rules: Rules) -> Finding:
    """The key has no name, so only the question can say whether this is the right one."""
    question = rules.guide.question
    finding = compare(key, _with_name_as_subject(given), rules)
    is_turned = (
        isinstance(given.value, Ratio) and " to " in given.name and given.name not in question
    )
    if finding.is_correct and question and (is_turned or not is_asked_for(given.name, question)):
        return unsure(f"It gives {given.name}, which the question may not ask for.")
    return finding


def _called(name: str, given: Several) -> Value | None:
    """The x of "x = 2, y = 3", if x alone is wanted."""
    values = {item.name.lower(): item.value for item in given.items if isinstance(item, Named)}
    return values.get(name.lower()) if len(values) == len(given.items) else None


def _compare_with_several(key: Several, given: Value, rules: Rules) -> Finding:
    each, inner = partial(compare, rules=rules), unnamed(given)
    first, *others = key.items
    if key.kind == "alternatives" and all(each(first, other).is_correct for other in others):
        return best(each(item, given) for item in key.items)  # "3/4 or 0.75".
    if not isinstance(inner, Several):
        if not isinstance(inner, type(unnamed(first))):
            return of_another_kind(key, inner, rules.guide.question)
        inner = Several((given,), "list")
    elif (
        isinstance(unnamed(first), Several)
        and not isinstance(unnamed(inner.items[0]), Several)
        and inner.kind == "point"
    ):
        inner = Several((given,), "list")
    if parts := named_parts(key):
        return compare_by_name(parts, inner, each)
    return compare_several(key, inner, rules, each)


def _several_for_one(key: Value, given: Several, rules: Rules) -> Finding:
    """As "1/2 or 0.5", which says one thing twice, and "3 or 5", which hedges."""
    findings = [compare(key, item, rules) for item in given.items]
    if given.kind == "point" or not isinstance(key, Amount | Ratio | Time | Quotient | Relation):
        return of_another_kind(key, given, rules.guide.question)
    if all(finding.is_correct or finding is ROUNDED for finding in findings):
        return best(findings)
    names = {item.name if isinstance(item, Named) else None for item in given.items}
    has_words = any(isinstance(i, Amount) and (i.labels or i.subject) for i in given.items[1:])
    is_hedged = given.kind == "alternatives" and len(names) == 1 and not has_words
    is_two_in_one = (given.kind == "list" and has_words) or any(
        isinstance(i, Amount) and i.labels for i in given.items
    )
    is_two_in_one |= isinstance(key, Amount) and not key.formula.is_number  # As its factors are.
    if is_hedged or (best(findings).verdict == "incorrect" and not is_two_in_one):
        return differs("It gives several values, and the key has one.")
    return unsure("It gives several values, and I could not tell which is the answer.")
