"""A re-prefill equals `transformers` on the rebuilt embeddings, and the client sees none of it."""

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, mvw, restore, tvc
from tests.support.images import noise
from tests.support.setups import PLAIN, POOL_TOKENS, on, on_both_replays

BRIDGE_TOKENS = len("Let me see the image again:")


@on()
def test_reprefills_match_the_reference(engine):
    two = chat_prompt("First ", IMAGE, " and, rather later, ", IMAGE, " Compare them.")
    uneven = noise(0, 352, 224)
    engine.assert_all_exact(
        [
            *(Case([uneven], tvc(5, pool=pool)) for pool in (1, 2, 4)),
            Case([noise(1, 320, 96), noise(2, 64, 288)], tvc(0, pool=2), two),
            Case([noise(3, 640, 512)], tvc(4, 5, 9, pool=1, after=2)),
            Case([noise(4)], tvc(3, after=8), IMAGE),
            Case([uneven], restore(2, 5)),
            Case([uneven], None),
        ]
    )


@on(where=lambda setup: setup.logprobs)
def test_a_reprefill_one_token_late_does_not_match(engine):
    case = Case([noise(0)], tvc(7))
    reply = engine.generate(case)
    assert engine.error(case, reply, [(6, "reprefill")]) > 1


@on(where=lambda setup: setup.caches and not setup.forces_retraction)
def test_after_a_radix_hit(engine):
    first = Case([noise(0, 480, 384)], "off", chat_prompt(IMAGE, "What does it show? " * 4))
    engine.generate(first)
    case = Case(first.images, tvc(3), first.prompt)
    reply = engine.generate(case)
    assert reply["meta_info"]["cached_tokens"] > reply["meta_info"]["vision"]["image_tokens"]
    engine.assert_exact(case, reply)


@on_both_replays()
def test_retraction_before_and_after_a_reprefill(engine, evict):
    case = Case([noise(0, 480, 320)], tvc(50, after=120, pool=2), tokens=180)
    reply = engine.generate_with_retractions(case, [2, 55, 125], evict)
    assert reply["meta_info"]["num_retractions"] == 3
    engine.assert_exact(case, reply)


@on(where=lambda setup: setup.forces_retraction)
def test_retraction_at_every_distance_from_a_reprefill(engine):
    cases = [Case([noise(n % 2)], tvc(n, after=6, pool=2), tokens=30) for n in range(12)]
    replies = engine.assert_all_exact(cases)
    assert sum(reply["meta_info"]["num_retractions"] for reply in replies) >= 6


@on(PLAIN)
def test_the_stream_is_unbroken_and_the_usage_is_the_clients(engine):
    case = Case([noise(0)], tvc(5, pool=2))
    prompt = engine.generate(Case(case.images, mvw(1)))["meta_info"]["prompt_tokens"]
    engine.post("/flush_cache?timeout=30")
    chunks = list(engine.stream(engine.body(case)))
    text, meta = chunks[-1]["text"], chunks[-1]["meta_info"]
    assert all(text.startswith(chunk["text"]) for chunk in chunks)
    assert text == engine.tokenizer.decode(chunks[-1]["output_ids"])
    assert (len(text), meta["prompt_tokens"], meta["num_retractions"]) == (16, prompt, 0)

    # 8 x 6 image tokens become 4 x 3, and the tree still has the text in front of the image.
    rebuilt, cached = prompt - 48 + 12 + BRIDGE_TOKENS, len("_user\nLook: ")
    report = meta["vision"]
    assert report["recomputed_tokens"] == rebuilt + 6 - cached
    assert report["kv_reads"] - report["kv_reads_kept"] == 2 * 10 * (rebuilt - prompt)


@on(PLAIN)
def test_a_stop_string_across_the_reprefill(engine):
    text = engine.generate(Case([noise(0)], tvc(5)))["text"]
    reply = engine.generate(Case([noise(0)], tvc(5), sampling={"stop": [text[3:9], "again"]}))
    assert reply["text"] == text[:3]


@on(PLAIN)
def test_penalties_remember_the_output_so_far(engine):
    """The bias has worn off by the re-prefill, and must not come back with it."""
    sampling = {"frequency_penalty": 2.0}
    case = Case([noise(0)], tvc(25), tokens=40, sampling=sampling, bias={"a": 30.0})
    plain = Case([noise(1)], tvc(25), tokens=40)
    penalised, unpenalised = engine.generate_together([case, plain])
    assert penalised["text"][:25].count("a") > 10
    assert penalised["text"][25:].count("a") < 5
    engine.assert_exact(plain, unpenalised)


@on(PLAIN)
def test_a_reprefill_that_would_overflow_is_left_out(engine):
    prompt = chat_prompt(IMAGE, "x" * (POOL_TOKENS - 110))
    case = Case([noise(0)], tvc(5, pool=1), prompt)
    reply = engine.generate(case)
    assert reply["meta_info"]["vision"]["events"] == [
        {"at": 5, "kind": "reprefill_left_out", "reason": "context"}
    ]
    assert len(reply["output_ids"]) == 16
    assert engine.error(case, reply, []) < engine.setup.tolerance

    pooled = Case(case.images, tvc(5, pool=4), prompt)
    engine.assert_exact(pooled, engine.generate(pooled))


@on(PLAIN)
def test_an_answer_with_no_limit_fills_the_context_behind_the_bridge(engine):
    prompt = chat_prompt(IMAGE, "x" * (POOL_TOKENS - 140))
    case = Case([noise(0)], tvc(5, pool=1), prompt, sampling={"max_new_tokens": None})
    reply = engine.generate(case)
    meta = reply["meta_info"]
    assert meta["finish_reason"]["type"] == "length"
    assert 0 < POOL_TOKENS - meta["prompt_tokens"] - BRIDGE_TOKENS - meta["completion_tokens"] < 4
    assert engine.error(case, reply, [(5, "reprefill")]) < engine.setup.tolerance
