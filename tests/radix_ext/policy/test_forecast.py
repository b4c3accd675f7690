"""The forecast, against a batch played out step by step."""

import sys
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radix_ext.policy.answer_lengths import AnswerLengths
from radix_ext.policy.forecast import HORIZON, Outlook, slots_to_reserve

FOR_GOOD = sys.maxsize


def outlook(image="a", steps_left=1000, may_stop=False, age=0, own_slots=0, **fields):
    return Outlook(age, steps_left, may_stop, own_slots, {image: 2000}, **fields)


def reserve(*outlooks):
    return slots_to_reserve(outlooks, AnswerLengths())


def true_peak(outlooks, lengths):
    def held(step):
        alive = [o for o, length in zip(outlooks, lengths, strict=True) if step < length]
        seeing = [o for o in alive if not any(step in away for away in o.absences)]
        images = {image: tokens for o in seeing for image, tokens in o.images.items()}
        return sum(o.own_slots + step + 1 for o in alive) + sum(images.values())

    now = {image: tokens for o in outlooks if o.in_view for image, tokens in o.images.items()}
    held_now = sum(o.own_slots for o in outlooks) + sum(now.values())
    return max(0, *(held(step) - held_now for step in range(max(lengths))))


@st.composite
def fixed_outlooks(draw):
    edges = sorted(draw(st.sets(st.integers(0, 300), max_size=5)))
    absences = [range(a, b) for a, b in zip(edges[::2], [*edges[1::2], FOR_GOOD], strict=False)]
    image, left, own = (
        draw(st.sampled_from("abc")),
        draw(st.integers(1, 400)),
        draw(st.integers(0, 99)),
    )
    return outlook(image, left, own_slots=own, in_view=edges[:1] != [0], absences=absences)


@given(st.lists(fixed_outlooks(), min_size=1, max_size=6))
def test_with_nothing_left_to_chance_the_reserve_always_suffices(outlooks):
    assert reserve(*outlooks) >= true_peak(outlooks, [o.steps_left for o in outlooks])


def test_an_image_that_will_leave_pays_for_the_tokens_after_it():
    assert reserve(outlook()) == 1000
    assert 100 <= reserve(outlook(absences=[range(100, FOR_GOOD)])) <= 107


def test_an_image_that_another_keeps_pays_for_nothing():
    leaving = outlook(absences=[range(100, FOR_GOOD)], copied=30)
    assert reserve(leaving, outlook()) == 2030
    assert reserve(leaving, outlook("b")) <= 214


def test_room_is_kept_for_revisits_that_are_due_and_for_those_that_may_come():
    def away(**fields):
        return [outlook(n, 100, in_view=False, **fields) for n in range(32)]

    assert reserve(*away(absences=[range(FOR_GOOD)])) == 3200
    assert reserve(*away(absences=[range(50), range(60, FOR_GOOD)])) >= 32 * 2060
    cued = reserve(*away(absences=[range(FOR_GOOD)], look_share=1 / 16))
    assert 3200 + 4 * 2000 < cued < 3200 + 5 * 2000


def test_with_no_answer_seen_yet_most_are_taken_to_be_long():
    outlooks = [Outlook(0, 32768, True, 0, {})] * 100
    assert 100 * HORIZON / 2 < reserve(*outlooks) < 100 * HORIZON * 3 / 4


def test_answers_that_were_cut_short_do_not_make_others_look_short():
    answer_lengths = AnswerLengths()
    for length, stopped in [(10, False)] * 500 + [(100, True)] * 250 + [(1000, True)] * 250:
        answer_lengths.record(length, stopped)
    young, old = answer_lengths.survival([0, 500], np.array([50, 100, 999]))
    assert young == pytest.approx([1, 0.5, 0.5], abs=0.01)
    assert old == pytest.approx([1, 1, 0], abs=0.01)


def test_the_reserve_for_lengths_like_those_seen_mostly_suffices_and_is_not_lavish():
    random, answer_lengths = Random(0), AnswerLengths()

    def length():
        return random.randint(*random.choice([(10, 100), (300, 600)]))

    for _ in range(500):
        answer_lengths.record(length(), stopped=True)
    outlooks = [Outlook(0, 32768, True, 0, {}) for _ in range(40)]
    reserved = slots_to_reserve(outlooks, answer_lengths)
    peaks = [true_peak(outlooks, [length() for _ in outlooks]) for _ in range(40)]
    assert sum(peak > reserved for peak in peaks) <= 2
    assert reserved < 1.6 * np.median(peaks)
