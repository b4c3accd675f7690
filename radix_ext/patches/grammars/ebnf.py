"""Writes EBNF in llguidance's Lark, where that keeps its meaning.

Lark is fast because it reads all that is not recursive as terminals. But a terminal is greedy, and
never gives a character back: of `[a-z]+` and then `"end"`, the second would never be reached. So a
grammar is taken only if nothing that can prolong a terminal can also follow it.
"""

from collections import defaultdict
from itertools import groupby

from llguidance import gbnf_to_lark as gbnf

from radix_ext.patches.grammars.characters import Characters, characters_of, text_of

_MANY_LETTERS = 20


def ebnf_rules(text: str) -> str:
    for joins_neighbours in (True, False):
        grammar = _Grammar(text, joins_neighbours)
        if grammar.is_safe_to_read_greedily() and not grammar.reads_letter_by_letter():
            return "\n".join(
                f"{rule.name}: {rule.alternatives.top_str()}" for rule in grammar.rules
            )
    raise NotImplementedError("terminals that run into each other, or are single letters")


class _Grammar:
    def __init__(self, text: str, joins_neighbours: bool):
        rules = gbnf.GrammarParser().parse(text)
        gbnf.resolve(rules)
        self.rules = list(rules.values())
        self._joins_neighbours = joins_neighbours
        self._terminals: dict[str, gbnf.RuleNode] = {}
        self._recursive = [rule for rule in self.rules if not rule.rule_is_terminal]
        for rule in self._recursive:
            rule.alternatives = self._with_terminals(rule.alternatives)
        self.rules += self._terminals.values()
        self._characters: dict[str, Characters] = {}
        self._following: dict[str, int] = defaultdict(int)

    def _with_terminals(self, node: gbnf.ASTNode) -> gbnf.ASTNode:
        if node.is_terminal():
            name = f"WHOLE__{len(self._terminals)}"
            rule = self._terminals.setdefault(str(node), gbnf.RuleNode(name, node, "", True))
            return gbnf.RuleRefNode(rule.name, rule)
        if isinstance(node, gbnf.RepetitionNode):
            node.node = self._with_terminals(node.node)
            return node
        children = node.children()
        if self._joins_neighbours and isinstance(node, gbnf.SequenceNode):
            runs = [(key, list(run)) for key, run in groupby(children, lambda n: n.is_terminal())]
            children[:] = [
                each
                for are_terminals, run in runs
                for each in ([gbnf.SequenceNode(run).simplify()] if are_terminals else run)
            ]
        children[:] = map(self._with_terminals, children)
        return node

    def is_safe_to_read_greedily(self) -> bool:
        known = None
        while known != (known := (dict(self._characters), dict(self._following))):
            for rule in reversed(self.rules):
                self._characters[rule.name] = characters_of(rule.alternatives, self._characters)
            for rule in self._recursive:
                self._note_following(rule.alternatives, self._following[rule.name])
        terminals = self._terminals.values()
        return not any(self._prolonging(each) & self._following[each.name] for each in terminals)

    def reads_letter_by_letter(self) -> bool:
        """Then every token of the vocabulary goes through the parser, and xgrammar is faster."""
        return any(
            (self._characters[name].first & self._following[name]).bit_count() >= _MANY_LETTERS
            for name in (terminal.name for terminal in self._terminals.values())
        )

    def _note_following(self, node: gbnf.ASTNode, following: int) -> None:
        if isinstance(node, gbnf.RuleRefNode):
            self._following[str(node)] |= following
        elif isinstance(node, gbnf.RepetitionNode) and node.max_times != 1:
            following |= characters_of(node, self._characters).first
        for child in reversed(node.children()):
            self._note_following(child, following)
            if isinstance(node, gbnf.SequenceNode):
                its = characters_of(child, self._characters)
                following = its.first | following * its.may_be_empty

    def _prolonging(self, terminal: gbnf.RuleNode) -> int:
        """Within itself, or within another terminal that begins as it does."""
        own = self._characters[terminal.name]
        prolonging = own.prolonging
        for other in self._terminals.values():
            theirs = self._characters[other.name]
            if other is not terminal and own.first & theirs.first and _may_begin(terminal, other):
                prolonging |= theirs.anywhere
        return prolonging


def _may_begin(short: gbnf.RuleNode, long: gbnf.RuleNode) -> bool:
    match short.alternatives, long.alternatives:
        case gbnf.LiteralNode() as start, gbnf.LiteralNode() as whole:
            return text_of(whole).startswith(text_of(start))
    return True
