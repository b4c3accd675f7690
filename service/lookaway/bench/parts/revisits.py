"""What a revisit costs, as pauses in the client's stream, and what watching for cues costs."""

import argparse
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

from lookaway.bench.timing import generate
from lookaway.bench.workloads import DEFAULT, draw_image, serve
from lookaway.client.api import Client
from lookaway.core.terminal import print_table
from radix_ext.policy.option import parse_option
from radix_ext.policy.profiles import find_profile
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.rules import resolve
from radix_ext.policy.schedule import Schedule

REVISITS = list(range(20, 200, 20))
RESTORE = {"policy": "mvw", "after": 2, "revisit_at": REVISITS, "look_for": 8}
# The image at its full size. Where its embeddings are cached, this leaves out the vision tower.
PREFILL = {"policy": "tvc", "revisit_at": REVISITS, "pool": 1}
CUED = {"policy": "mvw", "after": 0, "revisit": "restore"}
IMAGE_TOKENS = 2048
RUNNING = 64
THOUGHTS = "So the angle at the top of this triangle is 40, and we look for the other side. "


def gaps(times: list[float]) -> list[float]:
    return [1000 * (later - earlier) for earlier, later in pairwise(times)]


def pause(times: list[float]) -> float:
    """The median of the longest gaps, of which each revisit causes one, over the usual gap."""
    ordered = sorted(gaps(times))
    return statistics.median(ordered[-len(REVISITS) :]) - statistics.median(ordered)


def revisit(client: Client, vision: dict[str, Any]) -> tuple[float, float]:
    """The pause in ms for the request that revisits, and for one that decodes beside it."""
    image, tokens = draw_image(0, IMAGE_TOKENS), REVISITS[-1] + 20
    generate(client, image, 30, vision)
    with ThreadPoolExecutor() as pool:
        bystander = pool.submit(generate, client, image, tokens, {"policy": "mvw", "after": 0})
        _, times, meta, _ = generate(client, image, tokens, vision)
    assert bool(meta["vision"]["recomputed_tokens"]) == (vision is PREFILL), meta
    return pause(times), pause(bystander.result().times)


def decode_step(client: Client) -> float:
    """In ms. The images are small and withdrawn, which makes the step as short as it gets."""
    image, vision = draw_image(0, 64), CUED
    with ThreadPoolExecutor(RUNNING) as pool:
        streams = list(
            pool.map(lambda _: generate(client, image, 200, vision).times, range(RUNNING))
        )
    return statistics.median(gap for times in streams for gap in gaps(times))


def watching(steps: int = 2000) -> float:
    """The ms that one step spends on the requests' schedules, markers and cues both."""
    profile = find_profile(["Qwen3VLForConditionalGeneration"])
    assert profile.markers
    vocabulary = [f" {word}".encode() for word in THOUGHTS.split()]
    output = [step % len(vocabulary) for step in range(steps)]
    option = parse_option(CUED)
    rules = resolve(option, profile)
    schedules = [
        Schedule(rules, vocabulary, ReasoningTracker(profile.markers, vocabulary, []))
        for _ in range(RUNNING)
    ]
    started = time.perf_counter()
    for step in range(steps):
        for schedule in schedules:
            schedule.advance(output, step)
    return 1000 * (time.perf_counter() - started) / steps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    with serve(DEFAULT) as replica, Client(replica.address) as client:
        pauses = {"prefill": revisit(client, PREFILL), "tree": revisit(client, RESTORE)}
        step = decode_step(client)
    with serve(DEFAULT, disable_radix_cache=True) as replica, Client(replica.address) as client:
        pauses["host"] = revisit(client, RESTORE)

    cells = [["the image comes from", "pause, ms", "prefill over it", "beside it, ms"]]
    for source, (own, beside) in pauses.items():
        cells.append([source, f"{own:.1f}", f"{pauses['prefill'][0] / own:.0f}x", f"{beside:.1f}"])
    print_table(cells)
    cost = watching()
    print(f"Watching for cues takes {cost:.2f} ms, {cost / step:.1%} of a {step:.1f} ms step")
