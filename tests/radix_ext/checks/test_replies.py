"""Nothing that is unchecked reaches the client, and the report counts what the checks did."""

from dataclasses import replace

import pytest

from radix_ext.policy.pacing import FIRST_BLOCK, LONGEST_PAUSE
from tests.support.engine import Case, checked, mvw, report
from tests.support.images import noise
from tests.support.setups import CHECKED_SETUPS, PLAIN, TWO_RANKS, on

overlap_or_not = on(
    *CHECKED_SETUPS, where=lambda setup: setup.name.endswith(("plain", "mixed-chunk", "no-overlap"))
)
STRICT = checked(0, glimpse=0, tolerance=1)
LENIENT = checked(0, glimpse=0, tolerance=1e30)


@overlap_or_not
def test_every_chunk_of_a_stream_is_part_of_the_final_answer(engine):
    case = Case([noise(0)], checked(0, glimpse=0.3), tokens=50, reject_at=[3])
    engine.slow_down(0.003)  # So that the stream shows each step.
    *chunks, reply = engine.stream(engine.body(case))
    engine.assert_exact(case, reply)
    assert report(reply)["dropped_tokens"] > report(reply)["rejections"] > 1
    assert len(chunks) > 3
    for chunk in chunks:
        length = len(chunk["output_ids"])
        assert chunk["output_ids"] == reply["output_ids"][:length]
        assert chunk["text"] == reply["text"][:length]
        assert chunk["meta_info"]["completion_tokens"] == length
        for name in ("output_token_logprobs", "output_top_logprobs") * engine.setup.logprobs:
            assert chunk["meta_info"][name] == reply["meta_info"][name][:length]


@overlap_or_not
def test_a_stop_that_only_the_draft_writes_ends_nothing(engine):
    kept = Case([noise(0)], "off", tokens=12)
    seeing, blind = engine.generate_together([kept, replace(kept, vision=mvw(0))])
    token = next(token for token in blind["output_ids"] if token not in seeing["output_ids"])
    stops = [
        {"stop_token_ids": [token], "ignore_eos": False},
        {"stop": [engine.tokenizer.decode(token)]},
        {"stop_regex": [engine.tokenizer.decode(token)]},
    ]
    cases = [replace(kept, vision=v, sampling=stop) for v in (STRICT, mvw(0)) for stop in stops]
    replies = engine.generate_together(cases)
    reasons = [reply["meta_info"]["finish_reason"]["type"] for reply in replies]
    assert reasons == ["length"] * 3 + ["stop"] * 3
    assert [reply["text"] for reply in replies[:3]] == [seeing["text"]] * 3


@overlap_or_not
def test_an_answer_ends_inside_a_block_where_it_would_without_checks(engine):
    blind = Case([noise(0)], mvw(0), tokens=FIRST_BLOCK)
    whole = engine.generate(blind)
    stops = [
        {"stop": [whole["text"][4:8]]},
        {"stop": [whole["text"][4:8]], "no_stop_trim": True},
        {"stop_token_ids": whole["output_ids"][6:7], "ignore_eos": False},
        {"regex": "[a-z]{5}", "ignore_eos": False},
    ]
    cases = [replace(blind, vision=v, sampling=stop) for v in (LENIENT, mvw(0)) for stop in stops]
    replies = engine.generate_together(cases)
    for reply, unchecked in zip(replies[:4], replies[4:], strict=True):
        assert report(reply)["checks"] == 1
        assert (reply["text"], reply["output_ids"]) == (unchecked["text"], unchecked["output_ids"])
        for name in ("finish_reason", "completion_tokens"):
            assert reply["meta_info"][name] == unchecked["meta_info"][name]
        assert reply["meta_info"]["finish_reason"]["type"] == "stop"
        if engine.setup.logprobs:
            assert len(reply["meta_info"]["output_token_logprobs"]) == len(reply["output_ids"])


@overlap_or_not
def test_the_least_length_counts_no_dropped_token(engine):
    sampling, bias = {"ignore_eos": False, "min_new_tokens": 21}, {"<|im_end|>": 150.0}
    cases = [
        Case([noise(0)], option, tokens=60, sampling=sampling, bias=bias, reject_at=places)
        for option, places in [(STRICT, []), (LENIENT, []), (LENIENT, [5, 20]), (LENIENT, [21])]
    ]
    for case, reply in zip(cases, engine.generate_together(cases), strict=True):
        assert len(reply["output_ids"]) == 22
        engine.assert_checked(case, reply)


@on(PLAIN, TWO_RANKS)
def test_a_slow_stream_is_checked_before_its_block_is_full(engine):
    """A slower machine only makes the blocks shorter."""
    steps = 4
    case = Case([noise(0)], LENIENT, tokens=3 * steps)
    assert report(engine.generate(case))["checks"] == 1
    engine.slow_down(LONGEST_PAUSE / steps)
    for reply in engine.stream(engine.body(case)):
        if len(reply["output_ids"]) > 1:
            engine.slow_down(None)
    engine.assert_exact(case, reply)
    assert report(reply)["checks"] > 1


@on(PLAIN)
def test_the_report_counts_drafts_dropped_tokens_and_checks(engine):
    option = checked(2, glimpse=0.25, tolerance=1e30, look_for=100)
    reply = engine.generate(Case([noise(0, 256, 192)], option, tokens=10, reject_at=[5]))
    prompt = reply["meta_info"]["prompt_tokens"]

    def reads(steps, hidden=0):
        return sum(2 * (prompt - hidden + step + 1) for step in steps)

    # One pass at step 2 chooses the glimpse. Tokens 3 to 8 are drafted, and the check reads them.
    seeing = reads([0, 1]) + reads([2]) + reads([8]) + reads(range(5, 9))
    assert report(reply) == {
        "policy": "checked",
        "image_tokens": 48,
        "glimpse_tokens": 12,
        "kv_reads": seeing + reads(range(2, 8), hidden=36),
        "kv_reads_kept": reads(range(9)),
        "recomputed_tokens": 0,
        "checks": 1,
        "rejections": 1,
        "dropped_tokens": 4,
        "events": [
            {"at": 2, "kind": "withdraw", "reason": "after"},
            {"at": 5, "kind": "restore", "reason": "rejection"},
        ],
    }


@on(PLAIN)
def test_by_default_an_eighth_stays_from_token_32_on(engine):
    [reply] = engine.assert_all_exact([Case([noise(0)], "checked", tokens=60)])
    first, rejection, again, *_ = report(reply)["events"]
    assert (first["at"], again["at"] - rejection["at"]) == (32, 16)
    assert report(reply)["glimpse_tokens"] == 48 / 8


@on(PLAIN)
def test_what_a_check_cannot_return_is_refused_and_auto_keeps_the_image(engine):
    extra = {"return_sampling_mask": True}
    case = Case([noise(0)], checked(), sampling={"top_k": 5})
    response = engine.client.post("/generate", json=engine.body(case) | extra)
    assert response.status_code == 400
    assert "checks do not support returning sampling masks" in response.text
    reply = engine.generate(replace(case, vision={"policy": "auto", "after": 2}), **extra)
    assert report(reply)["events"] == []


@on(PLAIN)
def test_the_log_probabilities_of_the_prompt_and_of_named_tokens_are_offs(engine):
    def log_probs(vision):
        case = Case([noise(0)], vision, reject_at=[4])
        start = engine.reference.encode(case.prompt, case.images)["input_ids"].shape[1] - 5
        reply = engine.generate(case, logprob_start_len=start, token_ids_logprob=[64, 65])
        meta = reply["meta_info"]
        named = [entry for row in meta["output_token_ids_logprobs"] for entry in row]
        return [entry[0] for entry in meta["input_token_logprobs"][1:] + named]

    kept = log_probs("off")
    assert len(kept) == 4 + 2 * 16
    assert log_probs(STRICT | {"glimpse": 0.9}) == pytest.approx(kept, abs=engine.setup.tolerance)


@overlap_or_not
def test_a_stop_in_reasoning_that_the_model_opens_ends_nothing(engine):
    kept = "<think>a < b; so</think>b"
    case = Case([noise(0)], "off", tokens=40, forced=f"{kept}; a", sampling={"stop": ["<", ";"]})
    replies = engine.generate_together([replace(case, vision=v) for v in ("off", mvw(2), STRICT)])
    assert [reply["text"] for reply in replies] == [kept] * 3
