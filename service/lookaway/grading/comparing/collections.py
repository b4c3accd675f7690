"""Compares lists, sets and points, given a way to compare their items."""

from collections.abc import Callable, Sequence

from lookaway.grading.comparing.findings import Finding, Rules, best, differs, unsure, worst
from lookaway.grading.values.kinds import Amount, Named, Several, Value, leaves, unnamed
from lookaway.grading.values.questions import wants

Compare = Callable[[Value, Value], Finding]


def compare_several(key: Several, given: Several, rules: Rules, compare: Compare) -> Finding:
    wanted = list(key.items)
    found = _in_axis_order(given) if key.kind == "point" else list(given.items)
    has_structure = any(isinstance(item, Named | Several) for item in found)
    may_repeat = key.kind in ("set", "alternatives") or (has_structure and key.kind != "point")
    if may_repeat and len(found) > len(wanted):
        found = _distinct(found, compare)
    if len(wanted) != len(found):
        if has_structure and len(list(leaves(key))) == len(list(leaves(given))):
            return unsure("It groups its values differently from the key.")
        return other_count(len(wanted), len(found))
    in_order = worst(map(compare, wanted, found))
    if in_order.is_correct:
        if {key.kind, given.kind} in ({"point", "set"}, {"point", "alternatives"}):
            return unsure("One of it and the key is a point, and the other is not.")
        return in_order
    any_order, is_ordered = in_any_order(wanted, found, compare), _is_ordered(key, given, rules)
    if is_ordered:
        is_swapped = any_order.is_correct and in_order.verdict == "incorrect"
        return differs("Its values are in the wrong order.") if is_swapped else in_order
    if any_order.is_correct and is_ordered is None:
        return unsure("It has the key's values in another order. Give `ordered` to decide that.")
    return any_order


def other_count(wanted: int, found: int) -> Finding:
    return differs(f"The key has {wanted} values, and it has {found}.")


def _is_ordered(key: Several, given: Several, rules: Rules) -> bool | None:
    """None if nothing tells."""
    if key.kind == "point":
        return True
    if rules.ordered is not None or key.kind != "list":
        return bool(rules.ordered)
    items = key.items + given.items
    names = {item.name[0].lower() for item in items if isinstance(item, Named)}
    if len(names) > 1 or any(isinstance(item, Amount) and item.subject for item in given.items[1:]):
        return None  # The answer tells its values apart, and the key does not say which is which.
    is_solutions = names or given.kind in ("set", "alternatives")
    is_labelled = all(isinstance(item, Amount) and item.labels for item in items)
    is_points = isinstance(unnamed(key.items[0]), Several)
    is_a_set = is_solutions or is_labelled or is_points or wants("a set", rules.guide.question)
    return False if is_a_set else None


def in_any_order(wanted: Sequence[Value], found: Sequence[Value], compare: Compare) -> Finding:
    left, findings = list(found), []
    for item in wanted:
        options = []
        for index, candidate in enumerate(left):
            options.append(compare(item, candidate))
            if options[-1].is_correct:
                del left[index]
                break
        findings.append(best(options))
    return worst(findings)


def _distinct(items: list[Value], compare: Compare) -> list[Value]:
    kept: list[Value] = []
    for item in items:
        if not any(compare(other, item).is_correct for other in kept):
            kept.append(item)
    return kept


def _in_axis_order(given: Several) -> list[Value]:
    """y = 2, x = 1 is the point (1, 2)."""
    named = {item.name.lower(): item.value for item in given.items if isinstance(item, Named)}
    if len(named) == len(given.items) and set(named) <= set("xyz"):
        return [named[name] for name in sorted(named)]
    return list(given.items)
