"""How a checked request's blocks and stays follow its rejections, without an engine."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.option import parse_option
from radix_ext.policy.pacing import (
    FIRST_BLOCK,
    LONGEST_BLOCK,
    RETRY_STEPS,
    SHORTEST_BLOCK,
    LookShare,
    Pacing,
)
from radix_ext.policy.report import Block, Event, Tokens, build_report
from radix_ext.policy.rules import CheckRules, resolve_checks


def new_pacing(**fields):
    return Pacing(resolve_checks(parse_option({"policy": "checked", **fields}), seeded=False))


def follow(pacing, tokens, failing=()):
    """The blocks of an answer, in which a draft of any of the `failing` tokens is rejected."""
    blocks, step = [], 0
    while (step := pacing.leaves_at or step) < tokens - 2:
        pacing.withdraw(step)
        drafted = min(pacing.block, tokens - 2 - step)
        accepted = next((n for n in range(drafted) if step + 1 + n in failing), drafted)
        blocks.append(Block(step, drafted, accepted + 1, rejected=accepted < drafted))
        pacing.learn(blocks[-1])
        step += accepted + 1
    return blocks


def stays(pacing):
    return [then.at - back.at for back, then in pairwise(pacing.events) if back.kind == "restore"]


@pytest.mark.parametrize(
    ("option", "seeded", "expected"),
    [
        ("checked", False, (32, 0.125, 2, 16, True)),
        ("checked", True, (32, 0.125, 1, 16, True)),
        ("auto", False, (32, 0.125, 2, 16, False)),
        ({"policy": "auto", "after": 0, "glimpse": 0, "pool": 2}, False, (0, 0, 2, 16, True)),
        ({"policy": "checked", "tolerance": 3, "look_for": 5}, True, (32, 0.125, 3, 5, True)),
    ],
)
def test_the_defaults(option, seeded, expected):
    assert resolve_checks(parse_option(option), seeded) == CheckRules(*expected)


def test_blocks_grow_while_they_are_accepted_and_their_checks_are_no_events():
    pacing = new_pacing()
    sizes = [block.drafted for block in follow(pacing, 2000)][:-1]
    assert sizes == sorted(sizes)
    assert (sizes[0], sizes[-1]) == (FIRST_BLOCK, LONGEST_BLOCK)
    assert pacing.events == [Event(32, "withdraw", "after")]


def test_a_block_that_was_checked_early_is_no_reason_to_grow():
    pacing = new_pacing()
    pacing.withdraw(32)
    pacing.learn(Block(32, drafted=3, committed=4))
    assert pacing.block == FIRST_BLOCK


def test_after_a_lone_rejection_the_image_stays_for_look_for_and_the_block_shrinks():
    pacing = new_pacing(look_for=5)
    blocks = follow(pacing, 3000, {1000, 2000})
    assert pacing.events[1:3] == [
        Event(1000, "restore", "rejection"),
        Event(1005, "withdraw", "look_for"),
    ]
    assert stays(pacing) == [5, 5]
    assert all(then.drafted < block.drafted for block, then in pairwise(blocks) if block.rejected)


def test_a_request_that_keeps_failing_drafts_next_to_nothing():
    pacing = new_pacing()
    blocks = follow(pacing, 4000, range(4000))
    assert all(longer > stay for stay, longer in pairwise(stays(pacing)))
    assert sum(block.drafted for block in blocks) < 4000 / 50


def test_a_request_recovers_from_a_burst():
    pacing = new_pacing()
    follow(pacing, 3000, {*range(100, 200), 2000})
    assert max(stays(pacing)) > stays(pacing)[-1] == 16
    assert pacing.block == LONGEST_BLOCK


@pytest.mark.parametrize("reason", ["load", "retraction"])
def test_an_image_that_had_to_come_back_leaves_again_later(reason):
    pacing = new_pacing()
    pacing.withdraw(32)
    pacing.keep(50, reason)
    pacing.withdraw(pacing.leaves_at)
    assert pacing.events[1:] == [
        Event(50, "restore", reason),
        Event(50 + RETRY_STEPS, "withdraw", "load"),
    ]


def test_a_withdrawal_that_gave_no_token_is_no_event():
    pacing = new_pacing()
    pacing.withdraw(32)
    pacing.keep(32, "retraction")
    assert pacing.events == []
    assert pacing.leaves_at > 32


@given(st.integers(1, 400), st.sets(st.integers(0, 400)), st.integers(0, 40), st.integers(1, 20))
def test_events_alternate_and_the_report_sums_each_pass(tokens, failing, after, look_for):
    pacing = new_pacing(after=after, look_for=look_for)
    blocks = follow(pacing, tokens, failing)
    assert all(a.at < b.at and a.kind != b.kind for a, b in pairwise(pacing.events))
    assert all(
        SHORTEST_BLOCK <= b.drafted <= LONGEST_BLOCK or b.at + b.drafted == tokens - 2
        for b in blocks
    )

    def reads(step, image):
        return 3 * (10 + step + 1) + 2 * image

    checked = {block.at + n for block in blocks for n in range(block.committed)}
    expected = sum(reads(step, 100) for step in range(tokens - 1) if step not in checked)
    for block in blocks:
        expected += sum(reads(block.at + n, 12) for n in range(block.drafted))
        expected += reads(block.at + block.drafted, 100)
    report = build_report(
        "checked",
        pacing.events,
        prompt=Tokens(10, 100),
        rebuilt=Tokens(10, 100),
        layers=Tokens(3, 2),
        output_tokens=tokens,
        recomputed_tokens=0,
        glimpse_tokens=12,
        blocks=blocks,
    )
    assert (report.kv_reads, report.checks) == (expected, len(blocks))


def test_the_look_share_counts_on_no_savings_at_first_and_then_follows_recent_steps():
    share = LookShare()
    assert share.value == 1
    for away, in_view in [(90, 10), (20, 80)]:
        for _ in range(500):
            share.record(away, in_view)
        assert share.value == pytest.approx(in_view / 100, abs=0.01)
