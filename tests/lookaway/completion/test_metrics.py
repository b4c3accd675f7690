"""What /metrics says, against what the replies say."""

import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.support.chart import program
from tests.support.engine import mvw, restore, tvc
from tests.support.images import noise
from tests.support.service import user, wait_for

# Two layers, a key and a value of 128 floats.
IMAGE_BYTES = 48 * 2 * 2 * 128 * 4


def test_the_counters_are_the_sums_of_the_reports(service):
    before, expected = service.samples(), Counter()
    checked = {"policy": "checked", "after": 0, "glimpse": 0, "tolerance": 1}
    visions = ["off", mvw(2), restore(1, 4), tvc(2), tvc(1, pool=1), None, checked]
    for number, vision in enumerate(visions * 2):
        question = user(noise(number), "count the dots" if vision is checked else "Well?")
        fields = {"vision": vision, "max_tokens": 14, "n": 1 + number % 2}
        if number < len(visions):
            reply = service.chat(question, **fields)
            usage, choices = reply.usage, reply.choices
        else:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
            *chunks, last = service.chat(question, **fields)
            usage, choices = (
                last.usage,
                [c.choices[0] for c in chunks if c.choices[0].finish_reason],
            )

        def count(name, amount=1, policy=choices[0].vision["policy"], **labels):
            expected[name, ("policy", policy), *labels.items()] += amount

        count("requests_total", status="200")
        count("time_to_first_token_seconds_count")
        count("time_per_output_token_seconds_count")
        count("prompt_tokens_total", usage.prompt_tokens)
        count("output_tokens_total", usage.completion_tokens)
        count("cached_tokens_total", usage.prompt_tokens_details.cached_tokens)
        for report in (choice.vision for choice in choices):
            saved = report["kv_reads_kept"] - report["kv_reads"]
            count("kv_reads_total", report["kv_reads"])
            count("kv_reads_avoided_total" if saved > 0 else "kv_reads_added_total", abs(saved))
            for name in ("recomputed_tokens", "checks", "rejections", "dropped_tokens"):
                count(f"{name}_total", report[name])
            for event in report["events"]:
                if event["kind"] == "withdraw":
                    count("withdrawals_total", reason=event["reason"])
                else:
                    count("revisits_total", kind=event["kind"], reason=event["reason"])

    after = service.samples()
    for (name, *labels), amount in expected.items():
        grown = service.metric(name, after, **dict(labels)) - service.metric(
            name, before, **dict(labels)
        )
        assert grown == amount, (name, labels)
    assert len({name for (name, *_), amount in expected.items() if amount}) == 15


def test_released_is_not_reclaimable_while_another_holds_the_image(service):
    def gauges():
        samples = service.samples()
        names = ("kv_released_bytes", "kv_reclaimable_bytes", "kv_host_bytes")
        return [service.metric(name, samples) / IMAGE_BYTES for name in names]

    def start(vision, seed=0):
        return streams.enter_context(service.chat(user(noise(seed)), vision=vision, stream=True))

    service.slow_down(0.1)
    with ExitStack() as streams:
        holder = start("off")
        start(mvw(1))
        start(mvw(1))
        wait_for(lambda: gauges() == [2, 0, 0])
        assert service.metric("running_requests", policy="mvw") == 2
        holder.close()
        wait_for(lambda: gauges() == [2, 1, 0])
        start(restore(1, 590), seed=1)
        wait_for(lambda: gauges() == [3, 2, 1])
    wait_for(lambda: gauges() == [0, 0, 0])


def test_sglangs_own_come_through(service):
    before = service.metric("sglang_generation_tokens_total")
    service.chat(user("Well?"), max_tokens=5)
    assert service.metric("sglang_generation_tokens_total") == before + 5
    assert service.metric("sglang_kv_cache_memory_usage_bytes") == pytest.approx(
        8192 * IMAGE_BYTES / 48, rel=0.01
    )


def test_promtool_finds_nothing_wrong(service):
    service.chat(user(noise(0)), vision=restore(1, 3), max_tokens=50, extra={"regex": "a+"})
    text = service.http.get("/metrics").text
    result = subprocess.run(
        [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, "")
