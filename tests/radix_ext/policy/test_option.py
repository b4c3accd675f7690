"""The option as a client sends it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.option import OptionError, VisionOption, parse_option, parse_option_text


def test_a_bare_name_is_a_policy():
    assert parse_option("mvw") == parse_option({"policy": "mvw"}) == VisionOption(policy="mvw")


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("MVW", "vision.policy: .*'mvw'"),
        ({}, "vision.policy: "),
        ({"policy": "mvw", "after": "6"}, "vision.after: .*integer"),
        ({"policy": "mvw", "after": 1.5}, "vision.after: .*integer"),
        ({"policy": "mvw", "after": True}, "vision.after: .*integer"),
        ({"policy": "mvw", "M": 6}, "vision.M: unknown field; .*after"),
        ({"policy": "tvc", "pool": 3}, "vision.pool: .*1, 2 or 4"),
        ({"policy": "auto", "look_for": 0}, "vision.look_for: "),
        ({"policy": "auto", "revisit": "peek"}, "vision.revisit: .*'restore'"),
        ({"policy": "auto", "revisit_at": 5}, "vision.revisit_at: .*list"),
        ({"policy": "auto", "revisit_at": [-1]}, "vision.revisit_at: "),
        ({"policy": "auto", "revisit_at": [1] * 65}, "vision.revisit_at: .*at most 64"),
        ({"policy": "checked", "glimpse": 1}, "vision.glimpse: .*less than 1"),
        ({"policy": "checked", "tolerance": 0.5}, "vision.tolerance: .*1"),
        ({"policy": "checked", "tolerance": float("inf")}, "vision.tolerance: .*finite"),
        ({"policy": "checked", "revisit": "restore"}, "vision.revisit: checked"),
        ({"policy": "checked", "revisit_at": [5]}, "vision.revisit_at: checked"),
        ({"policy": "checked", "max_revisits": 0}, "vision.max_revisits: checked"),
        ({"policy": "checked", "for_answer": False}, "vision.for_answer: checked"),
        ({"policy": "checked", "pool": 2}, "vision.pool: checked"),
        ({"policy": "mvw", "tolerance": 2}, "vision.tolerance: mvw checks nothing"),
        ({"policy": "tvc", "tolerance": 2}, "vision.tolerance: tvc checks nothing"),
        ({"policy": "tvc", "glimpse": 0.5}, "vision.glimpse: a re-prefill"),
        ({"policy": "mvw", "glimpse": 0.5, "revisit": "reprefill"}, "vision.glimpse: a re-prefill"),
        (["mvw"], "vision: give a policy name"),
    ],
)
def test_a_bad_option_names_its_field(raw, message):
    with pytest.raises(OptionError, match=message):
        parse_option(raw)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("mvw"),
    lambda inner: (
        st.lists(inner)
        | st.dictionaries(st.sampled_from(list(VisionOption.model_fields)) | st.text(), inner)
    ),
)


@given(json_values)
def test_any_json_is_an_option_or_a_short_error(raw):
    try:
        message = parse_option(raw).policy
    except OptionError as error:
        message = str(error)
    assert len(message) < 250


@pytest.mark.parametrize(
    "text",
    [
        "mvw:after=8,revisit_at=[20,40],for_answer=true",
        "MVW: for-answer=True, revisit_at=[20, 40], after=8",
        '{"policy": "mvw", "after": 8, "revisit_at": [20, 40], "for_answer": true}',
    ],
)
def test_a_policy_with_overrides(text):
    option = parse_option_text(text)
    assert option.as_text() == "mvw:after=8,revisit_at=[20,40],for_answer=true"
    assert option.given == {"policy": "mvw", "after": 8, "revisit_at": [20, 40], "for_answer": True}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("mvw:8", "like mvw:after=64"), ("mvw:m=8", "unknown field"), ("x", "'off'")],
)
def test_a_bad_policy(text, cause):
    with pytest.raises(OptionError, match=cause):
        parse_option_text(text)
