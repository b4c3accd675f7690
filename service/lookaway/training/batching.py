"""Pads sequences into a model's inputs."""

from collections.abc import Sequence
from typing import Any

import torch

from lookaway.training.sequences import TokenSequence
from radix_ext.layout.pooling import mrope_positions


def collate(sequences: Sequence[TokenSequence], pad_token: int, mrope: bool) -> dict[str, Any]:
    """Padding is on the right, where causal attention needs no mask for it.

    The labels are one flat list, in the order of the states that `Backbone` keeps.
    """
    length = max(len(sequence.ids) for sequence in sequences)
    ids = torch.full((len(sequences), length), pad_token)
    for index, sequence in enumerate(sequences):
        ids[index, : len(sequence.ids)] = torch.tensor(sequence.ids)
    labels = torch.tensor([[token for sequence in sequences for token in sequence.labels.values()]])
    positions = torch.arange(length).repeat(len(sequences), 1)
    if mrope:
        positions = torch.stack(
            [mrope_positions(length, sequence.images) for sequence in sequences], dim=1
        )
    batch = {
        "input_ids": ids,
        "position_ids": positions,
        "labels": labels,  # Trainer counts a step's tokens only if this is there.
        "shift_labels": labels,
        "sequences": sequences,
    }
    if any(sequence.leaves for sequence in sequences):
        batch["attention_mask"] = _withdrawal_mask(sequences, length)
    return batch


def _withdrawal_mask(sequences: Sequence[TokenSequence], length: int) -> torch.Tensor:
    visible = torch.ones(len(sequences), 1, length, length, dtype=torch.bool).tril_()
    for index, sequence in enumerate(sequences):
        for start, leaves in sequence.leaves.items():
            visible[index, 0, leaves:, start : start + sequence.images[start].tokens] = False
    return visible
