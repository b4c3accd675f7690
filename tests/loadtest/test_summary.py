"""From outcomes and samples to figures and faults."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadtest.traffic.outcomes import Answer, Outcome
from loadtest.traffic.summary import Measured, capacity, faults, summarise, summarise_requests
from loadtest.traffic.watch import Sample, read_gauges

IMAGE_TOKENS, TEMPLATE_TOKENS = 1000, 7
IDLE = Sample(9, open_requests=0, running_requests=0, waiting_requests=0, held_slots=0)


def finished(image=0, sent=0, first_token=1, ended=2, tokens=11, cached=0):
    answer = Answer(tokens, cached, IMAGE_TOKENS, kv_reads=100, kv_reads_kept=250, rejections=2)
    return Outcome(image, sent, ended, "200", first_token, answer)


def test_only_finished_answers_count_as_throughput():
    outcomes = [finished(), finished(1, 1, 4, 8, tokens=5), Outcome(2, 0, 0.1, "429")]
    figures = summarise_requests(outcomes)
    assert figures["statuses"] == {"200": 2, "429": 1}
    assert figures["answers_per_second"] == 2 / 8
    assert figures["first_token_seconds"] == pytest.approx({"p50": 2, "p90": 2.8, "p99": 2.98})
    assert figures["token_seconds"]["p50"] == pytest.approx((1 / 10 + 4 / 4) / 2)
    assert figures["times_fewer_kv_reads"] == 2.5
    assert figures["rejections_in_100"] == 25


@given(st.lists(st.lists(st.booleans(), max_size=6), min_size=1, max_size=5))
def test_every_miss_after_an_images_first_is_computed_again(hits_by_image):
    outcomes = [
        finished(image, cached=TEMPLATE_TOKENS + hit * IMAGE_TOKENS)
        for image, hits in enumerate(hits_by_image)
        for hit in (False, *hits)
    ]
    figures = summarise_requests(outcomes)
    again = IMAGE_TOKENS * sum(hits.count(False) for hits in hits_by_image)
    assert figures["distinct_images"] == len(hits_by_image)
    assert figures["image_tokens_computed_again"] == again
    assert figures["image_tokens_computed"] == figures["distinct_image_tokens"] + again


def test_an_image_that_is_cached_in_part_is_computed_in_part():
    figures = summarise_requests([finished(), finished(cached=600)])
    assert figures["image_tokens_computed_again"] == 400


@given(st.integers(1, 8), st.integers(1, 30), st.integers(1, 5))
def test_capacity_leaves_out_the_idle_tail(users, more, seconds):
    starts = [n // users * seconds for n in range(users + more)]
    outcomes = [finished(sent=start, ended=start + seconds) for start in starts]
    assert capacity(outcomes) == pytest.approx(users / seconds)


def test_levels_leave_out_the_idle_sample_and_failed_readings():
    samples = [Sample(n, released_bytes=n or None, pss_bytes=10 + n) for n in range(8)]
    figures = summarise(Measured([finished()], [*samples, replace(IDLE, released_bytes=0)]))
    assert figures["released_bytes"] == {"mean": 4, "peak": 7}
    assert figures["pss_bytes_by_quarter"] == [10.5, 12.5, 14.5, 16.5]


@pytest.mark.parametrize(
    ("outcomes", "last", "expected"),
    [
        ([finished(), Outcome(0, 0, 1, "429")], IDLE, []),
        ([finished(), Outcome(0, 0, 1, "503", error="down")], IDLE, ["1 ended as 503: down"]),
        ([finished(), Outcome(0, 0)], IDLE, ["1 ended as cut_off"]),
        ([Outcome(0, 0, 1, "429")], IDLE, ["no answer finished"]),
        ([finished()], replace(IDLE, held_slots=3), ["3 KV slots and 0 requests are still held"]),
        ([finished()], Sample(9), ["/metrics did not say how many KV slots are held"]),
    ],
)
def test_faults(outcomes, last, expected):
    assert faults(Measured(outcomes, [last])) == expected


def test_gauges_are_summed_over_replicas_and_policies():
    text = """
lookaway_kv_released_bytes{policy="mvw",replica="a"} 1
lookaway_kv_released_bytes{policy="auto",replica="a"} 2
lookaway_kv_released_bytes{policy="mvw",replica="b"} 4
"""
    assert read_gauges(text) == {"released_bytes": 7}


@pytest.mark.parametrize(("load", "held"), [(0, 0), (0.01, 80)])
def test_a_stale_count_of_slots_gives_way_to_the_load(load, held):
    text = f"sglang_num_used_tokens 80\nlookaway_kv_load {load}\n"
    assert read_gauges(text) == {"held_slots": held}
