"""What Ray costs, beside the same service without it."""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import psutil
import uvloop

from lookaway.bench.images import photo, unique_url
from lookaway.bench.parts.gateway import body
from lookaway.bench.parts.service import stream_times, whole_service
from lookaway.bench.workloads import CPU, random_model
from lookaway.client.api import Client
from lookaway.models.model import CPU_MODEL
from lookaway.protocol.address import Address
from lookaway.system.ports import reserve_port, url_of
from lookaway.system.processes import kill_group, start, start_python
from lookaway.system.programs import REDIS, find_program

_WITHOUT = "without Ray"


class Contender(NamedTuple):
    """Stopped between its runs, so that Ray's housekeeping is charged to Ray alone."""

    address: Address
    processes: list[psutil.Process]

    def stop(self) -> None:
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def resume(self) -> None:
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def cpu_seconds(self) -> dict[str, float]:
        """By part. The rest is Ray's."""
        seconds: dict[str, float] = defaultdict(float)
        for process in self.processes:
            with suppress(psutil.Error):
                command = " ".join(process.cmdline())
                parts = {"sglang": "engine", ":Gateway": "gateway", "lookaway serve": "gateway"}
                part = next((part for word, part in parts.items() if word in command), "rest")
                seconds[part] += sum(process.cpu_times()[:2])
        return seconds

    def microseconds_each(self, before: dict[str, float], count: int) -> str:
        spent = sorted(self.cpu_seconds().items())
        return ", ".join(f"{part} {1e6 * (now - before[part]) / count:.0f}" for part, now in spent)


@contextmanager
def behind_proxy(model: Path | str, options: dict[str, Any], cores: int) -> Iterator[Address]:
    with tempfile.TemporaryDirectory() as folder, reserve_port("127.0.0.1") as reserved:
        address = Address(url_of(reserved), secrets.token_hex(24))
        settings = {"model": str(model), "engine_options": options, "cpus_per_replica": cores}
        env = {
            "LOOKAWAY_API_KEYS": address.key,
            "LOOKAWAY_REDIS_URL": f"unix://{folder}/sock",
            "LOOKAWAY_DATA_DIR": folder,
        }
        store = [
            str(find_program(REDIS)),
            "--port",
            "0",
            "--unixsocket",
            "sock",
            "--logfile",
            "log",
        ]
        redis = start(store, cwd=folder)
        script = str(Path(__file__).with_name("behind_proxy.py"))
        arguments = [script, str(reserved.getsockname()[1]), json.dumps(settings)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        ray = start_python(arguments, env=os.environ | env, **pipes)
        try:
            assert ray.stdout
            assert b"Deployed.\n" in iter(ray.stdout.readline, b"")
            time.sleep(0.5)  # Until the gateway has seen the replica.
            yield address
        finally:
            ray.communicate()
            kill_group(redis)


@contextmanager
def contenders(model: Path | str, options: dict[str, Any]) -> Iterator[dict[str, Contender]]:
    """One replica each, on all cores."""
    found: dict[str, Contender] = {}
    with ExitStack() as stack:
        starts: dict[str, Callable[[], Address]] = {
            _WITHOUT: lambda: stack.enter_context(whole_service(model, options)).gateway,
            "--replicas 1": lambda: (
                stack.enter_context(whole_service(model, options, "--replicas=1")).gateway
            ),
            "behind Serve's proxy": lambda: stack.enter_context(
                behind_proxy(model, options, len(os.sched_getaffinity(0)))
            ),
        }
        for name, start_one in starts.items():
            others, started = set(psutil.Process().children(recursive=True)), time.perf_counter()
            address = start_one()
            ours = [p for p in psutil.Process().children(recursive=True) if p not in others]
            memory = sum(process.memory_full_info().pss for process in ours) >> 20
            print(f"{name}: ready in {time.perf_counter() - started:.0f} s, with {memory} MiB")
            found[name] = Contender(address, ours)
        for contender in found.values():
            contender.stop()
            stack.callback(contender.resume)
        yield found


def in_rotation(found: dict[str, Contender], rounds: int) -> Iterator[tuple[str, Contender]]:
    for number in range(rounds):
        for name, contender in list(found.items())[:: (-1) ** number]:
            contender.resume()
            time.sleep(1.5)  # Its overdue timers fire first.
            yield name, contender
            contender.stop()


async def first_token(found: dict[str, Contender]) -> None:
    images = {"256x192 PNG": (photo(256, 192), "PNG"), "512x384 JPEG": (photo(512, 384), "JPEG")}
    waits: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    before = {name: contender.cpu_seconds() for name, contender in found.items()}
    for name, contender in in_rotation(found, 12):
        async with Client(contender.address) as client:
            for case, image in list(images.items()) * 10:
                request = body(unique_url(*image), 1, False)
                sent, first, *_ = await stream_times(client, request)
                waits[case][name].append(1000 * (first - sent))
                await asyncio.sleep(0.02)
    for case, by_name in waits.items():
        for name, samples in by_name.items():
            added = median(samples) - median(by_name[_WITHOUT])
            print(f"{case}, {name}: {median(samples):.1f} ms, {added:+.1f}")
    for name, contender in found.items():
        count = sum(len(by_name[name]) for by_name in waits.values())
        print(f"{name}: CPU us a request: {contender.microseconds_each(before[name], count)}")


async def throughput(found: dict[str, Contender], shared: bool, clients: int, tokens: int) -> None:
    image, rounds = photo(256, 192), 6
    url = unique_url(image, "PNG")
    seconds: dict[str, list[float]] = defaultdict(list)
    before: dict[str, dict[str, float]] = {}
    for name, contender in in_rotation(found, rounds + 1):
        urls = [url if shared else unique_url(image, "PNG") for _ in range(clients)]
        requests = [body(each, tokens, False) for each in urls]
        async with Client(contender.address) as client:
            started = time.perf_counter()
            await asyncio.gather(*(stream_times(client, r) for r in requests))
        if name in before:  # The first round warms up.
            seconds[name].append(time.perf_counter() - started)
        before.setdefault(name, contender.cpu_seconds())
    for name, runs in seconds.items():
        rates = sorted(clients * tokens / each for each in runs)
        ratio = median(base / each for base, each in zip(seconds[_WITHOUT], runs, strict=True))
        costs = found[name].microseconds_each(before[name], rounds * clients * tokens)
        print(
            f"{name}: {median(rates):.0f} tokens/s ({rates[0]:.0f} to {rates[-1]:.0f}), "
            f"ratio {ratio:.3f}; CPU us a token: {costs}"
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("case", choices=["first-token", "throughput", "real-weights"])


def run(args: argparse.Namespace) -> None:
    if args.case == "real-weights":
        with contenders(CPU_MODEL, {}) as found:
            uvloop.run(throughput(found, shared=True, clients=16, tokens=64))
    else:
        with random_model(CPU) as (model, options), contenders(model, options) as found:
            if args.case == "first-token":
                uvloop.run(first_token(found))
            else:
                uvloop.run(throughput(found, shared=False, clients=32, tokens=256))
