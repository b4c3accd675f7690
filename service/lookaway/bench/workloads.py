"""What is asked of a contender, and Qwen3-VL with random weights to answer it."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image, ImageDraw

from lookaway.bench.lengths import LONGEST, MEAN, draw_length
from lookaway.bench.rejections import Rejections
from lookaway.engine.replica import Replica
from lookaway.images.files import to_data_url
from lookaway.models.model import has_gpu

LOOK_FOR = 64


@dataclass(frozen=True)
class Work:
    requests: int
    image_tokens: int
    output_tokens: int
    after: int
    clients: int | None = None
    """By default, every request is sent at once."""
    shared: bool = False
    """All ask about one image."""
    restores: int = 0
    """Evenly spaced, each for `LOOK_FOR` tokens."""
    varied: bool = False
    """Lengths are spread as a real model's, around `output_tokens`, and the engine is not told."""
    rejections: Rejections = "own"

    @property
    def lengths(self) -> list[int]:
        if not self.varied:
            return [self.output_tokens] * self.requests
        random = Random(0)
        return [draw_length(random, self.output_tokens / MEAN) for _ in range(self.requests)]

    @property
    def stated_limit(self) -> int:
        """Of varied answers."""
        return round(2 * LONGEST * self.output_tokens / MEAN)

    @property
    def revisit_at(self) -> list[int]:
        gap = (self.output_tokens - self.after) // (self.restores + 1)
        return [self.after + gap * (number + 1) for number in range(self.restores)]


@dataclass(frozen=True)
class RandomModel:
    text: dict[str, Any]
    vision: dict[str, Any]
    server: dict[str, Any]


CPU = RandomModel(
    text={"num_hidden_layers": 4, "num_attention_heads": 16, "num_key_value_heads": 8},
    vision={},
    server={"dtype": "float32", "max_total_tokens": 32768},
)
# The shape of Qwen3-VL-8B.
GPU = RandomModel(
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
)
DEFAULT = GPU if has_gpu() else CPU

LETTER, FULL_STOP = 64, 13
"""Two tokens of the random model."""
WRITE_TEXT = {"logit_bias": {str(LETTER): 100}}
"""Random weights may repeat a byte that is no text, for which no chunk is sent."""


def draw_image(label: object, tokens: int) -> str:
    """A token is 32 pixels square."""
    columns = min(tokens, 64 if tokens >= 512 else 8)
    image = Image.new("RGB", (32 * columns, 32 * (tokens // columns)), "white")
    ImageDraw.Draw(image).text((8, 8), str(label), "black", font_size=16)
    return to_data_url(image)


@contextmanager
def random_model(shape: RandomModel) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Its folder, and the server options that it needs."""
    from lookaway.bench.random_weights.qwen import save_qwen3_vl  # Imports torch.

    with tempfile.TemporaryDirectory() as folder:
        model = save_qwen3_vl(Path(folder), shape.text, shape.vision, weights=False)
        yield model, {"load_format": "dummy", **shape.server}


@contextmanager
def serve(
    shape: RandomModel, env: Mapping[str, str] | None = None, **options: Any
) -> Iterator[Replica]:
    with random_model(shape) as (model, needed), Replica(model, needed | options, env) as replica:
        replica.wait_until_ready()
        yield replica
