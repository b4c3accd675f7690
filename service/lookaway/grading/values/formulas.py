"""Reads arithmetic and algebra into a tree, and works out its exact value."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

import sympy
from lark import Lark, LarkError, Tree

from lookaway.grading import Undecided

Node = Tree[Any]
_PARSER = Lark.open("formula.lark", rel_to=__file__, start="sum", parser="lalr")
_NAMES = {"cbrt": "√_3 ", "cosec": "csc", "theta": "θ", "alpha": "α", "beta": "β"}
_NAMES |= {"pi": "π"}
FUNCTION = r"(?:arc)?(?:sin|cos|tan)h?|sec|csc|cot|log|ln|exp|abs|binom"
_CONSTANTS = {"π": sympy.pi, "∞": sympy.oo, "e": sympy.E, "i": sympy.I}
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "beside": operator.mul,
    "fraction": operator.truediv,
    "divide": operator.truediv,
    "negate": operator.neg,
    "power": operator.pow,
    "brackets": operator.pos,
    "factorial": sympy.factorial,
    "binomial": sympy.binomial,
    "degrees": lambda angle: angle * sympy.pi / 180,
}


@dataclass(frozen=True)
class Formula:
    text: str
    tree: Node

    @cached_property
    def value(self) -> Any:
        return evaluate(self.tree)

    @cached_property
    def letters(self) -> frozenset[str]:
        """The variables, and e and i, which may be variables too."""
        found = {str(node.children[0]) for node in self.tree.find_data("letter")}
        return frozenset(found - {"π", "∞"})

    @property
    def is_number(self) -> bool:
        return not self.value.free_symbols


def read_formula(text: str, variables: frozenset[str] | None) -> Formula | None:
    """`variables` are the key's, or None for the key itself. They tell `ab` from a word."""
    source = re.sub(
        f"(?i){'|'.join(_NAMES)}|{FUNCTION}",
        lambda m: _NAMES.get(m[0].lower(), m[0].lower()),
        text,
    )
    if not (variables and "x" in variables):
        spaces = "(?<=[\\d)]) [xX] (?=[\\d(.-])|(?<=\\d) ?[xX] ?(?=\\d)"
        source = re.sub(spaces, "*", source)
    if _has_words(source, variables) or re.search(r"\d(?:th|rd)s\b", source):
        return None
    # X is x, unless the key has both.
    letters = variables if variables is not None else set(re.sub(FUNCTION, "", source))
    source = re.sub(
        "[A-Z]", lambda m: m[0] if {m[0], m[0].lower()} <= letters else m[0].lower(), source
    )
    tree = _parse(source)
    return Formula(text, tree) if tree else None


def _has_words(source: str, variables: frozenset[str] | None) -> bool:
    for run in re.findall("[a-zA-Z]{2,}", re.sub(rf"{FUNCTION}|_\w+", " ", source)):
        strangers = [
            letter for letter in run if not {letter, letter.lower()} & (variables or set())
        ]
        if len(run) > 4 if variables is None else len(strangers) > (len(run) < 4):
            return True
    return False


@lru_cache(4096)
def _parse(source: str) -> Node | None:
    source = re.sub(r"\|([^|]+)\|", r"(abs(\1))", source).translate(str.maketrans("[]{}", "()()"))
    source = re.sub(r"(√(?:_\d+ )?) ?(\d+(?:\.\d+)?|[a-zπ])", r"\1(\2)", source)
    source = re.sub(
        rf"((?:{FUNCTION})(?![h(])(?:_\w+ |\^\d ?)?) ?((?:\d+(?:\.\d+)?[a-zα-ω]?|[a-zα-ω])°?)",
        r"\1(\2)",
        source,
    )
    try:
        tree = _PARSER.parse(source)
    except LarkError:
        return None
    # "2 3" and "x2" are no products.
    for product in tree.find_data("beside"):
        left, right = cast(list[Any], product.children)
        first = right.children[0] if right.data == "power" else right
        if first.data in ("number", "mixed", "recurring") and left.data != "brackets":
            return None
    return tree


def evaluate(node: Node) -> Any:
    parts: list[Any] = node.children
    match node.data:
        case "number":
            return sympy.Rational(str(parts[0]))
        case "mixed":
            return sum(map(sympy.Rational, parts[0].split()))
        case "recurring":
            return sympy.sympify(parts[0].replace("(", "[").replace(")", "]"), rational=True)
        case "letter":
            return _CONSTANTS.get(parts[0], sympy.Symbol(str(parts[0])))
        case "call":
            return _call(parts[0], *(part and evaluate(part) for part in parts[1:]))
    return _OPERATIONS[node.data](*map(evaluate, parts))


def _call(name: str, index: Any, exponent: Any, argument: Any) -> Any:
    if name == "√":
        degree = index or 2
        is_real = argument.is_negative and degree % 2
        result = sympy.real_root(argument, degree) if is_real else sympy.root(argument, degree)
    elif name == "log":
        result = sympy.log(argument, index or 10)
    elif index:
        raise Undecided(f"I do not know what the index of {name} means.")
    elif exponent == -1 and name in ("sin", "cos", "tan"):
        return getattr(sympy, f"a{name}")(argument)
    else:
        result = getattr(sympy, name.replace("arc", "a").replace("abs", "Abs"))(argument)
    return result if exponent is None else result**exponent
