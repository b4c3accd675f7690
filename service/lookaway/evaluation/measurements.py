"""What the `transformers` reference shows of one problem. Loads the model a second time."""

import asyncio
from functools import cached_property
from typing import Any

import torch
import xgrammar
from PIL.Image import Image
from transformers import CONFIG_MAPPING
from transformers.utils.logging import disable_progress_bar
from xgrammar.contrib.hf import LogitsProcessor

from lookaway.errors import LookawayError, ModelError
from lookaway.evaluation.trials import Row, Trials
from lookaway.models import Model, has_gpu, read_config
from lookaway.stack.problems import Item
from radix_ext.testing import probes
from radix_ext.testing.loading import load, remember_images
from radix_ext.testing.mllama import CrossAttentionReference
from radix_ext.testing.reference import MaskedReference

_LONGEST_ANSWER = 8192


class Measurer:
    """Each public method takes a problem and its answer under `off`, and returns JSON."""

    def __init__(self, trials: Trials, names: list[str]):
        self._trials, kind = trials, read_config(trials.model)["model_type"]
        self._cross_attends = kind == "mllama"
        if kind not in CONFIG_MAPPING:
            raise ModelError(
                f"transformers cannot load {kind}; only `--diagnose removal` runs on it"
            )
        if self._cross_attends and "attention" in names:
            raise ModelError(
                "a cross-attention layer sees nothing but the image; leave out `attention`"
            )

    def measure(self, name: str, item: Item, kept: Row) -> Row:
        reference = self._reference
        with torch.device(reference.model.device):
            return getattr(self, f"_{name}")(item, kept)

    def _attention(self, item: Item, kept: Row) -> Row:
        shares, heat = probes.image_attention(
            self._reference, *self._asked(item), self._tokens(kept)
        )
        return {"shares": shares.double().round(decimals=4).tolist(), "map": heat.tolist()}

    def _agreement(self, item: Item, kept: Row) -> Row:
        return {"agrees": probes.agreement(self._reference, *self._asked(item), self._tokens(kept))}

    def _vtw(self, item: Item, kept: Row) -> Row:
        """Greedy. The run with every layer is the baseline of the others."""
        reference, sampling, verdicts = self._reference, self._trials.sampling, {}
        depth, limit = (
            len(reference.model.get_decoder().layers),
            sampling.get("max_tokens", _LONGEST_ANSWER),
        )
        for layers in sorted({depth // 2, 3 * depth // 4, depth}):
            form = [LogitsProcessor(self._grammar)] if "regex" in sampling else None
            options = {"max_new_tokens": limit, "do_sample": False, "logits_processor": form}
            tokens = probes.generate_with_shallow_image(
                reference, *self._asked(item), layers, **options
            )
            text = reference.processor.decode(tokens, skip_special_tokens=True)
            if markers := self._trials.profile.markers:
                text = text.rpartition(markers.end)[2]
            verdicts[str(layers)] = asyncio.run(
                self._trials.verdict(item, text, len(tokens) < limit)
            )
        return verdicts

    def _asked(self, item: Item) -> tuple[str, list[Image]]:
        pictures = [source.read() for source in item.pictures]
        if not all(pictures):
            raise LookawayError("a diagnostic needs its pictures as files; download them")
        text = item.messages([])[0]["content"]
        messages = [{"role": "user", "content": [*[{"type": "image"}] * len(pictures), *text]}]
        prompt = self._reference.processor.apply_chat_template(messages, add_generation_prompt=True)
        return prompt, [each.as_shown(self._trials.profile.max_pixels) for each in pictures if each]

    def _tokens(self, row: Row) -> list[int]:
        """The answer's text, encoded again."""
        markers, tokenizer = self._trials.profile.markers, self._reference.processor.tokenizer
        reasoning = row["reasoning"] + markers.end if markers and row["reasoning"] else ""
        text = reasoning + row["text"] + tokenizer.eos_token
        return tokenizer.encode(text, add_special_tokens=False)

    @cached_property
    def _grammar(self) -> Any:
        reference = self._reference
        size = reference.model.config.get_text_config().vocab_size
        vocabulary = xgrammar.TokenizerInfo.from_huggingface(
            reference.processor.tokenizer, vocab_size=size
        )
        return xgrammar.GrammarCompiler(vocabulary).compile_regex(self._trials.sampling["regex"])

    @cached_property
    def _reference(self) -> MaskedReference:
        disable_progress_bar()
        profile = self._trials.profile
        processor, model = load(
            Model(self._trials.model, profile).fetch(), "bfloat16" if has_gpu() else "float32"
        )
        model.to("cuda" if has_gpu() else "cpu")
        if not self._cross_attends:
            remember_images(model)
        kind = CrossAttentionReference if self._cross_attends else MaskedReference
        return kind(processor, model, "", profile.processor_options)
