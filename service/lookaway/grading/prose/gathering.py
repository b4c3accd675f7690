"""Gathers a list whose items each have a line, perhaps with working between."""

from lookaway.grading import Undecided
from lookaway.grading.prose.clauses import Clause
from lookaway.grading.prose.endings import Ending
from lookaway.grading.prose.rivals import is_finished
from lookaway.grading.prose.sentences import Statement
from lookaway.grading.values.kinds import Named, Several, unnamed


def gathered(
    final: Statement, before: list[tuple[Clause, Statement | None]], ending: Ending, key: Several
) -> Statement:
    if not _is_an_item(final, key):
        return final
    if ending.is_corrected and not before:
        raise Undecided("I could not tell how much of the answer the correction replaces.")
    names = {item.name.lower() for item in key.items if isinstance(item, Named)}
    one_value_a_name = len(names) > 1 or key.kind == "point"
    items = [final]
    for _, statement in reversed(before):
        is_usable = statement and is_finished(statement.value) and _is_an_item(statement, key)
        if not final.name and not is_usable:  # Without names, only the last lines count.
            break
        if not (statement and is_usable) or (final.name and not statement.name):
            continue
        if final.name and not one_value_a_name and str(statement.name)[0] != final.name[0]:
            continue
        if not final.name and "=" in statement.text and len(items) == len(key.items):
            break
        is_superseded = statement.name and statement.name in (item.name for item in items)
        if not (one_value_a_name and is_superseded):
            items.insert(0, statement)
    if len(items) == 1:
        return final
    shown = ", ".join(item.subject + item.text for item in items)
    return Statement(shown, Several(tuple(item.value for item in items), "list"))


def _is_an_item(statement: Statement, key: Several) -> bool:
    value = unnamed(statement.value)
    wants_points = isinstance(unnamed(key.items[0]), Several)
    return not isinstance(value, Several) or (wants_points and value.kind == "point")
