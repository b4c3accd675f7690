"""`generate` of `transformers` on whole batches. It runs in this process, with no HTTP."""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pybase64
from PIL import Image

from lookaway.bench.contenders import Ask, Engine, five_tile_photos
from lookaway.bench.timing import QUESTION, TimedAnswer
from lookaway.bench.workloads import Work
from lookaway.models.model import CPU_MODEL, Model


def batched_transformers() -> Engine:
    settings = {
        "dtype": "bfloat16",
        "attn_implementation": {"text_config": "eager", "vision_config": "sdpa"},
        "cache_implementation": "dynamic",
    }
    return Engine(_start, settings)


class _Clock:
    """A streamer. It is handed the prompts, and then each step's tokens."""

    def __init__(self) -> None:
        self.times: list[float] = []

    def put(self, tokens: object) -> None:
        self.times.append(time.perf_counter())

    def end(self) -> None:
        del self.times[0]


@contextmanager
def _start(cache_implementation: str, **loading: Any) -> Iterator[Ask]:
    from transformers import AutoModelForImageTextToText, AutoProcessor

    found = Model.find(CPU_MODEL)
    processor = AutoProcessor.from_pretrained(found.fetch(), **found.profile.processor_options)
    model = AutoModelForImageTextToText.from_pretrained(found.fetch(), **loading)
    content = [{"type": "image"}, {"type": "text", "text": QUESTION}]
    prompt = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )

    def answer(urls: list[str], tokens: int) -> list[TimedAnswer]:
        sent, clock = time.perf_counter(), _Clock()
        images = [[Image.open(io.BytesIO(pybase64.b64decode(url.split(",")[1])))] for url in urls]
        inputs = processor(text=[prompt] * len(urls), images=images, return_tensors="pt")
        rows = model.generate(
            **inputs.to(model.dtype),
            min_new_tokens=tokens,
            max_new_tokens=tokens,
            do_sample=False,
            cache_implementation=cache_implementation,
            streamer=clock,
        )[:, (length := inputs["input_ids"].shape[1]) :]
        usage = {"prompt_tokens": length, "completion_tokens": rows.shape[1]}
        return [
            TimedAnswer(sent, clock.times, usage, text) for text in processor.batch_decode(rows)
        ]

    def ask(work: Work, _: object) -> list[TimedAnswer]:
        urls, size = five_tile_photos(work), work.clients or work.requests
        batches = (urls[first : first + size] for first in range(0, len(urls), size))
        return [each for batch in batches for each in answer(batch, work.output_tokens)]

    yield ask
