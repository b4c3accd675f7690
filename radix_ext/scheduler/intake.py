"""Gives a request with the `vision` option its view, or refuses it."""

import math
from random import Random

from sglang.srt.configs.model_config import ModelConfig
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.utils.common import ceil_align
from xgrammar import TokenizerInfo

from radix_ext.kv.context import Context
from radix_ext.kv.pools import slot_bytes
from radix_ext.kv.reprefill import Reprefill
from radix_ext.kv.view import View, VisionReq
from radix_ext.models.mllama import encoder_spans
from radix_ext.policy.option import OptionError, VisionOption, parse_option
from radix_ext.policy.pacing import Pacing
from radix_ext.policy.payoff import Payoff
from radix_ext.policy.profiles import CONFIG_KEY, Profile, ProfileError, find_profile
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.report import Tokens
from radix_ext.policy.rules import resolve, resolve_checks
from radix_ext.policy.schedule import Schedule
from radix_ext.policy.stops import AnswerStops
from radix_ext.scheduler.obstacles import (
    check_obstacle,
    reprefill_obstacle,
    request_obstacle,
    setup_obstacle,
)

_PAGES_WORTH_ROUNDING = 8


class Intake:
    """What one scheduler knows of its model and set-up."""

    def __init__(self, scheduler: Scheduler):
        config = scheduler.model_config
        self.refusal: str | None = None
        self._scheduler = scheduler
        self._layers = _attention_layers(config)
        self._seeds = Random(scheduler.random_seed)  # The same on every rank.
        self._vocabulary: list[bytes] = []

        try:
            carried = getattr(config.hf_config, CONFIG_KEY, None)
            self._profile: Profile = find_profile(config.hf_config.architectures, carried)
        except ProfileError as error:
            self.refusal = str(error)
            return
        if tokenizer := scheduler.tokenizer:
            # Mllama's image token lies past the model's vocabulary.
            self._vocabulary = TokenizerInfo.from_huggingface(
                tokenizer, vocab_size=max(config.vocab_size, len(tokenizer))
            ).decoded_vocab
        if obstacle := setup_obstacle(scheduler):
            self.refusal = f"withdrawal is not exact with {obstacle}; start the server without it"
            return
        self.payoff = _payoff(scheduler)
        self._bridge: list[int] = tokenizer.encode(self._profile.bridge, add_special_tokens=False)

    def open_view(self, req: VisionReq) -> View:
        option = parse_option(req.sampling_params.custom_params["vision"])
        prompt = prompt_of(req)
        if (seed := req.sampling_params.sampling_seed) is None:
            seed = self._seeds.getrandbits(63)
        view = View(option.policy, prompt, prompt, self._layers, seed)
        if option.policy == "off":
            return view
        if self.refusal:
            raise OptionError(f"vision: {self.refusal}")
        if obstacle := request_obstacle(req):
            raise OptionError(f"vision: withdrawal does not support {obstacle}; use policy off")
        if prompt.image_spans and option.policy in ("checked", "auto"):
            self._plan_checks(req, view, option)
        elif prompt.image_spans:
            self._plan_events(req, view, option)
        return view

    def _plan_checks(self, req: VisionReq, view: View, option: VisionOption) -> None:
        prompt, sampling = view.prompt, req.sampling_params
        if obstacle := check_obstacle(req, self._scheduler):
            if option.policy == "auto":
                return
            raise OptionError(f"vision: checks do not support {obstacle}; use policy off")
        rules = resolve_checks(option, seeded=sampling.sampling_seed is not None)
        copied = prompt.tokens.text - prompt.image_spans[0].start
        if not (rules.forced or self.payoff.is_large(prompt.image_tokens, copied)):
            return
        view.pacing = Pacing(rules)
        view.glimpse_tokens = _glimpse_tokens(rules.glimpse, prompt)
        # If whole pages leave, the output's pages stay whole, and no check has to copy them.
        leaving, page = prompt.image_tokens - view.glimpse_tokens, self._scheduler.page_size
        if leaving >= _PAGES_WORTH_ROUNDING * page:
            view.glimpse_tokens += leaving % page
        reject_at = sampling.custom_params.get("reject_at", [])
        if not (isinstance(reject_at, list) and all(isinstance(at, int) for at in reject_at)):
            raise OptionError("reject_at: give a list of whole numbers")
        view.reject_at = frozenset(reject_at)

    def _plan_events(self, req: VisionReq, view: View, option: VisionOption) -> None:
        profile, prompt = self._profile, view.prompt
        rules = resolve(option, profile)
        view.glimpse_tokens = _glimpse_tokens(option.glimpse or 0, prompt)
        fits = True
        if rules.revisit == "reprefill" and rules.revisits:
            if obstacle := reprefill_obstacle(req, profile):
                raise OptionError(f"vision.revisit: re-prefill does not support {obstacle}")
            view.reprefill = Reprefill(prompt, profile, self._vocabulary, self._bridge, rules.pool)
            fits = self._make_room(req, view.reprefill.length)
        elif rules.after is None:
            return
        view.schedule = Schedule(rules, self._vocabulary, self._reasoning(prompt), fits)

    def answer_stops(self, req: VisionReq) -> AnswerStops | None:
        """None leaves the stop strings to SGLang."""
        if not (req.sampling_params.stop_strs and self._vocabulary):
            return None
        reasoning = self._reasoning(req.view.prompt)
        return AnswerStops(req.sampling_params.stop_strs, self._vocabulary, reasoning)

    def _reasoning(self, prompt: Context) -> ReasoningTracker | None:
        if not self._profile.markers:
            return None
        text = prompt.ids[prompt.image_spans[-1].stop :] if prompt.image_spans else prompt.ids
        tokens = [token for token in text if token < len(self._vocabulary)]  # Audio's are not.
        return ReasoningTracker(self._profile.markers, self._vocabulary, tokens)

    def _make_room(self, req: VisionReq, rebuilt_length: int) -> bool:
        """Whether the longest output fits behind the rebuilt prompt, by SGLang's two limits."""
        scheduler, sampling = self._scheduler, req.sampling_params
        in_pool = scheduler.max_total_num_tokens - scheduler.page_size
        room = -1 + min(
            scheduler.max_req_len - rebuilt_length,
            in_pool - ceil_align(rebuilt_length, scheduler.page_size),
        )
        if req.open_ended and room > sampling.min_new_tokens:
            sampling.max_new_tokens = min(sampling.max_new_tokens, room)
        return sampling.max_new_tokens <= room


def _glimpse_tokens(share: float, prompt: Context) -> int:
    return min(math.ceil(share * prompt.image_tokens), prompt.image_tokens - 1)


def _payoff(scheduler: Scheduler) -> Payoff:
    weights = list(scheduler.tp_worker.model_runner.model.parameters())
    payoff = Payoff(
        pool_tokens=scheduler.max_total_num_tokens,
        slot_bytes=slot_bytes(scheduler.tree_cache),
        weight_bytes=sum(weight.nbytes for weight in weights),
        parameters=sum(weight.numel() for weight in weights),
        on_cpu=scheduler.device == "cpu",
    )
    return scheduler.tp_group.broadcast_object(payoff)  # All ranks must decide alike.


def _attention_layers(config: ModelConfig) -> Tokens:
    """How many layers read a text token's KV, and how many an image token's."""
    text = config.hf_text_config
    if cross := len(getattr(text, "cross_attention_layers", ())):
        return Tokens(config.num_attention_layers - cross, cross)
    layers = len(getattr(text, "full_attention_layer_ids", ())) or config.num_attention_layers
    return Tokens(layers, layers)


def prompt_of(req: Req) -> Context:
    inputs = req.multimodal_inputs
    items = [item for item in inputs.mm_items if not item.is_audio()] if inputs else []
    offsets = sorted(span for item in items for span in item.offsets or ())
    spans = encoder_spans(req) or [range(first, last + 1) for first, last in offsets]
    delta = inputs.mrope_position_delta if inputs else None
    return Context(req.origin_input_ids, inputs, spans, 0 if delta is None else int(delta))
