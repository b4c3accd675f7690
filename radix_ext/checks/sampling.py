"""The one rule by which a token is drawn, and by which a drafted token is accepted.

A token's score is its log-probability plus Gumbel noise, and the best score is drawn. The noise
depends only on the seed, the token's place in the output and its id, so a draft and its check meet
the same noise. A check accepts a token whose score is within ln T of the best. A token of
probability p does that with a chance of Tp / (Tp + 1 - p), which is at most Tp.
"""

import hashlib
import math
from typing import NamedTuple

import torch


class Scores(NamedTuple):
    """[rows, candidates]. A token that is not among a row's candidates cannot be drawn."""

    values: torch.Tensor
    ids: torch.Tensor

    def best(self) -> torch.Tensor:
        return self.ids.gather(1, self.values.argmax(1, keepdim=True))[:, 0]

    def accepts(self, tokens: torch.Tensor, tolerance: float) -> torch.Tensor:
        """Whether each row accepts its token. At a tolerance of 1, a tie is not enough."""
        theirs = torch.where(self.ids == tokens[:, None], self.values, -math.inf).amax(1)
        return (tokens == self.best()) | (theirs > self.values.amax(1) - math.log(tolerance))


class Cutoffs(NamedTuple):
    """[rows] each, with the meanings that SGLang's torch sampler gives them."""

    top_k: torch.Tensor
    top_p: torch.Tensor
    min_p: torch.Tensor
    widest: int
    """The largest `top_k`, known without asking the device."""


def noise_key(seed: int, index: int) -> int:
    """Stands for the noise of output token `index`. It fits an int64."""
    digest = hashlib.blake2b(f"{seed} {index}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def greedy_scores(logits: torch.Tensor) -> Scores:
    return Scores(logits, _all_ids(logits))


def noisy_scores(probs: torch.Tensor, keys: torch.Tensor, cutoffs: Cutoffs | None) -> Scores:
    """`probs` are [rows, vocabulary], after the temperature. `keys` are the rows' `noise_key`s."""
    probs, ids = _cut(probs, cutoffs) if cutoffs else (probs, _all_ids(probs))
    return Scores(_gumbel(keys, ids).add_(probs.log()), ids)


def _all_ids(rows: torch.Tensor) -> torch.Tensor:
    return torch.arange(rows.shape[1], device=rows.device).expand_as(rows)


def _cut(probs: torch.Tensor, cutoffs: Cutoffs) -> tuple[torch.Tensor, torch.Tensor]:
    top_k, top_p, min_p = (column[:, None] for column in cutoffs[:3])
    width = min(cutoffs.widest, probs.shape[1])
    if probs.is_cpu:  # Sorting is slow here. Tokens below this floor cannot make up the top p.
        floor = (1 - top_p) / probs.shape[1]
        width = min(width, max(int((probs >= floor).sum(1).max()), 1))
    probs, ids = probs.topk(width)
    kept = torch.arange(width, device=probs.device) < top_k
    kept = kept & (probs.cumsum(1) - probs <= top_p) & (probs >= probs[:, :1] * min_p)
    return probs * kept, ids


def _gumbel(keys: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    """From SplitMix64's mixing function, in signed arithmetic that wraps around."""
    bits = (ids * -0x61C8864680B583EB).add_(keys[:, None])
    for shift, factor in ((30, -0x40A7B892E31B1A47), (27, -0x6B2FB644ECCEEE15)):
        bits.bitwise_xor_(_high_bits(bits, 64 - shift)).mul_(factor)
    uniform = _high_bits(bits, 52).double().add_(0.5).mul_(2.0**-52)
    return uniform.log_().neg_().log_().neg_()


def _high_bits(bits: torch.Tensor, count: int) -> torch.Tensor:
    return (bits >> (64 - count)).bitwise_and_((1 << count) - 1)
