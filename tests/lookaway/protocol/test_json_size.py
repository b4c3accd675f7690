"""JSON is measured by its values, whatever its strings hold and wherever it is cut."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookaway.core.errors import LookawayError
from lookaway.protocol import json_size
from lookaway.protocol.chat import ChatRequest
from lookaway.protocol.parsing import parse


@given(st.text('\\",[{a', max_size=60), st.integers(1, 9))
def test_only_what_is_outside_strings_counts(text, piece_bytes):
    def body(values):
        return json.dumps([text, "," * 50, *[0] * values]).encode()

    with patch.multiple(json_size, MAX_VALUES=20, _PIECE_BYTES=piece_bytes):
        json_size.require_few_values(body(10))
        with pytest.raises(LookawayError):
            json_size.require_few_values(body(20))


@pytest.mark.parametrize(
    ("value", "count"),
    [(b"0", 10**6), (b"[]", 10**6), (b"9" * 4000, 2000), (b'"' + b"\\n" * 10**7 + b'"', 1)],
    ids=["numbers", "lists", "digits", "escapes"],
)
def test_a_body_that_would_take_long_is_not_parsed(value, count):
    with pytest.raises(LookawayError, match="over 100,000 JSON values"):
        parse(ChatRequest, b'{"metadata": [%b]}' % b",".join([value] * count))


def test_the_longest_chat_is_parsed():
    message = {"role": "user", "content": [{"type": "text", "text": "1, 2, 3, " * 100}] * 8}
    body = json.dumps({"messages": [message] * 2048}, indent=2).encode()
    assert len(parse(ChatRequest, body).messages) == 2048


def test_thousands_of_faults_are_counted_and_not_listed():
    with pytest.raises(LookawayError, match="has 10,001 faults"):
        parse(ChatRequest, json.dumps(dict.fromkeys(range(10_000))).encode())
