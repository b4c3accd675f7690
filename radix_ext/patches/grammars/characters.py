"""Which characters can begin, fill and prolong the texts of a part of an EBNF grammar."""

import ast
import functools
import re
from collections.abc import Mapping
from typing import NamedTuple

from llguidance import gbnf_to_lark as gbnf

_BEYOND_ASCII = 128
_MAY_PASS_ASCII = re.compile(r"^\[\^|^\.$|\\u|\\x[89a-fA-F]|[^\x00-\x7f]")


class Characters(NamedTuple):
    """Sets as bits: one for each ASCII character, and one for all others. None is too small."""

    may_be_empty: bool = False
    first: int = 0
    anywhere: int = 0
    prolonging: int = 0
    """Those that can follow a whole text within a longer one."""

    def then(self, other: "Characters") -> "Characters":
        anywhere = self.anywhere | other.anywhere
        prolonging = other.prolonging | (self.prolonging | other.first) * other.may_be_empty
        is_ambiguous = (self.prolonging | self.first * self.may_be_empty) & other.first
        return Characters(
            self.may_be_empty and other.may_be_empty,
            self.first | other.first * self.may_be_empty,
            anywhere,
            anywhere if is_ambiguous else prolonging,
        )

    def or_else(self, other: "Characters") -> "Characters":
        anywhere = self.anywhere | other.anywhere
        return Characters(
            self.may_be_empty or other.may_be_empty,
            self.first | other.first,
            anywhere,
            anywhere if self.first & other.first else self.prolonging | other.prolonging,
        )


EMPTY = Characters(may_be_empty=True)


def characters_of(node: gbnf.ASTNode, rules: Mapping[str, Characters]) -> Characters:
    parts = [characters_of(child, rules) for child in node.children()]
    match node:
        case gbnf.LiteralNode():
            bits = [1 << min(ord(each), _BEYOND_ASCII) for each in text_of(node)]
            return functools.reduce(Characters.then, (Characters(False, b, b) for b in bits), EMPTY)
        case gbnf.RegexNode():
            return _of_class(node.rx)
        case gbnf.RuleRefNode():
            return rules.get(str(node), Characters())
        case gbnf.AlternativeNode():
            return functools.reduce(Characters.or_else, parts)
        case gbnf.RepetitionNode():
            once = parts[0]
            more = once if node.min_times == node.max_times else once.or_else(EMPTY)
            many = once if node.max_times == 1 else once.then(more)
            return many.or_else(EMPTY) if node.min_times == 0 else many
        case _:
            return functools.reduce(Characters.then, parts, EMPTY)


def text_of(literal: gbnf.LiteralNode) -> str:
    return ast.literal_eval(str(literal))


@functools.cache
def _of_class(pattern: str) -> Characters:
    bits = sum(1 << code for code in range(_BEYOND_ASCII) if re.match(pattern, chr(code), re.S))
    bits |= bool(_MAY_PASS_ASCII.search(pattern)) << _BEYOND_ASCII
    return Characters(False, bits, bits)
