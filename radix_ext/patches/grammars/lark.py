"""Writes SGLang's kinds of grammar in llguidance's Lark. Raises if one has no exact equal there."""

import json
import re

from llguidance.gbnf_to_lark import gbnf_to_lark

from radix_ext.patches.grammars.schemas import json_rule
from radix_ext.patches.grammars.tool_tags import regex_terminal, tag_rules

# Otherwise a fixed text could be written only in the tokens that the tokenizer would give it.
_OPTIONS = '%llguidance {"no_forcing": true}\n'


def to_lark(kind: str, text: str) -> str:
    match kind:
        case "json":
            return f"{_OPTIONS}start: {json_rule(json.loads(text))}"
        case "regex":
            return f"{_OPTIONS}start: {regex_terminal(text)}"
        case "structural_tag":
            return _OPTIONS + tag_rules(json.loads(text))
        case _:
            return _OPTIONS + _as_one_terminal(gbnf_to_lark(text))


def _as_one_terminal(rules: str) -> str:
    """Lark's terminals are greedy, so with several of them `[a-z]+ "end"` could never end.

    A terminal cannot be recursive, so llguidance will refuse a grammar that is.
    """
    rules = rules.removeprefix("%llguidance {}")
    return re.sub(r"(?m)^start:", "start: WHOLE_ANSWER\nWHOLE_ANSWER:", rules)
