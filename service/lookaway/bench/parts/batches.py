"""What batches cost: in throughput, in the time to accept them, and in chat's first token."""

import argparse
import asyncio
import json
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from statistics import median
from tempfile import TemporaryFile
from typing import Any

import psutil
import pybase64
import uvloop

from lookaway.bench.images import photo, unique_url
from lookaway.bench.parts.gateway import body
from lookaway.bench.parts.service import (
    Running,
    chat_body,
    stream_times,
    whole_service,
)
from lookaway.bench.workloads import CPU, draw_image, random_model
from lookaway.client.api import Client
from lookaway.images.data_urls import encode_data_url
from lookaway.protocol.chat import CHAT
from lookaway.system.programs import REDIS


def submit(client: Client, bodies: Iterable[dict[str, Any]]) -> tuple[str, float]:
    """The batch's id, and the seconds from the start of its upload to its acknowledgement."""
    with TemporaryFile() as file:
        for number, request in enumerate(bodies):
            line = {"custom_id": str(number), "method": "POST", "url": CHAT, "body": request}
            file.write(json.dumps(line).encode() + b"\n")
        started = time.perf_counter()
        batch = client.create_chat_batch(file)
    assert batch["status"] == "in_progress", batch
    return batch["id"], time.perf_counter() - started


async def throughput(service: Running) -> None:
    """More items than run at once, so that the worker must keep refilling the engine."""
    items, tokens, small, client = 96, 96, photo(256, 192), Client(service.gateway)
    seconds: dict[bool, list[float]] = {True: [], False: []}
    async with Client(service.gateway) as gateway, Client(service.replica) as replica:
        await stream_times(gateway, body(unique_url(small, "PNG"), 8, False))
        for direct in [True, False, False, True] * 2:
            bodies = [chat_body(unique_url(small, "PNG"), tokens, direct) for _ in range(items)]
            encoded = [json.dumps(request).encode() for request in bodies]
            started = time.perf_counter()
            if direct:
                await asyncio.gather(*(stream_times(replica, b) for b in encoded))
            else:
                batch_id, _ = submit(client, bodies)
                while (batch := client.batch(batch_id))["progress"] < 1:
                    await asyncio.sleep(0.1)
                assert batch["request_counts"]["completed"] == items, batch
            seconds[direct].append(time.perf_counter() - started)
    for direct, runs in seconds.items():
        print("direct" if direct else "batch", *(f"{items / each:.2f}" for each in runs), "items/s")
    print(f"ratio {median(seconds[True]) / median(seconds[False]):.3f}")


@contextmanager
def watched(process: psutil.Process) -> Iterator[list[int]]:
    """Its memory in MiB, from now on."""
    memory, done = [process.memory_info().rss >> 20], threading.Event()

    def watch() -> None:
        while not done.wait(0.05):
            memory.append(process.memory_info().rss >> 20)

    threading.Thread(target=watch).start()
    try:
        yield memory
    finally:
        done.set()


def phone_photos(count: int) -> Iterator[str]:
    """Of 12 megapixels and 3 MB. A number after the image's end makes each file its own."""
    content = pybase64.b64decode(unique_url(photo(4032, 3024), "JPEG").partition(",")[2])
    for number in range(count):
        yield encode_data_url(content.ljust(3_000_000, b"\0") + b"%d" % number, "JPEG")


def photos(service: Running) -> None:
    gateway = service.gateway_process
    [redis] = [child for child in gateway.children() if REDIS in child.name()]
    bodies = (chat_body(url, 8, False) for url in phone_photos(1000))
    with watched(gateway) as gateway_mib, watched(redis) as redis_mib:
        _, seconds = submit(Client(service.gateway), bodies)
    print(f"1,000 photos of 3 MB: {seconds:.0f} s")
    for name, memory in (("gateway", gateway_mib), ("Redis", redis_mib)):
        print(f"{name} {memory[0]} MiB before, {max(memory)} MiB at most")


def accepting(service: Running) -> None:
    client, image = Client(service.gateway), unique_url(photo(96, 64), "JPEG")
    for items in (10_000, 100_000):
        # No two images are the same, so that none is stored for several items.
        bodies = (chat_body(f"{image}{n}", 8, False) for n in range(items))
        with watched(service.gateway_process) as memory:
            _, seconds = submit(client, bodies)
        print(
            f"{items:,} items of {len(image) // 1000} kB: {seconds:.1f} s, "
            f"{1e6 * seconds / items:.0f} us each;",
            f"gateway {memory[0]} MiB before, {max(memory)} MiB at most",
        )


async def chat_under_load(service: Running) -> None:
    client, small = Client(service.gateway), photo(256, 192)

    async def waits(count: int, image: Any) -> list[float]:
        found = []
        for number in range(count):
            sent, first, *_ = await stream_times(gateway, body(image(number), 1, False))
            found.append(1000 * (first - sent))
            await asyncio.sleep(0.37)
        return sorted(found)

    async with Client(service.gateway) as gateway:
        idle = median(await waits(15, lambda number: unique_url(small, "PNG")))
        chunk = median(await waits(7, lambda number: draw_image(number, 448)))
        print(f"idle {idle:.0f} ms; one chunk {chunk:.0f} ms; target {2 * idle + chunk:.0f} ms")
        for image_tokens in (448, 2048):
            bodies = (chat_body(draw_image(100 + n, image_tokens), 128, False) for n in range(400))
            batch_id, _ = submit(client, bodies)
            # At its start, the engine processes the images of all the items that it may hold.
            for phase in ("starting", "running"):
                loaded = await waits(30, lambda number: unique_url(small, "PNG"))
                print(
                    f"under a {phase} batch of {image_tokens}-token images: median "
                    f"{median(loaded):.0f} ms, ninth decile {loaded[26]:.0f} ms, longest "
                    f"{loaded[-1]:.0f} ms"
                )
            assert client.cancel_batch(batch_id)["status"] == "cancelled"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", choices=["throughput", "accepting", "photos", "chat"])


def run(args: argparse.Namespace) -> None:
    case = args.case
    flags = ["--batch-concurrency=0"] if case in ("accepting", "photos") else []
    with random_model(CPU) as (model, options):
        options |= {"max_running_requests": 32} if case == "throughput" else {}
        with whole_service(model, options, *flags) as service:
            if case == "accepting":
                accepting(service)
            elif case == "photos":
                photos(service)
            else:
                uvloop.run(
                    throughput(service) if case == "throughput" else chat_under_load(service)
                )
