"""Writes SGLang's kinds of grammar in llguidance's Lark. Raises if one has no exact equal there."""

import json

from radix_ext.patches.grammars.ebnf import ebnf_rules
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
            return _OPTIONS + ebnf_rules(text)
