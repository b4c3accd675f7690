"""The option and its report, through the interfaces of a stock `sglang serve`."""

import json
from contextlib import closing
from http.client import HTTPConnection

import httpx
import psutil
import pytest

from lookaway.bench.random_weights.qwen import IMAGE
from lookaway.client.answer import Answer
from lookaway.client.api import Client
from lookaway.images.files import to_data_url
from tests.support.engine import Case, chat_prompt, mvw, withdrawn_at
from tests.support.images import noise
from tests.support.setups import PLAIN, on

pytestmark = on(PLAIN)


def chat_request(engine, vision, history=(), **extra):
    content = [
        {"type": "image_url", "image_url": {"url": to_data_url(noise(0))}},
        {"type": "text", "text": "Well?"},
    ]
    return {
        "model": "default",
        "messages": [*history, {"role": "user", "content": content}],
        "custom_params": {"vision": vision},
        "logit_bias": engine.body(Case([]))["sampling_params"]["logit_bias"],
        "max_tokens": 12,
        **extra,
    }


def test_the_report_and_the_prompt_as_sent(engine):
    case = Case([noise(0, 256, 192)], mvw(2), tokens=5)
    meta = engine.generate(case)["meta_info"]
    prompt = engine.reference.encode(case.prompt, case.images)["input_ids"].shape[1]
    assert meta["prompt_tokens"] == prompt
    # Four decode passes on two layers, of which the last two go without the 8 x 6 image tokens.
    kept = 2 * (4 * prompt + 1 + 2 + 3 + 4)
    assert meta["vision"] == {
        "policy": "mvw",
        "image_tokens": 48,
        "kv_reads": kept - 2 * 2 * 48,
        "kv_reads_kept": kept,
        "recomputed_tokens": 0,
        "events": [{"at": 2, "kind": "withdraw", "reason": "after"}],
        "glimpse_tokens": 0,
        "checks": 0,
        "rejections": 0,
        "dropped_tokens": 0,
    }


def test_without_the_option_there_is_no_report(engine):
    plain, off = engine.generate_together([Case([noise(0)]), Case([noise(0)], "off")])
    assert "vision" not in plain["meta_info"]
    assert plain["output_ids"] == off["output_ids"]
    report = off["meta_info"]["vision"]
    assert report["kv_reads"] == report["kv_reads_kept"] > 0


def test_a_bare_policy_name_takes_the_profiles_m(engine):
    case = Case([noise(0)], "mvw", tokens=510)
    engine.assert_exact(case, engine.generate(case), withdrawn_at(500))


def test_a_stop_just_before_the_withdrawal_reports_none(engine):
    """Overlap scheduling has withdrawn by then, for a pass that it discards."""
    first = engine.generate(Case([noise(0)], tokens=1))["output_ids"]
    case = Case([noise(0)], mvw(0), sampling={"stop_token_ids": first, "ignore_eos": False})
    reply = engine.generate(case)
    assert reply["output_ids"] == first
    assert reply["meta_info"]["vision"]["events"] == []


@pytest.mark.parametrize(
    ("vision", "named"),
    [
        ({"policy": "sometimes"}, "vision.policy"),
        ({"policy": "mvw", "after": -1}, "vision.after"),
        ({"policy": "mvw", "afetr": 3}, "vision.afetr"),
        (7, "vision:"),
    ],
)
def test_a_bad_option_fails_only_its_own_request(engine, vision, named):
    good = Case([noise(1)], mvw(20), tokens=80)
    chunks = engine.stream(engine.body(good))
    next(chunks)
    response = engine.client.post("/generate", json=engine.body(Case([noise(0)], vision)))
    assert response.status_code == 400
    assert named in response.json()["error"]["message"]
    engine.assert_exact(good, list(chunks)[-1])


def test_a_session_is_refused_with_the_reason(engine):
    session = engine.post("/open_session", {"capacity_of_str_len": 1000}).json()
    body = engine.body(Case([noise(0)], mvw(1))) | {"session_params": {"id": session}}
    response = engine.client.post("/generate", json=body)
    engine.post("/close_session", {"session_id": session})
    assert response.status_code == 400
    assert "does not support a session" in response.text


def test_chat_carries_a_report_for_each_choice(engine):
    request = chat_request(engine, mvw(3), n=2)
    reply = engine.post("/v1/chat/completions", request | {"return_meta_info": True}).json()
    reports = [choice["meta_info"]["vision"] for choice in reply["choices"]]
    assert [report["events"][0]["at"] for report in reports] == [3, 3]

    lines = engine.post("/v1/chat/completions", request | {"stream": True}).text.splitlines()
    chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
    streamed = {c["choices"][0]["index"]: c["vision"] for c in chunks if "vision" in c}
    assert streamed == dict(enumerate(reports))


def stream_chat(engine, request):
    with Client(engine.replica.address) as client:
        list(client.chat(request, answer := Answer()))
    return answer


def test_thinking_that_uses_up_max_tokens(engine):
    reply = stream_chat(engine, chat_request(engine, mvw(3)))
    assert (reply.finish_reason, reply.text, len(reply.reasoning)) == ("length", "", 12)


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_history_with_reasoning_counts_afresh(engine, field):
    history = [
        {"role": "user", "content": "Is </think> a tag?"},
        {"role": "assistant", "content": "Yes.", field: "It looks like one."},
    ]
    reply = stream_chat(engine, chat_request(engine, mvw(3), history))
    assert reply.report["events"] == [{"at": 3, "kind": "withdraw", "reason": "after"}]


@pytest.mark.parametrize("moment", ["queued", "in prefill", "mid-stream", "plain call"])
def test_a_client_that_disconnects_frees_its_place(engine, moment):
    # Unless it is aborted, this request outlasts the wait for an idle engine.
    long = Case([noise(0)], mvw(2), chat_prompt(IMAGE, "Hm. " * 150), tokens=1200)
    engine.slow_down(0.5 if moment == "in prefill" else 0.05)
    if moment == "queued":
        blocker = engine.stream(engine.body(Case([noise(1)], "off", tokens=1500)))
        next(blocker)
        address = engine.replica.address
        with closing(HTTPConnection(httpx.URL(address.url).netloc.decode())) as waiting:
            headers = address.headers | {"Content-Type": "application/json"}
            waiting.request("POST", "/generate", json.dumps(engine.body(long)), headers)
            engine.wait_until(lambda load: load["num_waiting_reqs"] == 1)
        engine.wait_until(
            lambda load: (load["num_running_reqs"], load["num_waiting_reqs"]) == (1, 0)
        )
        blocker.close()
    elif moment == "mid-stream":
        chunks = engine.stream(engine.body(long))
        assert any(len(chunk["output_ids"]) > 5 for chunk in chunks)
        chunks.close()
    else:
        with pytest.raises(httpx.ReadTimeout):
            engine.client.post("/generate", json=engine.body(long), timeout=1)
    engine.wait_until_nothing_is_held()


def test_memory_levels_off_over_thousands_of_images(engine):
    server = psutil.Process(engine.replica.process.pid)

    def serve(first, last):
        for start in range(first, last, 50):
            cases = [Case([noise(start + n, 192, 192)], mvw(1), IMAGE, 5) for n in range(50)]
            for case in cases[::10]:
                case.tokens = 300
            body = engine.batch_body(cases) | {"rid": [f"{start + n}." for n in range(50)]}
            doomed = set(body["rid"][::10])
            for chunk in engine.stream(body | {"return_logprob": False}):
                if (rid := chunk["meta_info"]["id"]) in doomed and len(chunk["output_ids"]) > 2:
                    doomed.remove(rid)
                    engine.post("/abort_request", {"rid": rid})
        return sum(process.memory_full_info().pss for process in (server, *server.children()))

    warm = serve(0, 1000)
    # An image's patches take 0.8 MiB, so keeping a tenth of these would add 80 MiB.
    assert serve(1000, 2000) - warm < 50 << 20
