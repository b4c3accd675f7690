"""Turns a client's request into the one that the engine gets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

from lookaway.completion.checks import check_limits, check_texts, images_of
from lookaway.completion.footprint import PreparedImage, estimate_footprint
from lookaway.completion.image_intake import ImageIntake, MeasuredImage
from lookaway.completion.limiter import Reservation
from lookaway.completion.messages import for_template
from lookaway.core.errors import ImageError, LookawayError, ModelError, too_large
from lookaway.core.settings import Settings
from lookaway.engine.interface import Footprint
from lookaway.models.chat_template import TemplateShows
from lookaway.models.control_tokens import ControlTokens
from lookaway.models.image_costs import read_image_costs
from lookaway.models.model import Model
from lookaway.protocol.chat import ChatRequest
from radix_ext.policy.option import VisionOption


@dataclass(frozen=True)
class EngineRequest:
    body: bytes
    footprint: Footprint


class PromptRules:
    """What the model's own files say about its prompts."""

    def __init__(self, model: Model, settings: Settings):
        folder = model.fetch(weights=False)
        self.control_tokens = ControlTokens(folder)
        self.template_shows = TemplateShows.read(folder, settings.engine_options)
        self.image_cost = read_image_costs(folder, model.profile, settings.engine_options)


class Translator:
    """Its steps are `check`, `prepare_images` and `translate`."""

    def __init__(self, model: Model, rules: PromptRules, settings: Settings, priority: int):
        self._model, self._rules, self._settings, self._priority = model, rules, settings, priority
        parser = settings.engine_options.get("tool_call_parser", model.profile.tool_call_parser)
        self._calls_tools = bool(parser)
        self._images = ImageIntake(model.profile.max_pixels, settings.image_hosts)

    def require_model(self, name: str) -> None:
        if name not in ("default", self._model.name):
            raise ModelError(
                f"that model is not served; ask for {self._model.name} or default", "model"
            )

    def check(self, request: ChatRequest, context_tokens: int) -> None:
        self.require_model(request.model)
        check_limits(request, self._settings)
        if request.tools and request.tool_choice != "none" and not self._calls_tools:
            raise LookawayError(
                f"tools: {self._model.profile.name} has no tool_call_parser; leave the tools out",
                "tools",
            )
        check_texts(request, context_tokens, self._rules.control_tokens)

    async def prepare_images(
        self, request: ChatRequest, context_tokens: int, tenant: str, reservation: Reservation
    ) -> list[PreparedImage]:
        """Replaces the request's images with ours. Decodes none unless all of them may fit."""

        def count_download(size: int) -> None:
            reservation.take(body_bytes=size)
            if reservation.body_bytes > self._settings.max_body_bytes:
                raise too_large(self._settings.max_body_mib)

        sources = dict(images_of(request))
        measured: list[MeasuredImage] = []
        tokens = 0
        for param, source in sources.items():
            with _blaming(param):
                measured.append(await self._images.measure(source, param, tenant, count_download))
            source.url = ""
            if (
                tokens := tokens + self._rules.image_cost(measured[-1].size).tokens
            ) > context_tokens:
                raise LookawayError(
                    f"messages: the images are too long for the context of {context_tokens} "
                    f"tokens, of which the first {len(measured)} would take {tokens} or more; "
                    "send fewer or smaller images",
                    "messages",
                )

        prepared = []
        for (param, source), image in zip(sources.items(), measured, strict=True):
            with _blaming(param):
                source.url, source.detail = (await self._images.prepare(image, tenant)).url, None
            # A small file can come out much larger.
            reservation.take(body_bytes=max(len(source.url) - len(image.content) * 4 // 3, 0))
            prepared.append(PreparedImage(source.url, self._rules.image_cost(image.size)))
        return prepared

    def translate(
        self, request: ChatRequest, images: list[PreparedImage], option: VisionOption, tenant: str
    ) -> EngineRequest:
        fields = request.model_dump(exclude_none=True)
        fields["messages"] = for_template(
            fields["messages"], self._rules.template_shows, bool(request.continue_final_message)
        )
        fields["model"] = self._model.name.replace(":", "_")  # After a colon SGLang sees a LoRA.
        fields["custom_params"] = {"vision": option.given}
        fields |= {"cache_salt": tenant or None, "priority": self._priority}
        if request.stream:
            fields["stream_options"] = fields.get("stream_options", {}) | {"include_usage": True}
        else:
            fields["return_meta_info"] = True
        routed = self._settings.on_ray
        footprint = estimate_footprint(request, images, self._priority, tenant, routed)
        return EngineRequest(msgspec.json.encode(fields), footprint)


@contextmanager
def _blaming(param: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(str(error), param) from None
