"""What people are told of checks: at start-up, after an answer, and inside its text."""

import re

import pytest

from lookaway.client.answer import Answer
from lookaway.reports.event_labels import labels_in
from lookaway.reports.policy_words import describe_policy
from lookaway.reports.savings import describe_savings
from lookaway.reports.tutor_results import summary
from lookaway_ui.savings import held_tokens
from radix_ext.policy.option import parse_option_text
from radix_ext.policy.profiles import Profile

PROFILE = Profile(format=1, name="Mine", architectures=["Mine"], max_pixels=1000)
RELEASED = {"policy": "auto", "image_tokens": 800, "kv_reads": 50, "kv_reads_kept": 100}
RELEASED |= {"recomputed_tokens": 0, "events": []}
LEAVES = {"at": 4, "kind": "withdraw", "reason": "after"}
RETURNS = {"at": 20, "kind": "restore", "reason": "rejection"}
CHECKED = RELEASED | {"glimpse_tokens": 100, "checks": 3, "rejections": 1, "dropped_tokens": 7}


def answer(report):
    return Answer(usage={"prompt_tokens": 810, "completion_tokens": 30}, report=report)


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("off", "stay in view throughout"),
        ("auto", "while that pays.* checked"),
        ("auto:after=0", "^Images are withdrawn at output token 0. .* checked"),
        ("checked:tolerance=1.5", "over 1.5 times as likely"),
        ("checked:tolerance=1", "the one they would give in view"),
        ("mvw:after=9", "at most 9 tokens.* Nothing checks"),
        ("tvc", "smaller copy.* Nothing checks"),
    ],
)
def test_start_up_says_what_a_policy_does(policy, said):
    assert re.search(said, describe_policy(parse_option_text(policy).given, PROFILE))


def test_checks_that_cost_more_than_they_saved_are_told_as_a_cost():
    report = CHECKED | {"kv_reads": 120, "events": [LEAVES, RETURNS]}
    assert describe_savings(answer(report)).splitlines() == [
        "Withdrew all but 100 of 800 image tokens at output token 4 of 30.",
        "Restored them at output token 20 of 30, when a check rejected a token.",
        "3 checks against the image rejected 1 token, and dropped 7 drafted tokens.",
        "KV reads, checks included: 120 instead of 100, 20% more.",
    ]


def test_dozens_of_events_take_two_lines():
    lines = describe_savings(answer(CHECKED | {"events": [LEAVES, RETURNS] * 20})).splitlines()
    assert len(lines) == 4
    assert lines[1].startswith("The image then came back 20 times")


def test_an_answer_is_told_as_kept_only_if_nothing_was_checked():
    assert "Give --after N" in describe_savings(answer(RELEASED))
    assert "Kept" not in describe_savings(answer(CHECKED))


def test_a_summary_adds_reports_with_and_without_the_counts_of_checks():
    results = [{"status": "ok", "samples": [{"vision": report}]} for report in (RELEASED, CHECKED)]
    assert summary(results[:1]) == "1 problem: 1 ok. 50% fewer KV reads than keeping the images."
    assert "3 checks against the image rejected 1 token" in summary(results)


def test_the_plot_counts_the_glimpse_as_held():
    corners = held_tokens(answer(CHECKED | {"events": [LEAVES, RETURNS]}))
    assert corners == [(0, 810), (4, 814), (4, 114), (20, 130), (20, 830), (30, 840)]


def test_labels_find_their_place_inside_a_burst():
    words = [f" w{n:02}" for n in range(30)]
    burst = answer(CHECKED | {"events": [LEAVES, RETURNS]})
    for delta in ({"reasoning_content": "".join(words[:10])}, {"content": "".join(words[10:])}):
        burst.add({"choices": [{"delta": delta}], "usage": burst.usage}, 1)
    [(left, _)] = labels_in("reasoning", burst.placed_events)
    [(back, label)] = labels_in("text", burst.placed_events)
    assert (burst.reasoning[:left][-3:], burst.text[:back][-3:]) == ("w04", "w20")
    assert "corrected by a check" in label
