"""Judges a draft by the logits of its check, processed as SGLang would have processed each."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject, GrammarMask
from sglang.srt.layers.logits_processor import LogitsProcessorOutput
from sglang.srt.layers.sampler import SGLANG_RETURN_ORIGINAL_LOGPROB
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.sampling.sampling_batch_info import SamplingBatchInfo

from radix_ext.checks.draws import cutoffs_of, is_greedy
from radix_ext.checks.passes import batch_of
from radix_ext.checks.sampling import Scores, greedy_scores, noise_key, noisy_scores
from radix_ext.kv.device import to_device
from radix_ext.kv.view import VisionReq
from radix_ext.patches.grammars.failures import agree_on_failures, isolated_among
from radix_ext.patches.penalties import penalise_block


class Verdict(NamedTuple):
    tokens: list[int]
    """The accepted part of the draft, and then the check's own next token."""
    rejected: bool
    """That last token takes the place of a drafted one."""
    logprobs: LogitsProcessorOutput | None
    """With a row for each token, if the request asks for them."""


def judge(scheduler: Scheduler, req: VisionReq, logits: torch.Tensor) -> Verdict:
    """`logits` has a row for each drafted token, and one more. It is overwritten."""
    view = req.view
    batch = batch_of(scheduler, [req])
    info = SamplingBatchInfo.from_schedule_batch(batch, logits.shape[1])
    penalise_block(logits, info.penalizer_orchestrator, req.output_ids, view.draft)
    if req.grammar:
        _grammar_mask(req.grammar, view.draft, logits).apply(logits)
    info._apply_post_grammar_logits_transforms(logits)
    sampler = scheduler.tp_worker.model_runner.sampler
    logits = sampler._preprocess_logits(logits, info)

    scores = _scores(req, logits, info)
    draft = to_device(torch.tensor([*view.draft, -1]), batch.device)
    accepts = scores.accepts(draft, req.pacing.rules.tolerance)
    passed, best = torch.stack([accepts, scores.best()]).tolist()
    first = len(req.output_ids)
    accepted = next(i for i, ok in enumerate(passed) if not ok or first + i in view.reject_at)
    tokens = [*view.draft[:accepted], best[accepted]]

    output = None
    if req.return_logprob:
        logits = logits[: len(tokens)]
        logits = logits if SGLANG_RETURN_ORIGINAL_LOGPROB else logits / info.temperatures
        output = LogitsProcessorOutput(None)
        sampler.output_logprob_processor.compute_logprobs(
            logits.log_softmax(-1),
            [req.logprob.top_logprobs_num] * len(tokens),
            [req.logprob.token_ids_logprob] * len(tokens),
            to_device(torch.tensor(tokens), batch.device),
        ).write_output_to(output)
        scheduler.batch_result_processor.move_logprobs_to_cpu(batch=batch, logits_output=output)
    return Verdict(tokens, accepted < len(view.draft), output)


def _scores(req: VisionReq, logits: torch.Tensor, info: SamplingBatchInfo) -> Scores:
    if is_greedy(req):
        return greedy_scores(logits)
    keys = [noise_key(req.view.seed, len(req.output_ids) + i) for i in range(len(logits))]
    return noisy_scores(
        (logits / info.temperatures).softmax(-1),
        to_device(torch.tensor(keys), info.device),
        cutoffs_of([req], info, slice(None)),
    )


def _grammar_mask(
    grammar: BaseGrammarObject, draft: Sequence[int], logits: torch.Tensor
) -> GrammarMask:
    """The grammar has followed the draft to its end, and is left there."""
    rows, vocabulary = logits.shape
    mask = grammar.allocate_vocab_mask(vocabulary, rows, logits.device)
    if draft:
        grammar.rollback(len(draft))
    for row, token in enumerate(draft):
        grammar.fill_vocab_mask(mask, row)
        grammar.accept_token(token)
    if not grammar.is_terminated():
        grammar.fill_vocab_mask(mask, len(draft))
    agree_on_failures(isolated_among([grammar]))
    return GrammarMask(grammar, grammar.move_vocab_mask(mask, logits.device))
