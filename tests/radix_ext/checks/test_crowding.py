"""The bound holds through retractions, aborts and a full pool. `auto` checks only under load."""

from dataclasses import replace

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import QUESTION, TWO_IMAGES, Case, checked, report, total
from tests.support.images import noise, oblongs
from tests.support.setups import CHECKED_SETUPS, PLAIN, POOL_TOKENS, on

LENIENT = checked(1, tolerance=1e30)


@on(*CHECKED_SETUPS, where=lambda setup: setup.logprobs and not setup.forces_retraction)
def test_a_retraction_drops_the_draft(engine):
    sampling = {"frequency_penalty": 0.3}
    case = Case(oblongs(), LENIENT, TWO_IMAGES, 90, sampling, forced="Hm. " * 8)
    reply = engine.generate_with_retractions(case, [8], evict=True)
    engine.assert_exact(case, reply)
    assert reply["text"].startswith(case.forced)
    assert reply["meta_info"]["num_retractions"] >= 1
    assert report(reply)["dropped_tokens"] > report(reply)["rejections"] == 0


@on(where=lambda setup: setup.forces_retraction and setup.has_host_memory)
def test_retraction_at_every_distance_from_a_check(engine):
    seeded = {"temperature": 0.8, "top_p": 0.9, "sampling_seed": 7, "frequency_penalty": 0.5}
    extras = [{}, {"sampling": seeded}, {"forced": "Hm. It shows noise."}]
    cases = [
        Case([noise(n % 2)], checked(n, glimpse=0.5), tokens=50, **extras[n % 3]) for n in range(12)
    ]
    replies = engine.assert_all_exact(cases)
    assert total(replies, "rejections") >= 3
    assert sum(reply["meta_info"]["num_retractions"] for reply in replies) >= 3

    # Above, chance decides whether the victim is drafting. These draft from start to end.
    replies = engine.assert_all_exact([Case([noise(n)], LENIENT, tokens=50) for n in range(3)])
    assert total(replies, "dropped_tokens") > total(replies, "rejections") == 0


@on(*CHECKED_SETUPS)
def test_an_abort_in_a_draft_sends_none_of_it_and_leaves_nothing_held(engine):
    case = Case([noise(3)], checked(1, glimpse=0.999), tokens=1500)
    aborted = False
    engine.slow_down(0.005)
    for reply in engine.stream(engine.body(case) | {"rid": "doomed"}):
        if len(reply["output_ids"]) > 8 and not aborted:
            engine.post("/abort_request", {"rid": "doomed"})
            aborted = True
    assert reply["meta_info"]["finish_reason"]["type"] == "abort"
    engine.assert_checked(case, reply)
    engine.wait_until_nothing_is_held()


@on(*CHECKED_SETUPS, where=lambda setup: setup.name.endswith(("plain", "no-overlap")))
def test_images_that_do_not_fit_together_are_checked_in_turn(engine):
    """Three are shared with a request that keeps failing."""
    images = [noise(n, 448, 448) for n in range(11)]
    cases = [Case([image], LENIENT, IMAGE, 30) for image in images]
    cases += [Case([image], checked(3), IMAGE, 30) for image in images[:3]]
    replies = engine.assert_all_exact(cases)
    assert total(replies[:11], "image_tokens") > POOL_TOKENS
    assert total(replies, "checks") >= len(cases)


@on(where=lambda setup: not setup.has_host_memory)
def test_with_no_room_on_the_host_the_image_stays(engine):
    [reply] = engine.assert_all_exact([Case([noise(0)], checked(tolerance=1), tokens=50)])
    counts = report(reply)
    assert (counts["events"], counts["checks"]) == ([], 0)
    assert counts["kv_reads"] == counts["kv_reads_kept"]


@on(where=lambda setup: not setup.caches and not setup.gpu)
def test_only_the_images_that_fit_on_the_host_leave(engine):
    """It has room for one of these."""
    cases = [Case([noise(seed, 640, 640)], LENIENT, tokens=20) for seed in (0, 0, 1)]
    checks = [report(reply)["checks"] for reply in engine.assert_all_exact(cases)]
    assert [count > 0 for count in checks] == [True, True, False]


@on(PLAIN)
def test_auto_is_off_on_an_idle_engine_unless_it_is_given_after(engine):
    case = Case([noise(0, 1024, 1024)], "auto", QUESTION, 70)
    idle, kept = (engine.generate(each) for each in (case, replace(case, vision="off")))
    assert idle["output_ids"] == kept["output_ids"]
    assert report(idle) == report(kept) | {"policy": "auto"}

    old_fields = {"revisit": "reprefill", "revisit_at": [5], "for_answer": True, "pool": 2}
    told = Case([noise(0)], {"policy": "auto", "after": 3, **old_fields})
    [reply] = engine.assert_all_exact([told])
    assert report(reply)["events"][0] == {"at": 3, "kind": "withdraw", "reason": "after"}
    assert report(reply)["checks"]


@on(PLAIN)
def test_in_a_short_pool_auto_checks_large_images_and_keeps_small_ones(engine):
    large, small = noise(0, 1024, 1024), noise(1, 992, 1024)
    for image, is_checked in ((large, True), (small, False)):
        cases = [Case([image], "auto", QUESTION, 70), Case([], "off", "Hm. " * 170, 70)]
        reply, _ = engine.generate_together(cases)
        assert bool(report(reply)["checks"]) == is_checked
        if is_checked:
            engine.assert_exact(cases[0], reply)


@on(*CHECKED_SETUPS, where=lambda setup: setup.family in ("kimi", "mllama"))
def test_a_check_takes_from_the_host_what_the_tree_has_dropped(engine):
    """The third long prompt starts when the others end, and needs the withdrawn image's room."""
    case = Case([noise(0)], LENIENT, QUESTION, 40)
    crowd = [Case([], None, letter * 800, 4) for letter in "abc"]
    reply, *_ = engine.generate_together([case, *crowd])
    engine.assert_exact(case, reply)
    assert (report(reply)["checks"], reply["meta_info"]["num_retractions"]) == (2, 0)
