"""Keeps each token at its own position when the tokens before it are fewer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.model_executor.forward_batch_info import ForwardBatch

from radix_ext.kv.device import to_device
from radix_ext.kv.view import View, view_of


def keep_positions(
    init_new: Callable[..., ForwardBatch],
    cls: type[ForwardBatch],
    batch: ScheduleBatch,
    *args: Any,
    **kwargs: Any,
) -> ForwardBatch:
    """Have SGLang treat a request with a changed view as plain text, then shift it into place."""
    decoding = batch.forward_mode.is_decode()
    changed = [
        (row, view)
        for row, view in enumerate(map(view_of, batch.reqs))
        if view and (view.applied or view.hidden or _extends_output(batch, row, view))
    ]
    if not changed or batch.model_config.is_encoder_decoder:
        return init_new(cls, batch, *args, **kwargs)

    shifts = np.zeros((2, len(batch.reqs)), np.int64)
    # The request's own inputs index the prompt as it was sent, not this row.
    as_sent, batch.multimodal_inputs = batch.multimodal_inputs, list(batch.multimodal_inputs)
    for row, view in changed:
        context = view.context
        if not decoding and batch.prefix_lens[row] + view.hidden < len(context.ids):
            batch.multimodal_inputs[row] = context.inputs  # A re-prefill.
        else:
            batch.multimodal_inputs[row] = None
            shifts[:, row] = view.hidden, view.hidden + context.mrope_delta
    if not decoding:
        shifts = shifts.repeat(batch.extend_lens, axis=1)

    forward_batch = init_new(cls, batch, *args, **kwargs)
    batch.multimodal_inputs = as_sent
    shift, mrope_shift = to_device(torch.from_numpy(shifts), batch.device)
    # Another request's beams add rows at the end.
    forward_batch.positions[: len(shift)] += shift
    if forward_batch.mrope_positions is not None:
        forward_batch.mrope_positions[:, : len(shift)] += mrope_shift
    return forward_batch


def _extends_output(batch: ScheduleBatch, row: int, view: View) -> bool:
    """As a check does. It has no use for the images' embeddings."""
    return batch.forward_mode.is_extend() and batch.prefix_lens[row] >= len(view.context.ids)
