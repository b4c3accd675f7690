"""The chat request. Only fields named here reach SGLang, whose own would open its internals."""

from typing import Annotated, Any, Literal

from pydantic import (
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    WithJsonSchema,
)

from lookaway.core.errors import LookawayError
from lookaway.protocol.parsing import Closed
from radix_ext.policy.option import OptionError, VisionOption, parse_option

CHAT = "/v1/chat/completions"
MAX_CHOICES = 16
MAX_MESSAGES = 2048
MAX_SEED = (1 << 63) - 1
_MOST_OPTION_FIELDS = 100


class _Tolerant(BaseModel):
    """Clients send a reply's message back whole, with fields that mean nothing to a template."""

    model_config = ConfigDict(extra="ignore")


class TextPart(_Tolerant):
    type: Literal["text"]
    text: str


class ImageUrl(_Tolerant):
    url: str = Field(description="A base64 data URL, or a URL on an allowed host.", repr=False)
    detail: Literal["auto", "low", "high"] | None = None


class ImagePart(_Tolerant):
    type: Literal["image_url"]
    image_url: Annotated[ImageUrl, BeforeValidator(lambda v: {"url": v} if type(v) is str else v)]


Part = Annotated[TextPart | ImagePart, Field(discriminator="type")]


class FunctionCall(_Tolerant):
    name: str
    arguments: str | None = None
    """JSON. Of a call that was cut off, it may be unfinished or missing."""


class ToolCall(_Tolerant):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall


class Message(_Tolerant):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | Annotated[list[Part], Field(max_length=MAX_MESSAGES, fail_fast=True)] | None = (
        None
    )
    name: str | None = None
    reasoning_content: str | None = Field(
        None, validation_alias=AliasChoices("reasoning_content", "reasoning")
    )
    tool_calls: list[ToolCall] | None = Field(None, max_length=128, fail_fast=True)
    tool_call_id: str | None = None

    @property
    def parts(self) -> list[Part]:
        if isinstance(self.content, str):
            return [TextPart(type="text", text=self.content)]
        return self.content or []


class Function(_Tolerant):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None
    strict: bool | None = None


class Tool(_Tolerant):
    type: Literal["function"]
    function: Function


class JsonSchema(_Tolerant):
    model_config = ConfigDict(serialize_by_alias=True)

    name: str
    description: str | None = None
    schema_: dict[str, Any] = Field(alias="schema")
    strict: bool | None = None


class ResponseFormat(_Tolerant):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: JsonSchema | None = None


class StreamOptions(_Tolerant):
    include_usage: bool | None = None
    continuous_usage_stats: bool | None = None


class TemplateSwitches(Closed):
    enable_thinking: bool | None = None
    thinking: bool | None = None


_Stop = Annotated[str, StringConstraints(min_length=1, max_length=256)]
_TokenId = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}$")]
_Unused = Annotated[Any, Field(exclude=True, description="Accepted and not used.")]
Seed = Annotated[int, Field(ge=-MAX_SEED - 1, le=MAX_SEED)]
Vision = Annotated[
    Any, WithJsonSchema({"anyOf": [{"type": "string"}, VisionOption.model_json_schema()]})
]


class ChatRequest(Closed):
    model: str = "default"
    """`default`, or the served model's name."""
    messages: list[Message] = Field(min_length=1, max_length=MAX_MESSAGES, fail_fast=True)
    vision: Vision = Field(None, exclude=True)
    """When the images leave and return: a policy's name, or an object."""
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: int | None = Field(None, ge=1, le=MAX_CHOICES)
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    stop: _Stop | Annotated[list[_Stop], Field(max_length=16)] | None = None

    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    logit_bias: dict[_TokenId, Annotated[float, Field(ge=-100, le=100)]] | None = Field(
        None, max_length=1024
    )
    seed: Seed | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)

    tools: list[Tool] | None = Field(None, max_length=128, fail_fast=True)
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    response_format: ResponseFormat | None = None
    reasoning_effort: str | None = Field(None, max_length=16)

    # SGLang's own.
    top_k: int | None = Field(None, ge=-1, le=1 << 30)
    min_p: float | None = Field(None, ge=0, le=1)
    repetition_penalty: float | None = Field(None, ge=0.1, le=2)
    min_tokens: int | None = Field(None, ge=0)
    ignore_eos: bool | None = None
    regex: str | None = None
    ebnf: str | None = None
    continue_final_message: bool | None = None
    separate_reasoning: bool | None = None
    chat_template_kwargs: TemplateSwitches | None = None

    user: _Unused = None
    metadata: _Unused = None
    store: _Unused = None
    service_tier: _Unused = None
    safety_identifier: _Unused = None
    prompt_cache_key: _Unused = None

    def option(self, default: dict[str, Any]) -> VisionOption:
        raw = {} if self.vision is None else self.vision
        if type(raw) is dict and len(raw) > _MOST_OPTION_FIELDS:
            raise LookawayError("vision: it has too many fields; /docs lists them", "vision")
        try:
            return parse_option(default | raw if type(raw) is dict and "policy" not in raw else raw)
        except OptionError as error:
            raise LookawayError(str(error), str(error).partition(":")[0]) from None
