"""EBNF means in llguidance what it means in xgrammar, or is left to xgrammar."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from radix_ext.patches.grammars.matchers import Compiler

LETTERS, END = "abc", 3

parts = st.recursive(
    st.sampled_from(['"a"', '"b"', '"c"', '"ab"', '"abc"', "[ab]", "[bc]", "root"]),
    lambda inner: st.one_of(
        st.tuples(inner, inner).map(" ".join),
        st.tuples(inner, inner).map(lambda pair: f"({' | '.join(pair)})"),
        st.tuples(inner, st.sampled_from(["*", "+", "?", "{1,2}", "{2}"])).map(
            lambda pair: f"({pair[0]}){pair[1]}"
        ),
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def compilers():
    """The second has only xgrammar."""
    pair = [Compiler([*map(str.encode, LETTERS), b"<end>"], [END], {}) for _ in range(2)]
    pair[1]._with_llguidance = lambda kind, text: None
    return pair


def texts(matcher, written=""):
    bits = int(matcher.mask()[0])
    found = {written} if bits >> END & 1 else set()
    for token, letter in enumerate(LETTERS * (len(written) < 4)):
        if bits >> token & 1:
            assert matcher.accept(token)
            found |= texts(matcher, written + letter)
            matcher.rollback(1)
    return found


@settings(max_examples=60)
@given(parts, parts)
@example('"a"+ root', '"ab"')
@example('"a" root', '("ac" | "c" "b")')
def test_both_allow_the_same_texts(compilers, first, second):
    grammar = f'root ::= {first} | {second} | "c"'
    ours, theirs = (texts(compiler.compile("ebnf", grammar)) for compiler in compilers)
    assert ours == theirs
