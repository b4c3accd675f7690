"""Sets a request's sampling penalties from its tokens. SGLang can only add one token a step."""

from collections.abc import Iterator, Sequence

import torch
from sglang.srt.managers.schedule_batch import ScheduleBatch
from sglang.srt.sampling import penaltylib
from sglang.srt.sampling.penaltylib import BatchedPenalizerOrchestrator

from radix_ext.kv.device import to_device
from radix_ext.kv.view import view_of


def recall_outputs(_: None, batch: ScheduleBatch) -> None:
    """SGLang would start a retracted request's penalties afresh."""
    penalties = batch.sampling_info.penalizer_orchestrator
    for row, req in enumerate(batch.reqs):
        if view_of(req) and req.output_ids:
            set_history(penalties, row, req.output_ids)


def scale_last(
    _: None, penalties: BatchedPenalizerOrchestrator, *args: object, **kwargs: object
) -> None:
    """As under overlap scheduling. Without it, SGLang applies them in a set's order."""
    ordered = sorted(penalties.penalizers.items(), key=lambda pair: pair[1].is_multiplicative)
    penalties.penalizers = dict(ordered)


def set_history(penalties: BatchedPenalizerOrchestrator, row: int, tokens: Sequence[int]) -> None:
    if penalties.is_required:
        for penalizer, name, state in _states(penalties, row, tokens, []):
            getattr(penalizer, name)[row] = state[0]


def penalise_block(
    logits: torch.Tensor,
    penalties: BatchedPenalizerOrchestrator,
    output_ids: Sequence[int],
    draft: Sequence[int],
) -> None:
    """Row i of `logits` follows the output and i drafted tokens. `penalties` is used up."""
    if penalties.is_required:
        for penalizer, name, state in _states(penalties, 0, output_ids, draft):
            setattr(penalizer, name, state)
        penalties.apply(logits)


def _states(
    penalties: BatchedPenalizerOrchestrator, row: int, tokens: Sequence[int], draft: Sequence[int]
) -> Iterator[tuple[object, str, torch.Tensor]]:
    """Each penalizer's field and its value: after `tokens`, and after each drafted token."""
    device = penalties.device
    ids = to_device(torch.tensor([*tokens, *draft], dtype=torch.long), device)
    added_at = (torch.arange(len(ids), device=device) - len(tokens) + 1).clamp(min=0)
    counts = torch.zeros(len(draft) + 1, penalties.vocab_size, device=device)
    counts.index_put_((added_at, ids), counts.new_ones(()), accumulate=True).cumsum_(0)

    for each in penalties.penalizers.values():
        match each if each.is_prepared() else None:
            case penaltylib.BatchedFrequencyPenalizer():
                yield each, "cumulated_frequency_penalties", counts * each.frequency_penalties[row]
            case penaltylib.BatchedPresencePenalizer():
                state = (counts > 0) * each.presence_penalties[row]
                yield each, "cumulated_presence_penalties", state
            case penaltylib.BatchedRepetitionPenalizer():
                state = torch.where(counts > 0, each.repetition_penalties[row], 1)
                yield each, "cumulated_repetition_penalties", state
            case penaltylib.BatchedMinNewTokensPenalizer():
                yield each, "len_output_tokens", counts.sum(1, keepdim=True).int()
