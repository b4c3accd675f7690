"""Gives a request with the `vision` option its view, or refuses it."""

from sglang.srt.configs.model_config import ModelConfig
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.utils.common import ceil_align
from xgrammar import TokenizerInfo

from radix_ext.kv.context import Context
from radix_ext.kv.reprefill import Reprefill
from radix_ext.kv.view import View, VisionReq
from radix_ext.models.mllama import encoder_spans
from radix_ext.policy.option import OptionError, VisionOption, parse_option
from radix_ext.policy.profiles import CONFIG_KEY, Profile, ProfileError, find_profile
from radix_ext.policy.reasoning import ReasoningTracker
from radix_ext.policy.report import Tokens
from radix_ext.policy.rules import resolve
from radix_ext.policy.schedule import Schedule
from radix_ext.scheduler.obstacles import reprefill_obstacle, request_obstacle, setup_obstacle


class Intake:
    """What one scheduler knows of its model and set-up."""

    def __init__(self, scheduler: Scheduler):
        config = scheduler.model_config
        self.refusal: str | None = None
        self._scheduler = scheduler
        self._layers = _attention_layers(config)

        try:
            carried = getattr(config.hf_config, CONFIG_KEY, None)
            self._profile: Profile = find_profile(config.hf_config.architectures, carried)
        except ProfileError as error:
            self.refusal = str(error)
            return
        if obstacle := setup_obstacle(scheduler):
            self.refusal = f"withdrawal is not exact with {obstacle}; start the server without it"
            return
        tokenizer = scheduler.tokenizer
        # Mllama's image token lies past the model's vocabulary.
        self._vocabulary: list[bytes] = TokenizerInfo.from_huggingface(
            tokenizer, vocab_size=max(config.vocab_size, len(tokenizer))
        ).decoded_vocab
        self._bridge: list[int] = tokenizer.encode(self._profile.bridge, add_special_tokens=False)

    def open_view(self, req: VisionReq) -> View:
        option = parse_option(req.sampling_params.custom_params["vision"])
        prompt = prompt_of(req)
        view = View(option.policy, prompt, prompt, self._layers)
        if option.policy == "off":
            return view
        if self.refusal:
            raise OptionError(f"vision: {self.refusal}")
        if obstacle := request_obstacle(req):
            raise OptionError(f"vision: withdrawal does not support {obstacle}; use policy off")
        if prompt.image_spans:
            self._plan(req, view, option)
        return view

    def _plan(self, req: VisionReq, view: View, option: VisionOption) -> None:
        profile, prompt = self._profile, view.prompt
        copied = prompt.tokens.text - prompt.image_spans[0].start
        rules = resolve(option, profile, image_tokens=prompt.image_tokens, copied_tokens=copied)
        fits = True
        if rules.revisit == "reprefill" and rules.revisits:
            if obstacle := reprefill_obstacle(req, profile):
                raise OptionError(f"vision.revisit: re-prefill does not support {obstacle}")
            view.reprefill = Reprefill(prompt, profile, self._vocabulary, self._bridge, rules.pool)
            fits = self._make_room(req, view.reprefill.length)
        elif rules.after is None:
            return
        reasoning = None
        if profile.markers:
            text = prompt.ids[prompt.image_spans[-1].stop :]
            reasoning = ReasoningTracker(profile.markers, self._vocabulary, text)
        view.schedule = Schedule(rules, self._vocabulary, reasoning, fits)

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
