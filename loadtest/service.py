"""A whole service for a benchmark, with a way round its gateway, and a client for both."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from lookaway.own_service import Address, own_service
from radix_ext.testing.parts import BYTE_VOCABULARY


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
            children = psutil.Process().children(recursive=True)
            engine = next(child for child in children if "--model-path" in child.cmdline())
            arguments = engine.cmdline()
            port, key_file = (arguments[arguments.index(f) + 1] for f in ("--port", "--config"))
            key = json.loads(Path(key_file).read_text())["api-key"]
            parent = engine.parent()
            assert parent
            yield Running(gateway, Address(f"http://127.0.0.1:{port}", key), parent)


def chat_body(image_url: str | None, tokens: int, direct: bool, **fields: Any) -> dict[str, Any]:
    """The same work under `auto`, as the gateway or the replica wants it asked."""
    images = [{"type": "image_url", "image_url": {"url": image_url}}] if image_url else []
    return {
        "model": "default",
        "messages": [{"role": "user", "content": [*images, {"type": "text", "text": "Solve it."}]}],
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0,
        # Random weights may repeat a byte that is no text, for which no chunk is sent.
        "logit_bias": {str(BYTE_VOCABULARY["a"]): 100},
        **({"custom_params": {"vision": "auto"}} if direct else {}),
        **fields,
    }


def new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(1800)
    )


async def stream_times(
    session: aiohttp.ClientSession, to: Address, body: bytes, times: list[float] | None = None
) -> list[float]:
    """When the request was sent, and when each piece of its reply came."""
    times = [] if times is None else times
    times.append(time.perf_counter())
    headers = to.headers | {"Content-Type": "application/json"}
    async with session.post(f"{to.url}/v1/chat/completions", data=body, headers=headers) as reply:
        assert reply.ok, await reply.text()
        async for piece in reply.content.iter_any():
            assert b'{"error"' not in piece, piece
            times.append(time.perf_counter())
    return times
