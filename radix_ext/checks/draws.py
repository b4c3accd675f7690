"""Has SGLang's sampler draw by our rule for requests that have a seed, or are drafting."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from sglang.srt.managers.io_struct import TokenizedGenerateReqInput
from sglang.srt.managers.schedule_batch import Req, ScheduleBatch
from sglang.srt.model_executor.forward_batch_info import ForwardBatch
from sglang.srt.sampling.sampling_batch_info import SamplingBatchInfo
from sglang.srt.sampling.sampling_params import TOP_K_ALL

from radix_ext.checks.sampling import Cutoffs, noise_key, noisy_scores
from radix_ext.kv.device import to_device
from radix_ext.kv.view import VisionReq, view_of


class _Draws(NamedTuple):
    rows: torch.Tensor
    keys: torch.Tensor
    cutoffs: Cutoffs | None


def is_greedy(req: Req) -> bool:
    return req.sampling_params.top_k <= 1


def cutoffs_of(reqs: Sequence[Req], info: SamplingBatchInfo, rows: Any) -> Cutoffs | None:
    """`rows` are those of `reqs` in `info`."""
    params = [req.sampling_params for req in reqs]
    if all((each.top_k, each.top_p, each.min_p) == (TOP_K_ALL, 1, 0) for each in params):
        return None
    widest = max(each.top_k for each in params)
    return Cutoffs(info.top_ks[rows], info.top_ps[rows], info.min_ps[rows], widest)


def plan_draws(
    forward_batch: ForwardBatch, cls: type, batch: ScheduleBatch, *args: Any, **kwargs: Any
) -> None:
    """Runs as a pass is launched. Under overlap scheduling the requests move on before it draws."""
    info = forward_batch.sampling_info
    if info is None or info.is_all_greedy:
        return
    paired = {row: req for row, req in enumerate(batch.reqs) if _is_paired(req)}
    info.radix_ext_draws = None
    if paired:
        keys = [noise_key(req.view.seed, req.step) for req in paired.values()]
        rows, keys = to_device(torch.tensor([list(paired), keys]), batch.device)
        info.radix_ext_draws = _Draws(rows, keys, cutoffs_of(list(paired.values()), info, rows))


def _is_paired(req: Req) -> bool:
    view = view_of(req)
    if view is None or is_greedy(req) or req.return_sampling_mask:
        return False
    return view.is_drafting or req.sampling_params.sampling_seed is not None


def draw_paired(
    sample: Callable[..., tuple[torch.Tensor, Any]],
    sampler: object,
    probs: torch.Tensor,
    info: SamplingBatchInfo,
    *args: Any,
) -> tuple[torch.Tensor, Any]:
    """SGLang's own seeded noise follows a token's rank, which differs between draft and check."""
    draws: _Draws | None = getattr(info, "radix_ext_draws", None)
    if draws is None:
        return sample(sampler, probs, info, *args)
    ours = noisy_scores(probs[draws.rows], draws.keys, draws.cutoffs).best().int()
    if len(ours) == len(probs):
        return ours, None
    tokens, masks = sample(sampler, probs, info, *args)
    return tokens.index_copy(0, draws.rows, ours.to(tokens.dtype)), masks


def seed_each_choice(manager: object, request: object) -> None:
    """SGLang sends all `n` choices with one object of parameters, so they would be alike."""
    if not isinstance(request, TokenizedGenerateReqInput):
        return
    shared = request.sampling_params
    if shared.sampling_seed is not None and VisionReq.is_asked_for(shared):
        request.sampling_params = copy.copy(shared)
        shared.sampling_seed = noise_key(shared.sampling_seed, -1)
