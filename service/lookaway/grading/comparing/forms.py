"""The ways of writing a value that a teacher can ask for. Each is a test of the written form."""

import re
from collections.abc import Callable
from math import gcd

import sympy

from lookaway.grading import Form
from lookaway.grading.values.formulas import Node, evaluate
from lookaway.grading.values.kinds import Amount, Ratio, Value, amounts_in, formulas_in, leaves
from lookaway.grading.values.units import Unit, is_named, is_short_for
from lookaway.grading.values.working import bare, digits, factors, is_whole_number, mantissa, terms

Test = Callable[[Value], bool]


def _of_amounts(test: Callable[[Node], bool], *, allows_percent: bool = True) -> Test:
    def holds(value: Value) -> bool:
        has_percent = any(is_named(amount.unit, "percent") for amount in amounts_in(value))
        is_so = all(test(bare(formula.tree)) for formula in formulas_in(value))
        return is_so and (allows_percent or not has_percent)

    return holds


def _fraction_of(node: Node) -> tuple[int, int] | None:
    if node.data == "mixed":
        top, bottom = digits(node).split()[1].split("/")
        return int(top), int(bottom)
    if node.data == "fraction" and all(map(is_whole_number, node.children)):
        return abs(int(evaluate(node.children[0]))), abs(int(evaluate(node.children[1])))
    return None


def _is_fraction(node: Node) -> bool:
    return node.data == "mixed" or (node.data == "fraction" and not _has_decimals(node))


def _has_decimals(node: Node) -> bool:
    numbers = [each for each in node.iter_subtrees() if each.data in ("number", "recurring")]
    return any("." in digits(each) for each in numbers)


def _is_mixed(node: Node) -> bool:
    pair = _fraction_of(node)
    return bool(pair and pair[0] < pair[1]) or is_whole_number(node)


def _is_reduced(node: Node) -> bool:
    """No fraction in it can be cancelled, and no root holds a square."""
    for each in node.iter_subtrees():
        if pair := _fraction_of(each):
            if gcd(*pair) > 1 or pair[1] == 1 or (each.data == "mixed" and not _is_mixed(each)):
                return False
        elif each.data == "fraction":
            top, bottom = map(evaluate, each.children)
            if top.is_polynomial() and bottom.is_polynomial() and sympy.gcd(top, bottom) != 1:
                return False
        elif each.data == "call" and each.children[0] == "√":
            holds_a_square = evaluate(each).as_coeff_Mul()[0] != 1
            if evaluate(each.children[-1]).is_Integer and holds_a_square:
                return False
    return True


def is_simplified(value: Value) -> bool:
    for ratio in leaves(value):
        if isinstance(ratio, Ratio):
            trees = [term.formula.tree for term in ratio.terms]
            if not all(map(is_whole_number, trees)) or gcd(*map(evaluate, trees)) > 1:
                return False
    return _of_amounts(_is_reduced)(value)


def _is_in_lowest_terms(value: Value) -> bool:
    is_no_decimal = _of_amounts(lambda node: not _has_decimals(node), allows_percent=False)
    return is_simplified(value) and is_no_decimal(value)


def _is_standard(node: Node) -> bool:
    if node.data == "number" and (found := re.fullmatch(r"(.+)[eE].+", digits(node))):
        return 1 <= float(found[1]) < 10
    number = mantissa(node)
    return number is not None and bool(1 <= evaluate(number) < 10)


def _is_factorised(node: Node) -> bool:
    """Fully: a number into primes, and a polynomial into factors that have no others."""
    bases = [bare(each.children[0]) if each.data == "power" else each for each in factors(node)]
    if evaluate(node).is_Integer:
        return all(is_whole_number(base) and sympy.isprime(evaluate(base)) for base in bases)
    for base in bases:
        if len(list(terms(base))) > 1:
            if evaluate(base).as_numer_denom()[1].free_symbols:
                return False
            content, found = sympy.factor_list(evaluate(base))
            if abs(content) != 1 or sum(power for _, power in found) > 1:
                return False
    return True


def _is_expanded(node: Node) -> bool:
    return all(
        len(list(terms(each.children[0] if each.data == "power" else each))) == 1
        for term in terms(node)
        for each in factors(term)
    )


def in_unit(unit: Unit) -> Test:
    return lambda value: all(
        (leaf.unit in (None, unit) or is_short_for(leaf.unit, unit)) and not leaf.has_several_units
        for leaf in leaves(value)
        if isinstance(leaf, Amount)
    )


TESTS: dict[str, tuple[str, Test]] = {
    Form.LOWEST_TERMS: ("in its lowest terms", _is_in_lowest_terms),
    Form.FRACTION: ("a fraction", _of_amounts(_is_fraction, allows_percent=False)),
    Form.IMPROPER_FRACTION: ("an improper fraction", _of_amounts(lambda n: n.data == "fraction")),
    Form.MIXED_NUMBER: ("a mixed number", _of_amounts(_is_mixed, allows_percent=False)),
    Form.DECIMAL: (
        "a decimal",
        _of_amounts(
            lambda node: node.data in ("number", "recurring") and "e" not in digits(node).lower(),
            allows_percent=False,
        ),
    ),
    Form.PERCENT: (
        "a percentage",
        _of_amounts(lambda node: node.data in ("number", "mixed", "recurring")),
    ),
    Form.STANDARD_FORM: ("in standard form", _of_amounts(_is_standard)),
    Form.FACTORISED: ("fully factorised", _of_amounts(_is_factorised)),
    Form.EXPANDED: ("expanded", _of_amounts(_is_expanded)),
}
"""What each form is called in a sentence, and its test."""
