"""Qwen3-VL with random weights, in a shape for a CPU and one for a GPU, and requests for it."""

import json
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw

from lookaway.images import to_data_url
from lookaway.models import has_gpu
from lookaway.replica import Replica
from radix_ext.testing.parts import BYTE_VOCABULARY
from radix_ext.testing.qwen import IMAGE, save_qwen3_vl


@dataclass(frozen=True)
class Workload:
    text: dict[str, Any]
    vision: dict[str, Any]
    server: dict[str, Any]
    requests: int
    image_tokens: int
    output_tokens: int
    after: int


CPU = Workload(
    text={"num_hidden_layers": 4, "num_attention_heads": 16, "num_key_value_heads": 8},
    vision={},
    server={"dtype": "float32", "max_total_tokens": 32768},
    requests=40,
    image_tokens=2048,
    output_tokens=1024,
    after=128,
)
# The shape of Qwen3-VL-8B.
GPU = Workload(
    text={
        "num_hidden_layers": 36,
        "hidden_size": 4096,
        "intermediate_size": 12288,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "vocab_size": 151936,
    },
    vision={
        "depth": 27,
        "hidden_size": 1152,
        "intermediate_size": 4304,
        "num_heads": 16,
        "deepstack_visual_indexes": [8, 16, 24],
    },
    server={"dtype": "bfloat16", "attention_backend": "flashinfer", "max_running_requests": 256},
    requests=160,
    image_tokens=4096,
    output_tokens=3072,
    after=500,
)
DEFAULT = GPU if has_gpu() else CPU
WRITE_TEXT = {"logit_bias": {str(BYTE_VOCABULARY["a"]): 100}}
"""Random weights may repeat a byte that is no text, for which no chunk is sent."""


def draw_image(number: int, tokens: int) -> str:
    image = Image.new("RGB", (2048, tokens // 64 * 32), "white")
    ImageDraw.Draw(image).text((40, 10), f"Problem {number}", "black", font_size=48)
    return to_data_url(image)


@contextmanager
def random_model(work: Workload) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Its folder, and the server options that it needs."""
    with tempfile.TemporaryDirectory() as folder:
        model = save_qwen3_vl(Path(folder), work.text, work.vision, weights=False)
        yield model, {"load_format": "dummy", **work.server}


@contextmanager
def serve(work: Workload, **options: Any) -> Iterator[Replica]:
    with random_model(work) as (model, needed), Replica(model, needed | options) as replica:
        replica.wait_until_ready()
        yield replica


def answer(
    replica: Replica, image: str, tokens: int, vision: dict[str, Any] | None
) -> tuple[list[float], dict[str, Any]]:
    """When each chunk of a streamed answer came, and its last `meta_info`."""
    sampling: dict[str, Any] = {"temperature": 0, "ignore_eos": True, "max_new_tokens": tokens}
    if vision:
        sampling["custom_params"] = {"vision": vision}
    body = {
        "text": f"<|im_start|>user\n{IMAGE}Solve it.<|im_end|>\n<|im_start|>assistant\n",
        "image_data": image,
        "sampling_params": sampling,
        "stream": True,
    }
    times = []
    with replica.client.stream("POST", "/generate", json=body) as response:
        for line in response.raise_for_status().iter_lines():
            if line.startswith("data: {"):
                times.append(time.perf_counter())
                last = line
    meta = json.loads(last.removeprefix("data: "))["meta_info"]
    assert meta["completion_tokens"] == tokens, meta
    return times, meta
