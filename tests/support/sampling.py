"""What the sampling parameters mean, one token at a time. Only the noise is the engine's."""

import math
from collections import Counter

import torch

from radix_ext.checks.sampling import noise_key, noisy_scores


def penalised(logits, tokens, sampling, end_token):
    """Row i of `logits` follows the first i `tokens`."""
    rows = logits.clone()
    frequency, presence = (sampling.get(f"{name}_penalty", 0) for name in ("frequency", "presence"))
    repetition = sampling.get("repetition_penalty", 1)
    is_penalised = (frequency, presence, repetition) != (0, 0, 1)
    for index, row in enumerate(rows):
        for token, count in Counter(tokens[:index] if is_penalised else ()).items():
            logit = float(row[token]) - frequency * count - presence
            row[token] = logit * repetition if logit < 0 else logit / repetition
        if index < sampling.get("min_new_tokens", 0):
            row[end_token] = -math.inf
    return rows


def truncated(log_probs, top_k=None, top_p=1, min_p=0, **_):
    """One row, with -inf for the tokens that may not be drawn."""
    probs, kept, mass = log_probs.exp().tolist(), [], 0
    for token in log_probs.argsort(descending=True)[:top_k].tolist():
        if kept and (mass > top_p or probs[token] < min_p * probs[kept[0]]):
            break
        kept.append(token)
        mass += probs[token]
    row = torch.full_like(log_probs, -math.inf)
    row[kept] = log_probs[kept]
    return row


def scores(log_probs, sampling):
    """[tokens, vocabulary]. The best of each row is the token that `off` writes."""
    if not sampling.get("temperature"):
        return log_probs
    keys = [noise_key(sampling["sampling_seed"], index) for index in range(len(log_probs))]
    noise = noisy_scores(torch.ones_like(log_probs), torch.tensor(keys), None).values
    return torch.stack([truncated(row, **sampling) for row in log_probs]) + noise
