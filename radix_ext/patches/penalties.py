"""Keeps a request's sampling penalties through a replay. SGLang would start them afresh."""

import copy

import torch
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.sampling.penaltylib import BatchedPenalizerOrchestrator

from radix_ext.kv.device import to_device
from radix_ext.kv.view import view_of


def recall_outputs(_: None, batch: ScheduleBatch) -> None:
    """An orchestrator reads one token for every row at once, so each row gets its own."""
    stock = batch.sampling_info.penalizer_orchestrator
    if not stock.is_required or not any(_history(req, batch) for req in batch.reqs):
        return

    merged = None
    for req in batch.reqs:
        row = copy.copy(batch)
        row.reqs = [req]
        penalties = BatchedPenalizerOrchestrator(stock.vocab_size, row, set(stock.penalizers))
        for name, penalizer in penalties.penalizers.items():
            if stock.penalizers[name].is_prepared():
                penalizer.prepare()
        penalties.is_required = True
        for token in to_device(torch.tensor(_history(req, batch)), batch.device):
            penalties.cumulate_output_tokens(token[None])
        if merged:
            merged.merge(penalties)
        else:
            merged = penalties
    assert merged
    merged.batch = batch
    batch.sampling_info.penalizer_orchestrator = merged


def _history(req: Req, batch: ScheduleBatch) -> list[int]:
    if not (view_of(req) and req.output_ids):
        return []
    if not batch.enable_overlap:
        return list(req.output_ids)
    # SGLang's count is then one token behind, and so begins with the prompt's last.
    return [req.origin_input_ids[-1], *req.output_ids[:-1]]
