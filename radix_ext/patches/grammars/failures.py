"""Ends a request whose grammar cannot go on, with a 400, before a wrong token is sent."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch.distributed
from sglang.srt.layers.dp_attention import get_dp_tp_group
from sglang.srt.managers.schedule_batch import FINISH_ABORT, Req
from sglang.srt.sampling.sampling_batch_info import SamplingBatchInfo

from radix_ext.patches.grammars.grammar import Failure, IsolatedGrammar, isolated


def isolated_among(grammars: Iterable[object]) -> list[IsolatedGrammar]:
    return [found for grammar in grammars if (found := isolated(grammar))]


def agree_on_failures(grammars: Sequence[IsolatedGrammar]) -> None:
    """Each rank has its own workers, and one may reach a limit where another just does not."""
    if not grammars or (group := get_dp_tp_group()).world_size == 1:
        return
    of_ranks: list[Any] = [None] * group.world_size
    ours = [grammar.failure for grammar in grammars]
    torch.distributed.all_gather_object(of_ranks, ours, group=group.cpu_group)
    for grammar, *failures in zip(grammars, *of_ranks, strict=True):
        if failure := next(filter(None, failures), None):
            grammar.fail(failure)


def fill_masks_together(fill: Callable[..., None], info: SamplingBatchInfo) -> None:
    grammars = isolated_among(info.grammars or ())
    for grammar in grammars:
        grammar.ask()
    fill(info)
    agree_on_failures(grammars)


def finish_failed_grammar(req: Req, new_accepted_len: int = 1) -> None:
    """Runs on each new token of the output, before the grammar accepts it."""
    grammar = isolated(req.grammar)
    if grammar and not (req.to_finish or req.finished()) and (failure := _failure(req, grammar)):
        req.to_finish = FINISH_ABORT(*failure, "BadRequestError")


def _failure(req: Req, grammar: IsolatedGrammar) -> Failure | None:
    if grammar.failure or not grammar.must_end:
        return grammar.failure
    sampling, length = req.sampling_params, len(req.output_ids) - 1
    cause = f"the grammar or schema ended the answer after {length} tokens"
    if sampling.ignore_eos:
        return Failure(f"ignore_eos: {cause}; leave ignore_eos out, or lower max_tokens")
    if length < sampling.min_new_tokens or req.output_ids[-1] not in grammar.end_tokens:
        return Failure(f"min_tokens: {cause}; lower min_tokens, or allow a longer answer")
    return None
