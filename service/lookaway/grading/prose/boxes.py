"""Reads a clause in which the answer may stand in a box."""

import re

from lookaway.grading.prose.sentences import Statement, read_sentence
from lookaway.grading.text.notation import unboxed
from lookaway.grading.text.vocabulary import WORD, find, has_doubt
from lookaway.grading.values.kinds import Guide, Relation, Several


def read_clause(text: str, guide: Guide) -> Statement | None:
    """A box is read with the words around it if possible, since its unit may be outside."""
    whole = read_sentence(unboxed(text), guide)
    if not (boxes := list(re.finditer("⟦([^⟦⟧]*)⟧", text))):
        return whole
    contents = list(dict.fromkeys(box[1].strip() for box in boxes))
    if whole and all(content.rstrip(".") in whole.text for content in contents):
        is_more_than_the_box = len(boxes) == 1 and isinstance(whole.value, Several | Relation)
        if not is_more_than_the_box:
            return whole
    before, after = text[: boxes[0].start()], text[boxes[-1].end() :]
    if _change_the_box(before, after):
        return None
    for count in (2, 1, 0):
        if found := read_sentence(" ".join([", ".join(contents), *after.split()[:count]]), guide):
            return found
    return None


def _change_the_box(before: str, after: str) -> bool:
    """As a sign, a factor, "not" or "million" do."""
    if re.search(r"[-√^/*(]$|[\d)] ?[-+*/] $", before[-9:]) or re.match(r" ?[-+*/^√π\d(]", after):
        return True
    preceding, following = " ".join(WORD.findall(before)[-2:]), " ".join(WORD.findall(after)[:2])
    return has_doubt(f"{preceding} {following}") or bool(find("modifiers", following))
