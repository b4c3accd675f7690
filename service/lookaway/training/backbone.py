"""Fits a `transformers` model to our sequences."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
from cachetools import LRUCache
from transformers import TrainerCallback
from transformers.modeling_outputs import BaseModelOutputWithPooling

from lookaway.training.sequences import TokenSequence, TowerInputs
from radix_ext.layout.pooling import pool_embeddings

_CACHE_BYTES = 2 << 30
_CONNECTOR = ("connector", "merger")


def freeze_tower(model: Any, connector_too: bool) -> None:
    """Qwen keeps its connector inside the tower."""
    language = {*model.get_decoder().parameters(), *model.get_output_embeddings().parameters()}
    for name, parameter in model.named_parameters():
        trained = not connector_too and any(word in name for word in _CONNECTOR)
        parameter.requires_grad_(trained or parameter in language)


class SpareTheTower(TrainerCallback):
    """Gradient checkpointing makes every embedding need gradients, the frozen tower's too."""

    def on_train_begin(self, args: Any, *_: Any, model: Any, **__: Any) -> None:
        if args.gradient_checkpointing:
            model.disable_input_require_grads()
            model.get_decoder().enable_input_require_grads()


class Backbone:
    """Hooks around the model without its head, so that they run inside DDP's forward pass.

    Before it, each sequence's images are encoded once, and pooled as the engine pools. After it,
    only the states that have a label are kept: on a CPU, TRL would score all the others too.
    """

    def __init__(self, model: Any):
        self._backbone = model.base_model
        self._known = LRUCache[tuple[str, ...], torch.Tensor](_CACHE_BYTES, lambda t: t.nbytes)
        self._wants_runs = False
        self._sequences: Sequence[TokenSequence] = ()
        self._backbone.register_forward_pre_hook(self._supply, with_kwargs=True)
        self._backbone.register_forward_hook(self._keep_labelled)

    def _keep_labelled(self, _: Any, args: Any, output: Any) -> None:
        states = zip(output.last_hidden_state, self._sequences, strict=True)
        output.last_hidden_state = torch.cat([s[list(sequence.labels)] for s, sequence in states])[
            None
        ]

    def _supply(self, _: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        sequences = self._sequences = kwargs.pop("sequences")
        distinct = {
            sequence.tower_inputs.names: sequence.tower_inputs
            for sequence in sequences
            if sequence.images
        }
        encoded = {names: self._encode(tower_inputs) for names, tower_inputs in distinct.items()}
        runs = [
            pool_embeddings(run.flatten(1), grid, pool).view(-1, *run.shape[1:])
            for sequence in sequences
            if sequence.images
            for pool in sequence.pools
            for run, grid in _split(encoded[sequence.tower_inputs.names], sequence.tower_inputs)
        ]
        if runs:
            main, *deep = torch.cat(runs).unbind(1)
            features = BaseModelOutputWithPooling(
                pooler_output=[main] if self._wants_runs else main
            )
            features.deepstack_features = [[layer] for layer in deep]
            kwargs["mm_encoder_outputs"] = {"image": features}
        return args, kwargs

    def _encode(self, tower_inputs: TowerInputs) -> torch.Tensor:
        """[tokens, layers fed, channels]. Remembered if nothing in it is trained."""
        device = self._backbone.device
        if tower_inputs.names in self._known:
            return self._known[tower_inputs.names].to(device)
        inputs = {name: value.to(device) for name, value in tower_inputs.inputs.items()}
        output = self._backbone.get_image_features(**inputs, return_dict=True)
        self._wants_runs = not torch.is_tensor(output.pooler_output)
        layers = [output.pooler_output, *(output.get("deepstack_features") or ())]
        encoded = torch.stack([torch.cat(tuple(runs)) for runs in layers], dim=1)
        if not encoded.requires_grad:
            with suppress(ValueError):  # Larger than the cache.
                self._known[tower_inputs.names] = encoded.cpu()
        return encoded


def _split(encoded: torch.Tensor, tower_inputs: TowerInputs) -> Any:
    runs = encoded.split([grid.tokens for grid in tower_inputs.grids])
    return zip(runs, tower_inputs.grids, strict=True)
