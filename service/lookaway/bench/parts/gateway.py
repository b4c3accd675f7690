"""What the gateway costs, beside calling its own replica directly."""

import argparse
import asyncio
import base64
import json
import time
from collections.abc import Callable
from dataclasses import replace
from statistics import median
from typing import Any

import numpy as np
import uvloop

from lookaway.bench.images import photo, unique_url
from lookaway.bench.parts.service import (
    Running,
    chat_body,
    stream_times,
    whole_service,
)
from lookaway.bench.workloads import CPU, random_model
from lookaway.client.api import Client
from lookaway.examples import draw_bar_chart
from lookaway.images.files import ImageFile
from lookaway.models.model import CPU_MODEL


def body(url: str | None, tokens: int, direct: bool, **fields: Any) -> bytes:
    return json.dumps(chat_body(url, tokens, direct, stream=True, **fields)).encode()


async def first_token(service: Running) -> None:
    cases = {
        "256x192 PNG photo": (photo(256, 192), "PNG"),
        "512x384 JPEG photo": (photo(512, 384), "JPEG"),
        "360x270 transparent PNG chart": (draw_bar_chart().reduce(2).convert("RGBA"), "PNG"),
        "720x540 PNG chart": (draw_bar_chart(), "PNG"),
    }
    async with Client(service.gateway) as gateway, Client(service.replica) as replica:
        for name, (image, image_format) in cases.items():
            waits: dict[bool, list[float]] = {True: [], False: []}
            for direct in [True, False, False, True] * 40:
                request = body(unique_url(image, image_format), 1, direct)
                to = replica if direct else gateway
                sent, first, *_ = await stream_times(to, request)
                waits[direct].append(1000 * (first - sent))
                await asyncio.sleep(0.02)
            added = median(b - a for a, b in zip(waits[True], waits[False], strict=True))
            print(f"{name}: direct {median(waits[True]):.1f} ms, the gateway adds {added:.1f} ms")


async def throughput(service: Running, image: Callable[[], str], clients: int, tokens: int) -> None:
    seconds: dict[bool, list[float]] = {True: [], False: []}
    cpu_before = sum(service.gateway_process.cpu_times()[:2])
    async with Client(service.gateway) as gateway, Client(service.replica) as replica:
        await stream_times(gateway, body(image(), 8, False))
        await stream_times(replica, body(image(), 8, True))
        for direct in [True, False, False, True] * 3:
            to = replica if direct else gateway
            requests = [body(image(), tokens, direct) for _ in range(clients)]
            started = time.perf_counter()
            await asyncio.gather(*(stream_times(to, request) for request in requests))
            seconds[direct].append(time.perf_counter() - started)
    cpu = sum(service.gateway_process.cpu_times()[:2]) - cpu_before
    for direct, runs in seconds.items():
        rates = sorted(clients * tokens / each for each in runs)
        name = "direct" if direct else "gateway"
        print(f"{name}: {median(rates):.0f} tokens/s ({rates[0]:.0f} to {rates[-1]:.0f})")
    print(f"ratio {median(seconds[True]) / median(seconds[False]):.3f}")
    a_token, share = cpu / (6 * clients * tokens), cpu / sum(seconds[False])
    print(f"gateway CPU: {1e6 * a_token:.0f} us a token, {share:.1%} of a core")


async def open_streams(service: Running, count: int) -> None:
    """The engine's prefill of any image pauses its decoding, so that is measured beside it."""
    big = photo(8000, 6000)
    uploads = [unique_url(big, "JPEG") for _ in range(3)]
    shrunk = ImageFile(base64.b64decode(uploads[2].partition(",")[2]), "").for_model(4 << 20).url
    low = chat_body(uploads[0], 1, False, stream=True)
    low["messages"][0]["content"][0]["image_url"]["detail"] = "low"
    cases = {
        "nothing": (service.gateway, None),
        "48 MP, shrunk to 256 tokens": (service.gateway, json.dumps(low).encode()),
        "48 MP, shrunk to 4,096 tokens": (service.gateway, body(uploads[1], 1, False)),
        "4,096 tokens, to the replica": (service.replica, body(shrunk, 1, True)),
    }
    streams: list[list[float]] = [[] for _ in range(count)]
    async with Client(service.gateway) as gateway, Client(service.replica) as replica:
        request = body(None, 2000, False)
        tasks = [asyncio.create_task(stream_times(gateway, request, times)) for times in streams]
        while min(map(len, streams)) < 3:
            await asyncio.sleep(0.1)
        memory = service.gateway_process.memory_info().rss >> 20
        print(f"{count} streams open; gateway {memory} MiB; upload {len(uploads[0]) >> 20} MiB")
        gateway.call("GET", "/health")  # The first call sets up the connection.
        for name, (to, upload) in cases.items():
            counts, health = [len(times) for times in streams], []
            work = asyncio.ensure_future(
                stream_times(replica if to == service.replica else gateway, upload)
                if upload
                else asyncio.sleep(5)
            )
            while not work.done():
                started = time.perf_counter()
                await asyncio.to_thread(gateway.call, "GET", "/health")
                health.append(time.perf_counter() - started)
                await asyncio.sleep(0.02)
            await asyncio.gather(work, asyncio.sleep(1))
            assert not (ended := [task.result() for task in tasks if task.done()]), len(ended)
            gap = max(np.diff(t[seen - 1 :]).max() for t, seen in zip(streams, counts, strict=True))
            print(f"{name}: longest gap {gap:.2f} s, slowest /health {1000 * max(health):.0f} ms")
        for task in tasks:
            task.cancel()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", choices=["first-token", "throughput", "real-weights", "streams"])


def run(args: argparse.Namespace) -> None:
    case, small = args.case, photo(256, 192)
    if case == "real-weights":
        with whole_service(CPU_MODEL, {}) as service:
            shared = unique_url(small, "PNG")
            uvloop.run(throughput(service, lambda: shared, clients=16, tokens=64))
        return
    # For 500 streams at once, the tests' model of two layers and one KV head.
    crowd = {"max_running_requests": 512, "max_total_tokens": 1_100_000}
    work = replace(CPU, text={}, server=CPU.server | crowd) if case == "streams" else CPU
    with random_model(work) as (model, options), whole_service(model, options) as service:
        if case == "throughput":
            uvloop.run(throughput(service, lambda: unique_url(small, "PNG"), 32, 256))
        else:
            uvloop.run(open_streams(service, 500) if case == "streams" else first_token(service))
