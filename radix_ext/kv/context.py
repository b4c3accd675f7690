"""What stands in a request's KV row in front of the output tokens that it goes on from."""

import hashlib
from array import array
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from sglang.srt.managers.schedule_batch import MultimodalInputs

from radix_ext.policy.report import Tokens


@dataclass
class Context:
    """The prompt as it was sent or, after a re-prefill, as it was rebuilt."""

    ids: "array[int]"
    inputs: MultimodalInputs | None
    image_spans: list[range]
    """Where the images, or a video's frames, stand in `ids`, in order."""
    mrope_delta: int = 0
    """An M-RoPE text position minus its index, from the last image on."""
    first_output: int = 0
    """The output token that follows it. It contains those before."""
    image_tokens: int = field(init=False)

    def __post_init__(self) -> None:
        self.image_tokens = sum(map(len, self.image_spans))

    @property
    def tokens(self) -> Tokens:
        return Tokens(len(self.ids) - self.image_tokens, self.image_tokens)

    @cached_property
    def image_digests(self) -> list[bytes]:
        """For each image, a digest of the tokens up to its end, on which its KV depends.

        SGLang fills an image's span with a hash of the image, so the tokens stand for its pixels.
        """
        digest, digests, done = hashlib.sha256(), [], 0
        for span in self.image_spans:
            digest.update(self.ids[done : span.stop])
            digests.append(digest.digest())
            done = span.stop
        return digests

    @cached_property
    def image_indices(self) -> NDArray[np.int64]:
        return np.concatenate([np.arange(span.start, span.stop) for span in self.image_spans])

    def length_before(self, step: int) -> int:
        """The tokens in front of output token `step`, images included."""
        return len(self.ids) + step - self.first_output

    def images_before(self, index: int) -> int:
        return sum(min(span.stop, index) - min(span.start, index) for span in self.image_spans)
