"""What the random checkpoints have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel

BYTE_VOCABULARY = {symbol: token for token, symbol in enumerate(sorted(ByteLevel.alphabet()))}

# Weights this large make attention sharp, so that a wrong mask shows plainly in the output.
SMALL_TEXT = {
    "num_hidden_layers": 2,
    "hidden_size": 256,
    "intermediate_size": 256,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 16384,
    "initializer_range": 0.1,
}


def byte_tokenizer(control_tokens: list[str]) -> Any:
    tokenizer = transformers.Qwen2Tokenizer(vocab=dict(BYTE_VOCABULARY), merges=[])
    tokenizer.add_special_tokens({"additional_special_tokens": control_tokens})
    tokenizer.eos_token = "<|im_end|>"
    return tokenizer


@contextmanager
def same_weights_each_time() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        yield
