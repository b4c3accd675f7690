"""What a masked `transformers` model shows of one problem. Loads the model a second time."""

import asyncio
from functools import cached_property
from typing import Any

import torch
import xgrammar
from PIL.Image import Image
from transformers import CONFIG_MAPPING
from transformers.utils.logging import disable_progress_bar
from xgrammar.contrib.hf import LogitsProcessor

from lookaway.core.errors import LookawayError, ModelError
from lookaway.evaluation.trials import Trial, Trials
from lookaway.models.model import Model, has_gpu, read_config
from lookaway.problems.keyed import KeyedProblem
from radix_ext.masking import probes
from radix_ext.masking.checkpoints import load_checkpoint, remember_images
from radix_ext.masking.mllama import MaskedMllama
from radix_ext.masking.model import MaskedModel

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
                "the `attention` diagnostic cannot measure cross-attention; leave it out"
            )

    def measure(self, name: str, item: KeyedProblem, kept: Trial) -> Trial:
        masked = self._masked
        with torch.device(masked.model.device):
            return getattr(self, f"_{name}")(item, kept)

    def _attention(self, item: KeyedProblem, kept: Trial) -> Trial:
        shares, heat = probes.image_attention(self._masked, *self._asked(item), self._tokens(kept))
        return {"shares": shares.double().round(decimals=4).tolist(), "map": heat.tolist()}

    def _agreement(self, item: KeyedProblem, kept: Trial) -> Trial:
        return {"agrees": probes.agreement(self._masked, *self._asked(item), self._tokens(kept))}

    def _vtw(self, item: KeyedProblem, kept: Trial) -> Trial:
        """Greedy. The run with every layer is the baseline of the others."""
        masked, sampling, verdicts = self._masked, self._trials.sampling, {}
        depth, limit = (
            len(masked.model.get_decoder().layers),
            sampling.get("max_tokens", _LONGEST_ANSWER),
        )
        for layers in sorted({depth // 2, 3 * depth // 4, depth}):
            form = [LogitsProcessor(self._grammar)] if "regex" in sampling else None
            options = {"max_new_tokens": limit, "do_sample": False, "logits_processor": form}
            tokens = probes.generate_with_shallow_image(
                masked, *self._asked(item), layers, **options
            )
            text = masked.processor.decode(tokens, skip_special_tokens=True)
            if markers := self._trials.profile.markers:
                text = text.rpartition(markers.end)[2]
            verdicts[str(layers)] = asyncio.run(
                self._trials.verdict(item, text, len(tokens) < limit)
            )
        return verdicts

    def _asked(self, item: KeyedProblem) -> tuple[str, list[Image]]:
        images = [source.read() for source in item.images]
        if not all(images):
            raise LookawayError("a diagnostic needs its images as files; download them")
        text = item.messages([])[0]["content"]
        messages = [{"role": "user", "content": [*[{"type": "image"}] * len(images), *text]}]
        prompt = self._masked.processor.apply_chat_template(messages, add_generation_prompt=True)
        return prompt, [each.as_shown(self._trials.profile.max_pixels) for each in images if each]

    def _tokens(self, trial: Trial) -> list[int]:
        """The answer's text, encoded again."""
        markers, tokenizer = self._trials.profile.markers, self._masked.processor.tokenizer
        reasoning = trial["reasoning"] + markers.end if markers and trial["reasoning"] else ""
        text = reasoning + trial["text"] + tokenizer.eos_token
        return tokenizer.encode(text, add_special_tokens=False)

    @cached_property
    def _grammar(self) -> Any:
        masked = self._masked
        size = masked.model.config.get_text_config().vocab_size
        vocabulary = xgrammar.TokenizerInfo.from_huggingface(
            masked.processor.tokenizer, vocab_size=size
        )
        return xgrammar.GrammarCompiler(vocabulary).compile_regex(self._trials.sampling["regex"])

    @cached_property
    def _masked(self) -> MaskedModel:
        disable_progress_bar()
        profile = self._trials.profile
        processor, model = load_checkpoint(
            Model(self._trials.model, profile).fetch(), "bfloat16" if has_gpu() else "float32"
        )
        model.to("cuda" if has_gpu() else "cpu")
        if not self._cross_attends:
            remember_images(model)
        kind = MaskedMllama if self._cross_attends else MaskedModel
        return kind(processor, model, "", profile.processor_options)
