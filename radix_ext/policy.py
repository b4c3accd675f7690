"""The `vision` option, and the rules that it stands for."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from radix_ext.profiles import Profile

PolicyName = Literal["off", "mvw", "tvc", "auto"]
Revisit = Literal["restore", "reprefill"]
MAX_REVISITS = 64
AUTO_MIN_IMAGE_TOKENS = 1024


class OptionError(ValueError):
    """A request's `vision` option cannot be honoured."""


class VisionOption(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    policy: PolicyName
    after: int | None = Field(default=None, ge=0)
    revisit: Revisit | None = None
    revisit_at: list[Annotated[int, Field(ge=0)]] | None = Field(None, max_length=MAX_REVISITS)
    max_revisits: int | None = Field(default=None, ge=0, le=MAX_REVISITS)
    look_for: int | None = Field(default=None, ge=1)
    for_answer: bool | None = None
    pool: Literal[1, 2, 4] | None = None


def parse_option(raw: object) -> VisionOption:
    """Read the option as a client sent it: an object, or the name of a policy."""
    fields = {"policy": raw} if isinstance(raw, str) else raw
    if not isinstance(fields, dict):
        raise OptionError('vision: give a policy name, or an object like {"policy": "mvw"}')
    try:
        return VisionOption.model_validate(fields)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = problem["msg"]
        if problem["type"] == "extra_forbidden":
            cause = f"unknown field; the fields are {', '.join(VisionOption.model_fields)}"
        raise OptionError(f"vision.{problem['loc'][0]!s:.40}: {cause}") from None


@dataclass(frozen=True, slots=True)
class Rules:
    """A policy's defaults under the fields that a client gave."""

    after: int | None
    """None if the image is never withdrawn."""
    only_in_reasoning: bool
    withdraw_at_reasoning_end: bool
    revisit: Revisit
    revisit_at: frozenset[int]
    cues: tuple[str, ...]
    cue_revisits: int
    reflect_after: int | None
    """Cues count from this many reasoning tokens on. If None, while the image is away."""
    look_for: int
    for_answer: bool
    pool: int

    @property
    def revisits(self) -> bool:
        return bool(self.revisit_at or self.cue_revisits or self.for_answer)


def resolve(
    option: VisionOption, profile: Profile, *, image_tokens: int, copied_tokens: int
) -> Rules:
    """`copied_tokens` is the prompt's text from the first image on."""
    assert option.policy != "off"
    auto, tvc = option.policy == "auto", option.policy == "tvc"
    after, guarded = option.after, auto and option.after is None
    pays = image_tokens >= AUTO_MIN_IMAGE_TOKENS and image_tokens > copied_tokens
    if after is None and not tvc and (pays or not guarded):
        after = profile.default_after

    cap = option.max_revisits
    if cap is None:
        cap = 1 if tvc else 2 if auto or option.revisit else 0
    revisit_at = frozenset(option.revisit_at or ())
    cues = profile.reflection_cues if tvc else profile.look_cues
    return Rules(
        after=after,
        only_in_reasoning=guarded,
        withdraw_at_reasoning_end=not auto,
        revisit=option.revisit or ("reprefill" if tvc else "restore"),
        revisit_at=revisit_at,
        cues=cues,
        cue_revisits=max(cap - len(revisit_at), 0) if cues else 0,
        reflect_after=profile.default_after if tvc else None,
        look_for=option.look_for or 64,
        for_answer=bool(option.for_answer),
        pool=option.pool or profile.default_pool,
    )
