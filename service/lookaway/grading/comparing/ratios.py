"""Compares ratios: 4:6 is 2:3."""

from lookaway.grading.comparing.algebra import compare_expressions
from lookaway.grading.comparing.findings import SAME, Finding, Rules, differs, unsure, worst
from lookaway.grading.comparing.labels import compare_labels
from lookaway.grading.values.kinds import Ratio
from lookaway.grading.values.units import convert


def compare_ratios(key: Ratio, given: Ratio, rules: Rules) -> Finding:
    if len(key.terms) != len(given.terms):
        return differs(f"It has {len(given.terms)} terms, and the key has {len(key.terms)}.")
    wanted, found = (
        [
            convert(term.formula.value, term.unit or ratio.terms[0].unit, ratio.terms[0].unit)
            for term in ratio.terms
        ]
        for ratio in (key, given)
    )
    if None in wanted + found:
        return unsure("I could not bring its terms to one unit.")
    pivot = next((index for index, term in enumerate(wanted) if term != 0), 0)
    is_same = found[pivot] != 0 and all(
        compare_expressions(ours * found[pivot], theirs * wanted[pivot]).is_correct
        for ours, theirs in zip(wanted, found, strict=True)
    )
    # "3 girls to 4 boys" does not answer for the ratio of boys to girls.
    places = [rules.guide.question.lower().rfind(t.labels[0]) for t in given.terms if t.labels]
    if -1 not in places and places != sorted(places):
        return unsure("It names its terms in another order than the question.")
    words = [compare_labels(a, b, rules.guide) for a, b in zip(key.terms, given.terms, strict=True)]
    return worst([SAME if is_same else differs("It is not the key's ratio."), *words])
