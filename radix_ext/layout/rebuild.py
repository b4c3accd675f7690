"""The order of TVC's rebuilt context, for the engine and for training.

| the prompt without its images | the output so far | the bridge | the images, pooled |
"""

import re
from array import array
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate

from radix_ext.layout.pooling import Grid

_IMAGE_BYTE = b"\xff"
"""Stands for a run of image tokens. No UTF-8 text has it."""


class Rebuild:
    """All of it that does not depend on the output. `images` are the prompt's, by their starts."""

    def __init__(
        self,
        prompt: Sequence[int],
        images: Mapping[int, Grid],
        image_frame: str,
        vocabulary: Sequence[bytes],
        bridge: Sequence[int],
        pool: int,
    ):
        self.text, self.tail = array("q"), array("q", bridge)
        self.pooled: dict[int, Grid] = {}
        """By their starts in the tail."""

        units = _units(len(prompt), images)
        pieces = [_IMAGE_BYTE if i in images else vocabulary[prompt[i]] for i in units]
        framed = _framed(units, pieces, image_frame)
        for index in units:
            if index in images:
                self.pooled[len(self.tail)] = grid = images[index].pooled(pool)
                self.tail.extend([prompt[index]] * grid.tokens)
            else:
                (self.tail if index in framed else self.text).append(prompt[index])

    def after(self, output_ids: "array[int]") -> tuple["array[int]", dict[int, Grid]]:
        """The context's tokens, and its images by their starts."""
        return self.appended_to(self.text + output_ids)

    def appended_to(self, front: "array[int]") -> tuple["array[int]", dict[int, Grid]]:
        starts = {len(front) + offset: grid for offset, grid in self.pooled.items()}
        return front + self.tail, starts


def _units(length: int, images: Mapping[int, Grid]) -> list[int]:
    """The index of each text token, and of the first token of each image."""
    units, index = [], 0
    while index < length:
        units.append(index)
        index += images[index].tokens if index in images else 1
    return units


def _framed(units: list[int], pieces: list[bytes], image_frame: str) -> set[int]:
    """The indices of the control tokens that belong to the images, and move with them."""
    starts = list(accumulate(map(len, pieces), initial=0))
    frame = image_frame.encode().replace(b"{image}", _IMAGE_BYTE)
    framed = set()
    for match in re.finditer(frame, b"".join(pieces)):
        framed.update(units[bisect_left(starts, match.start()) : bisect_left(starts, match.end())])
    return framed
