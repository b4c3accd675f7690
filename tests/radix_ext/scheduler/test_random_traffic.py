"""Seeded mixes of arrivals, shared images, glimpses, revisits, checks, aborts, retractions and
tenants.

SGLang checks free + cached + live = total at every step, and stops if it fails.
"""

import random
import time
from concurrent.futures import ThreadPoolExecutor, wait

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, checked, mvw, restore, tvc
from tests.support.images import noise
from tests.support.setups import CHECKED_SETUPS, RANDOM_SETUPS, on

SENDERS = [{"cache_salt": tenant, "priority": rank} for tenant in "aab" for rank in (0, 20, 20)]


def draw_case(rng, gallery, setup):
    images = rng.sample(gallery, rng.choice([0, 1, 1, 1, 2]))
    texts = [
        rng.choice(["", "Hm. ", "Consider this closely. " * 5]) for _ in range(len(images) + 1)
    ]
    after, revisits = rng.randrange(rng.choice([2, 8, 8, 60])), rng.sample(range(40), 3)
    looks = restore(after, *revisits, look_for=rng.randint(1, 20))
    rebuilds = tvc(*revisits[:2], after=after, pool=rng.choice([1, 2, 4]))
    glimpse = rng.choice([0, 0.125, 0.6, 0.95])
    # In half precision, rounding could give the reference another glimpse.
    glimpses = rng.choice([looks, mvw(after)]) | {"glimpse": 0 if setup.gpu else glimpse}
    checks = checked(after, glimpse=glimpse, tolerance=rng.choice([1, 2, 1000]))
    vision = rng.choice([None, "off", mvw(after), looks, looks, rebuilds, glimpses, *[checks] * 4])
    case = Case(images, vision, chat_prompt(IMAGE.join(texts)), tokens=rng.randint(1, 90))
    if case.is_checked and rng.random() < 0.5:
        case.sampling = {"temperature": 0.7, "sampling_seed": after, "presence_penalty": 1.0}
    return case


def count_checks(reply):
    return reply["meta_info"].get("vision", {}).get("checks", 0)


def send_until_checked(engine, case, is_quiet):
    """A retraction drops a draft, and may drop all of the mix's. The last of these meets none."""
    replies = []
    while True:
        is_last = is_quiet() or not engine.setup.has_host_memory
        replies.append(engine.generate(case))
        if is_last or count_checks(replies[-1]):
            return replies


@on(*RANDOM_SETUPS, *(setup for setup in CHECKED_SETUPS if setup.name.endswith("no-overlap")))
def test_every_reply_matches_the_reference(engine):
    rng = random.Random(engine.setup.name)
    gallery = [noise(n, 32 * rng.randint(2, 18), 32 * rng.randint(2, 18)) for n in range(6)]
    plans = [
        (
            draw_case(rng, gallery, engine.setup),
            rng.random(),
            rng.choice([None] * 4 + [rng.randrange(12)]),
        )
        for _ in range(32)
    ]

    def run(rid, case, arrival, abort_at):
        time.sleep(arrival)
        sender = random.Random(rid).choice(SENDERS) if engine.setup.has_priorities else {}
        for reply in engine.stream(engine.body(case) | {"rid": rid} | sender):
            if abort_at is not None and len(reply["output_ids"]) > abort_at:
                engine.post("/abort_request", {"rid": rid})
                abort_at = None
        return reply

    def retract_now_and_then():
        for _ in range(40):
            time.sleep(rng.uniform(0.02, 0.3))
            if not all(future.done() for future in futures):
                engine.retract_all()
        wait(futures)

    short = Case(gallery[:1], checked(after=1), tokens=4)
    with ThreadPoolExecutor(len(plans) + 1) as pool:
        futures = [pool.submit(run, f"{n}.", *plan) for n, plan in enumerate(plans)]
        retracting = pool.submit(retract_now_and_then)
        time.sleep(1)  # All have been sent by then.
        shorts = send_until_checked(engine, short, retracting.done)
    retracting.result()
    replies = [future.result() for future in futures]

    for (case, _, abort_at), reply in zip(plans, replies, strict=True):
        if reply["meta_info"]["finish_reason"]["type"] == "abort":
            assert abort_at is not None
        else:
            engine.assert_exact(case, reply)
    for reply in shorts:
        engine.assert_exact(short, reply)
    assert any(reply["meta_info"].get("num_retractions") for reply in replies)
    assert any(map(count_checks, replies + shorts)) == engine.setup.has_host_memory
    engine.wait_until_nothing_is_held()
