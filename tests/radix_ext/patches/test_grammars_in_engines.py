"""Grammars with a real tokenizer, and on two ranks, which must fail a request alike."""

import re

from tests.support.setups import SMOLVLM_SETUPS, TWO_RANKS, on


def generate(engine, **sampling):
    body = {"text": "Hello", "sampling_params": {"max_new_tokens": 16, **sampling}}
    return engine.replica.client.post("/generate", json=body, timeout=60)


@on(*SMOLVLM_SETUPS, TWO_RANKS)
def test_a_failing_grammar_fails_alone(engine):
    for sampling, cause in (
        ({"regex": "ab", "min_new_tokens": 5}, "min_tokens"),
        ({"ebnf": "root ::= root"}, "no token can follow"),
    ):
        refusal = generate(engine, **sampling)
        assert refusal.status_code == 400
        assert cause in refusal.text
    pattern = r" \w{2,3}, 好\."
    assert re.fullmatch(pattern, generate(engine, regex=pattern).json()["text"])
