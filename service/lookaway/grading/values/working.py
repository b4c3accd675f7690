"""Tells a finished value from a calculation that is still to be done."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

import sympy
from lark import Tree

from lookaway.grading.values.formulas import Node, evaluate

_PRODUCTS = ("multiply", "beside")


def bare(node: Node) -> Node:
    """Without brackets and a sign."""
    return bare(node.children[0]) if node.data in ("brackets", "negate") else node


def terms(node: Node) -> Iterator[Node]:
    yield from _operands(node, ("add", "subtract"))


def factors(node: Node) -> Iterator[Node]:
    yield from _operands(node, _PRODUCTS)


def _operands(node: Node, operations: tuple[str, ...]) -> Iterator[Node]:
    if (node := bare(node)).data in operations:
        for child in node.children:
            yield from _operands(child, operations)
    else:
        yield node


def outline(node: Node) -> object:
    """The same for two trees that differ only in order, in brackets or in how signs are set."""
    node = bare(node)
    if node.data in ("add", "subtract"):
        return "sum", frozenset(Counter(map(outline, terms(node))).items())
    if node.data in _PRODUCTS:
        return "product", frozenset(Counter(map(outline, factors(node))).items())
    if node.data == "number":
        return str(evaluate(node))
    return node.data, *(outline(c) if isinstance(c, Tree) else c for c in node.children)


def digits(node: Node) -> str:
    """Of a number, as it was written."""
    return str(node.children[0])


def is_whole_number(node: Node) -> bool:
    return (node := bare(node)).data == "number" and digits(node).isdigit()


def mantissa(node: Node) -> Node | None:
    """The 3.2 of 3.2 × 10^4."""
    match list(factors(node)):
        case [number, power] if number.data == "number" and power.data == "power":
            base, exponent = power.children
            return number if evaluate(base) == 10 and is_whole_number(exponent) else None
    return None


def is_unfinished(tree: Node) -> Literal["surely", "perhaps"] | None:
    """Surely for 9 × 6 and 2x + 3x. Perhaps for 2^5 and 12/4, which some would accept."""
    if mantissa(tree):
        return None
    nodes = list(tree.iter_subtrees())
    if any(map(_combines_like_things, nodes)):
        return "surely"
    return "perhaps" if any(map(_has_a_plain_result, nodes)) else None


def _combines_like_things(node: Node) -> bool:
    if node.data in ("add", "subtract"):
        kinds = [evaluate(term).as_coeff_Mul()[1] for term in terms(node)]
    elif node.data in _PRODUCTS:
        values = [evaluate(factor) for factor in factors(node)]
        bases = [sympy.S.One if value.is_Rational else value.as_base_exp()[0] for value in values]
        kinds = [base for base in bases if base == 1 or base.is_Symbol]
    elif node.data in ("divide", "fraction"):
        top, bottom = map(evaluate, node.children)
        if top.is_Rational and bottom.is_Rational:
            return node.data == "divide" or any(bare(c).data == "fraction" for c in node.children)
        kinds = [base for side in (top, bottom) if (base := side.as_base_exp()[0]).is_Symbol]
    else:
        return False
    return len(set(kinds)) < len(kinds)


def _has_a_plain_result(node: Node) -> bool:
    if node.data == "fraction":
        sides = list(map(evaluate, node.children))
        is_numbers = all(side.is_Rational for side in sides)
        return is_numbers and (evaluate(node).is_Integer or not all(s.is_Integer for s in sides))
    if node.data == "power" and bare(node.children[0]).data == "power":
        return True
    if node.data == "call" and node.children[0] in ("sin", "cos", "tan"):
        return evaluate(node).is_number and not evaluate(node).has(sympy.sin, sympy.cos, sympy.tan)
    if node.data in _PRODUCTS and evaluate(node).is_number:  # (1 + i)(2 - i).
        return sum(len(list(terms(factor))) > 1 for factor in factors(node)) > 1
    return node.data in ("power", "call", "factorial", "binomial") and evaluate(node).is_Rational
