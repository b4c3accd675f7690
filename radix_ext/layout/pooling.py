"""An image made smaller, as TVC shows it again: its embeddings, averaged over its grid."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch.nn.functional import avg_pool2d


class Grid(NamedTuple):
    rows: int
    columns: int

    @classmethod
    def of(cls, tokens: int, shape: Sequence[int] = (1, 1)) -> "Grid":
        """The grid of `tokens` cells whose sides are in the ratio that ends `shape`."""
        *_, height, width = shape
        rows = math.isqrt(tokens * height // width)
        if not rows or rows * rows * width != tokens * height or tokens % rows:
            raise ValueError(f"{tokens} tokens make no grid of the shape {shape}")
        return cls(rows, tokens // rows)

    @property
    def tokens(self) -> int:
        return self.rows * self.columns

    def pooled(self, pool: int) -> "Grid":
        return Grid(math.ceil(self.rows / pool), math.ceil(self.columns / pool))


def pool_embeddings(embeddings: torch.Tensor, grid: Grid, pool: int) -> torch.Tensor:
    """[tokens, channels] in and out. A window over the edge averages the cells that it has."""
    planes = embeddings.reshape(*grid, -1).permute(2, 0, 1)
    return avg_pool2d(planes, pool, ceil_mode=True).flatten(1).T.contiguous()


def mrope_positions(length: int, images: dict[int, Grid]) -> torch.Tensor:
    """[3, length], for text with `images` at the given starts, in order.

    An image keeps the time of its start and adds each cell's row and column. The text then goes
    on from the image's highest position.
    """
    positions = torch.arange(length).repeat(3, 1)
    for start, grid in images.items():
        cells, stop = torch.arange(grid.tokens), start + grid.tokens
        offsets = torch.stack([cells * 0, cells // grid.columns, cells % grid.columns])
        positions[:, start:stop] = positions[0, start] + offsets
        positions[:, stop:] -= grid.tokens - max(grid)
    return positions
