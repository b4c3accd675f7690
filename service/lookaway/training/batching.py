"""Pads rows into a model's inputs."""

from collections.abc import Sequence
from typing import Any

import torch

from lookaway.training.rows import Row
from radix_ext.pooling import mrope_positions


def collate(rows: Sequence[Row], pad_token: int, mrope: bool) -> dict[str, Any]:
    """Padding is on the right, where causal attention needs no mask for it.

    The labels are one row, in the order of the states that `Backbone` keeps.
    """
    length = max(len(row.ids) for row in rows)
    ids = torch.full((len(rows), length), pad_token)
    for index, row in enumerate(rows):
        ids[index, : len(row.ids)] = torch.tensor(row.ids)
    labels = torch.tensor([[token for row in rows for token in row.labels.values()]])
    positions = torch.arange(length).repeat(len(rows), 1)
    if mrope:
        positions = torch.stack([mrope_positions(length, row.images) for row in rows], dim=1)
    batch = {
        "input_ids": ids,
        "position_ids": positions,
        "labels": labels,  # Trainer counts a step's tokens only if this is there.
        "shift_labels": labels,
        "rows": rows,
    }
    if any(row.leaves for row in rows):
        batch["attention_mask"] = _withdrawal_mask(rows, length)
    return batch


def _withdrawal_mask(rows: Sequence[Row], length: int) -> torch.Tensor:
    visible = torch.ones(len(rows), 1, length, length, dtype=torch.bool).tril_()
    for index, row in enumerate(rows):
        for start, leaves in row.leaves.items():
            visible[index, 0, leaves:, start : start + row.images[start].tokens] = False
    return visible
