"""When each policy acts, and what that saves, without an engine."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.option import parse_option
from radix_ext.policy.profiles import find_profile
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.report import Tokens, build_report
from radix_ext.policy.rules import resolve
from radix_ext.policy.schedule import Schedule

PROFILE = find_profile(["Qwen3VLForConditionalGeneration"]).model_copy(update={"default_after": 4})
# A text stands for its tokens, one for each character.
WORDS = {".": " x", "(": "<think>", ")": "</think>", "L": " look at the image", "W": " Wait,"}
VOCABULARY = [word.encode() for word in WORDS.values()]


def tokens(text):
    return [list(WORDS).index(character) for character in text]


def new_schedule(option, prompt="(", fits=True):
    rules = resolve(parse_option(option), PROFILE)
    reasoning = ReasoningTracker(PROFILE.markers, VOCABULARY, tokens(prompt))
    return Schedule(rules, VOCABULARY, reasoning, fits)


def follow(schedule, output):
    """Shows at each step only the tokens that overlap scheduling would know."""
    for step in range(len(output) + 1):
        schedule.advance(tokens(output[:step]), step)
    return schedule


def summary(events):
    return ", ".join(f"{event.at} {event.kind} {event.reason}" for event in events)


def mvw(**fields):
    return {"policy": "mvw", "look_for": 2, **fields}


CUED = mvw(revisit="restore")


@pytest.mark.parametrize(
    ("option", "prompt", "output", "expected"),
    [
        ("mvw", "(", ".....L..", "4 withdraw after"),
        ("mvw", "(", ".)....", "2 withdraw reasoning_end"),
        ("mvw", "(", "....).", "4 withdraw after"),
        ("mvw", "", ".(......", "6 withdraw after"),
        ("mvw", "", ".)......", "4 withdraw after"),
        ("mvw", "()", "()......", "4 withdraw after"),
        (mvw(for_answer=True), "(", ".)......", ""),
        (mvw(for_answer=True), "(", ".....)....", "4 withdraw after, 6 restore for_answer"),
        (mvw(revisit_at=[1]), "(", "......", "4 withdraw after"),
        (mvw(revisit_at=[4]), "(", "......", "6 withdraw look_for"),
        (
            mvw(revisit_at=[6, 5]),
            "(",
            ".........",
            "4 withdraw after, 5 restore revisit_at, 8 withdraw look_for",
        ),
        (CUED, "(", "....L", "4 withdraw after, 5 restore cue"),
        (CUED | {"after": 3}, "", ".....", "3 withdraw after"),
        (CUED | {"max_revisits": 0}, "(", "....L..", "4 withdraw after"),
        (
            CUED,
            "(",
            "L....L...L...L..",
            "4 withdraw after, 6 restore cue, 8 withdraw look_for, "
            "10 restore cue, 12 withdraw look_for",
        ),
        ("tvc", "(", "..W..W..W..)", "6 reprefill cue"),
        ("tvc", "(", "..)...W..", ""),
        ({"policy": "tvc", "after": 1}, "(", "....W...", "1 withdraw after, 5 reprefill cue"),
        ({"policy": "tvc", "revisit_at": [8]}, "(", ".....W....", "8 reprefill revisit_at"),
    ],
)
def test_when_each_policy_acts(option, prompt, output, expected):
    assert summary(follow(new_schedule(option, prompt), output).events) == expected


def test_a_reprefill_that_does_not_fit_leaves_the_rest_as_it_was():
    option = {"policy": "tvc", "after": 3, "revisit_at": [3]}
    schedule = follow(new_schedule(option, fits=False), ".....")
    assert summary(schedule.events) == "3 withdraw after"
    assert summary(schedule.left_out) == "3 reprefill_left_out context"


texts = st.text(st.sampled_from("....()LW"), max_size=30)
steps = st.integers(0, 20)
options = st.fixed_dictionaries(
    {"policy": st.sampled_from(["mvw", "tvc"])},
    optional={
        "after": steps,
        "revisit": st.sampled_from(["restore", "reprefill"]),
        "revisit_at": st.lists(steps, max_size=4),
        "max_revisits": st.integers(0, 3),
        "look_for": st.integers(1, 5),
        "for_answer": st.booleans(),
    },
)


@given(options, texts, texts)
def test_a_replay_that_knows_every_token_decides_alike(option, prompt, output):
    replay = new_schedule(option, prompt)
    replay.advance(tokens(output), len(output))
    assert replay.events == follow(new_schedule(option, prompt), output).events


@given(options, texts, texts)
def test_the_absences_foreseen_are_those_that_come_with_no_marker_or_cue(option, prompt, output):
    schedule, now, horizon = follow(new_schedule(option, prompt), output), len(output), 40
    foreseen = {step for away in schedule.absences() for step in range(horizon) if step in away}
    schedule.advance(tokens(output + "." * horizon), now + horizon)
    kinds = {event.at: event.kind for event in schedule.events}
    away, came = False, set()
    for step in range(now + horizon):
        away = kinds[step] == "withdraw" if step in kinds else away
        came |= {step - now} if away and step >= now else set()
    if option.get("revisit", option["policy"]) in ("reprefill", "tvc"):
        assert foreseen <= came  # Nothing is foreseen past a re-prefill.
    else:
        assert foreseen == came


@given(options, texts, texts)
def test_no_restore_follows_once_none_may(option, prompt, output):
    schedule, possible = new_schedule(option, prompt), True
    for step in range(len(output) + 1):
        schedule.advance(tokens(output), step)
        assert possible or (step, "restore") not in [(e.at, e.kind) for e in schedule.events]
        possible = possible and schedule.may_restore


@given(options, texts, texts)
def test_events_alternate_and_the_report_sums_each_pass(option, prompt, output):
    events = follow(new_schedule(option, prompt), output).events
    kinds = {event.at: event.kind for event in events}
    assert list(kinds) == sorted(event.at for event in events)

    text, image, reads, kept = 10, 100, 0, 0
    for step in range(len(output) - 1):
        if kind := kinds.get(step):
            assert kind == "reprefill" or (kind == "withdraw") == bool(image)
            text, image = {"withdraw": (text, 0), "restore": (10, 100), "reprefill": (17, 7)}[kind]
        reads += 3 * (text + step + 1) + 2 * image
        kept += 3 * (10 + step + 1) + 2 * 100
    report = build_report(
        option["policy"],
        events,
        prompt=Tokens(10, 100),
        rebuilt=Tokens(17, 7),
        layers=Tokens(3, 2),
        output_tokens=len(output),
        recomputed_tokens=0,
    )
    assert (report.kv_reads, report.kv_reads_kept) == (reads, kept)
    assert report.events == [event for event in events if event.at < len(output) - 1]
