"""Real workers, with a vocabulary of real size, called as SGLang calls a grammar."""

import json
import re
from random import Random

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser

from lookaway.tutor import tagged
from radix_ext.patches.grammars import limits
from radix_ext.patches.grammars.accounts import COMPILES_AT_ONCE, Account
from radix_ext.patches.grammars.grammar import IsolatedGrammar
from radix_ext.patches.grammars.messages import Source
from radix_ext.patches.grammars.process import Spawner
from tests.support.checkpoints.words import word_like_tokens
from tests.support.service import wait_for

END = 256
NESTED_LISTS = r"""
root ::= "[" blank (item ("," blank item)*)? "]" blank
item ::= root | text | [0-9]{1,9} blank
text ::= "\"" ([^"\\] | "\\" ["\\n] | "\\u" [0-9a-f]{4})* "\"" blank
blank ::= [ \n]*
"""


@pytest.fixture(scope="module")
def vocabulary():
    words = [word.encode() for word in word_like_tokens()]
    return [*(bytes([byte]) for byte in range(256)), b"<end>", *words]


@pytest.fixture(scope="module")
def start(vocabulary):
    spawner = Spawner(lambda: (vocabulary, [END], {}))

    def start(kind, text, wait=True):
        text = text if isinstance(text, str) else json.dumps(text)
        grammar = IsolatedGrammar(Source(kind, text), spawner, frozenset([END]))
        grammar.start()
        wait_for(lambda: not wait or grammar.poll() or grammar.is_ready)
        return grammar

    return start


def allowed(grammar):
    mask = grammar.allocate_vocab_mask(150_257, 1, "cpu")
    grammar.fill_vocab_mask(mask, 0)
    return np.unpackbits(mask.view(torch.uint8).numpy(), bitorder="little").view(bool)


def matches(grammar, text):
    """Leaves the grammar at its start."""
    tokens, taken = [*text.encode(), END], 0
    while taken < len(tokens) and allowed(grammar)[tokens[taken]]:
        grammar.accept_token(tokens[taken])
        taken += 1
    grammar.rollback(taken)
    assert not grammar.failure
    return taken == len(tokens)


def string(**keywords):
    return {"type": "string", **keywords}


def fields(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)[:1]}


def tools(parser, choice="required", strict=True, **options):
    parameters = fields(a=string(maxLength=300), b={"type": "integer"}, c=string(enum=["x", "y"]))
    offered = [Tool(function={"name": n, "parameters": parameters, "strict": strict}) for n in "fg"]
    _, tag = FunctionCallParser(offered, parser).get_structure_constraint(choice, **options)
    return tag.model_dump_json(by_alias=True)


def json_call(arguments):
    return f'<tool_call>\n{{"name":"f", "arguments":{arguments}}}\n</tool_call>'


def xml_call(**arguments):
    parts = "\n".join(f"<parameter={k}>\n{value}\n</parameter>" for k, value in arguments.items())
    return f"<tool_call>\n<function=g>\n{parts}\n</function>\n</tool_call>"


# A grammar, what it must allow, and what it must not.
ORDINARY = [
    ("regex", r"^\d+/\w{1,3}$", ["3/a_"], ["3/", "٣/a", "3/é"]),
    ("regex", ".{2,300}", ["a\n好"], ["a"]),
    ("regex", tagged.grammar("hint", 1), ["Answer: 12\nHint 1: Add them."], ["Answer: 12"]),
    ("ebnf", 'root ::= word end\nword ::= [a-z]+\nend ::= "end"', ["theend"], ["end"]),
    ("ebnf", 'root ::= ("- " [^\\n]{1,200} "\\n"){1,5}', ["- a\n- b\n"], ["- \n"]),
    ("ebnf", 'root ::= "(" root ")" # Nested.\n | [0-9]+', ["((12))"], ["(1", "()"]),
    ("ebnf", NESTED_LISTS, ['["a long and wordy text", ["\\"", 12]]'], ['["a",]']),
    ("ebnf", 'root ::= [^.] root | "."', ["Letter by letter."], ["Open"]),
    ("json", {"type": "object"}, ['{"any": [1, {}]}'], ["[]", "{} "]),
    ("json", fields(a=string(maxLength=500), b={}), ['{"a": "\\n"}'], ["{}", '{"a":"","z":1}']),
    ("json", fields(a={}) | {"additionalProperties": True}, ['{"a":1,"z":1}'], ['{"z":1}']),
    ("json", {"allOf": [fields(a={}), fields(b={})]}, ['{"a":1,"b":2}'], ['{"a":1}']),
    ("json", string(pattern="[A-Z]{3}"), ['"ABC"'], ['"xABC"']),
    ("json", string(format="date"), ['"2024-02-29"'], ['"2024-13-01"']),
    ("json", {"oneOf": [{"type": "integer"}, {"type": "number"}]}, ["1.5"], ["true"]),
    ("json", {"type": "object", "propertyNames": {"pattern": "^a+$"}}, ['{"aa": 1}'], ['{"b": 1}']),
    ("json", {"type": "array", "maxItems": 10**6, "items": {"$ref": "#"}}, ["[[],[[]]]"], ["[1]"]),
    ("json", {"enum": [f"value {n}" for n in range(5000)]}, ['"value 4999"'], ['"value 5000"']),
    (
        "structural_tag",
        tools("qwen"),
        [json_call('{"a": "x"}') + "\n" + json_call('{"a": "", "b": 2}')],
        ["Hello", json_call('{"b": 2}')],
    ),
    (
        "structural_tag",
        tools("qwen", "auto"),
        ["Hello", "So: " + json_call('{"a": "x"}')],
        ["So: " + json_call("{}")],
    ),
    (
        "structural_tag",
        tools("qwen3_coder"),
        [xml_call(a="1 < 2", b=3, c="y"), xml_call(a="") + "\n" + xml_call(a="", c="x")],
        [xml_call(b=3), xml_call(a="", b="three"), xml_call(a="", c="z"), xml_call(a="a" * 310)],
    ),
    (
        "structural_tag",
        tools("qwen3_coder", strict=False, parallel_tool_calls=False),
        [xml_call(any="thing", b=3)],
        ["Hello", xml_call(a="") + xml_call(a="")],
    ),
]


@pytest.mark.parametrize(("kind", "text", "right", "wrong"), ORDINARY, ids=range(len(ORDINARY)))
def test_an_ordinary_grammar_allows_its_texts_and_no_others(start, kind, text, right, wrong):
    grammar = start(kind, text)
    assert [each for each in right + wrong if matches(grammar, each)] == right


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "array", "uniqueItems": True}, "uniqueItems"),
        ({"not": {"type": "string"}}, "not would be ignored"),
        ({"$ref": "other.json"}, "outside the schema"),
    ],
)
def test_a_schema_that_would_not_be_enforced_is_refused(start, schema, cause):
    assert cause in start("json", schema).failure.message


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("regex", r"(((\w{1,50}\s?){1,50}){1,50}){1,50}\."),
        ("json", string(pattern=r"^(((\w{1,50} ?){1,50}){1,50}){1,50}\.$")),
        # Its first tokens cost nothing.
        ("ebnf", f'root ::= "{"0" * 40}" x\nx ::= x x | x x x | [a-h]'),
    ],
)
def test_a_costly_grammar_fails(start, vocabulary, kind, text):
    grammar, random = start(kind, text), Random(0)
    for _ in range(600):
        choices = allowed(grammar)[: len(vocabulary)].nonzero()[0]
        if grammar.failure:
            break
        grammar.accept_token(int(random.choice(choices[choices != END])))
    assert grammar.failure.message == limits.TOO_COSTLY
    assert not grammar.is_running


@settings(max_examples=15)
@given(st.lists(st.sampled_from("ab<"), max_size=20))
@pytest.mark.parametrize(
    ("kind", "text"), [("regex", "(ab)*"), ("ebnf", 'root ::= "" | "ab" root')]
)
def test_a_rollback_leaves_no_trace(start, kind, text, moves):
    grammar, written = start(kind, text), ""
    for move in moves:
        if move == "<":
            grammar.rollback(min(len(written), 3))
            written = written[:-3]
        elif allowed(grammar)[ord(move)]:
            grammar.accept_token(ord(move))
            written += move
    assert re.fullmatch("(ab)*a?", written)
    is_whole = len(written) % 2 == 0
    assert list(allowed(grammar)[[ord("a"), ord("b"), END]]) == [is_whole, not is_whole, is_whole]


def test_a_tenants_grammars_wait_for_its_own(start):
    compiling = [start("regex", "a", wait=False) for _ in range(COMPILES_AT_ONCE)]
    account = Account(list(compiling))
    assert not account.has_room(0, is_alone=True)
    wait_for(lambda: all(each.poll() or each.is_ready for each in compiling))
    assert account.has_room(0, is_alone=True)

    grammar = compiling[0]
    grammar.token_seconds = 1000
    assert (account.has_room(0, is_alone=True), account.has_room(0, is_alone=False)) == (
        True,
        False,
    )
    grammar.memory = 1 << 30
    assert not account.has_room(0, is_alone=True)

    grammar.debt = 1
    for each in compiling:
        each.close()
    account.settle(0)
    assert [account.has_room(now, is_alone=False) for now in (3, 5)] == [False, True]
