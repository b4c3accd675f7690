"""A whole service for a benchmark, with a way round its gateway."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from lookaway.bench.processes import address_of, engine_processes
from lookaway.bench.workloads import WRITE_TEXT
from lookaway.client.api import Client
from lookaway.client.own_service import own_service
from lookaway.protocol.address import Address
from lookaway.protocol.chat import CHAT


@dataclass(frozen=True)
class Running:
    gateway: Address
    replica: Address
    gateway_process: psutil.Process


@contextmanager
def whole_service(model: Path | str, options: dict[str, Any], *flags: str) -> Iterator[Running]:
    with tempfile.TemporaryDirectory() as folder:
        own = [
            f"--model={model}",
            f"--data-dir={folder}",
            f"--engine-options={json.dumps(options)}",
        ]
        with own_service([*own, *flags]) as gateway:
            engine = engine_processes(psutil.Process())[0]
            parent = engine.parent()
            assert parent
            yield Running(gateway, address_of(engine), parent)


def chat_body(image_url: str | None, tokens: int, direct: bool, **fields: Any) -> dict[str, Any]:
    """The same work under `auto`, as the gateway or the replica wants it asked."""
    images = [{"type": "image_url", "image_url": {"url": image_url}}] if image_url else []
    return {
        "model": "default",
        "messages": [{"role": "user", "content": [*images, {"type": "text", "text": "Solve it."}]}],
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0,
        **WRITE_TEXT,
        **({"custom_params": {"vision": "auto"}} if direct else {}),
        **fields,
    }


async def stream_times(
    client: Client, body: bytes, times: list[float] | None = None
) -> list[float]:
    """When the request was sent, and when each chunk of its reply came."""
    times = [] if times is None else times
    times.append(time.perf_counter())
    async for _ in client.events_async(CHAT, body):
        times.append(time.perf_counter())
    return times
