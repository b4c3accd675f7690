"""The `vision` option, as a request gives it and as a command line spells it."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from radix_ext.validation import explain

PolicyName = Literal["off", "mvw", "tvc", "checked", "auto"]
Revisit = Literal["restore", "reprefill"]
MAX_REVISITS = 64
_REVISIT_FIELDS = ("revisit", "revisit_at", "max_revisits", "for_answer", "pool")
SUMMARIES: dict[PolicyName, str] = {
    "off": "keeps the image throughout",
    "mvw": "withdraws the image after M tokens of reasoning",
    "tvc": "shows a smaller copy of the image again when the model starts to reflect",
    "checked": "withdraws the image, and checks every token against it before sending it",
    "auto": "is checked while that pays, as with large images under load, and otherwise off",
}


class OptionError(ValueError):
    """A request's `vision` option cannot be honoured."""


class VisionOption(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    policy: PolicyName
    after: int | None = Field(default=None, ge=0)
    glimpse: float | None = Field(default=None, ge=0, lt=1)
    tolerance: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    revisit: Revisit | None = None
    revisit_at: list[Annotated[int, Field(ge=0)]] | None = Field(None, max_length=MAX_REVISITS)
    max_revisits: int | None = Field(default=None, ge=0, le=MAX_REVISITS)
    look_for: int | None = Field(default=None, ge=1)
    for_answer: bool | None = None
    pool: Literal[1, 2, 4] | None = None

    @property
    def given(self) -> dict[str, Any]:
        """The fields that were set, as a request carries them."""
        return self.model_dump(exclude_none=True)

    @property
    def revisits_by(self) -> Revisit:
        return self.revisit or ("reprefill" if self.policy == "tvc" else "restore")

    def as_text(self) -> str:
        """The spelling that `parse_option_text` reads."""
        pairs = (f"{k}={json.dumps(value)}" for k, value in self.given.items() if k != "policy")
        overrides = re.sub('[" ]', "", ",".join(pairs))
        return f"{self.policy}:{overrides}".rstrip(":")


def parse_option(raw: object) -> VisionOption:
    """Read the option as a client sent it: an object, or the name of a policy."""
    fields = {"policy": raw} if isinstance(raw, str) else raw
    if not isinstance(fields, dict):
        raise OptionError('vision: give a policy name, or an object like {"policy": "mvw"}')
    try:
        option = VisionOption.model_validate(fields)
    except ValidationError as error:
        unknown = f"unknown field; the fields are {', '.join(VisionOption.model_fields)}"
        path, cause = explain(error.errors(), extra_forbidden=unknown)[0]
        raise OptionError(f"vision.{path[0]!s:.40}: {cause}") from None
    _refuse_idle_fields(option)
    return option


def _refuse_idle_fields(option: VisionOption) -> None:
    if option.policy == "checked" and (idle := [f for f in _REVISIT_FIELDS if f in option.given]):
        raise OptionError(
            f"vision.{idle[0]}: checked brings the image back for every check; leave this out"
        )
    if option.policy not in ("mvw", "tvc"):
        return
    if option.tolerance is not None:
        raise OptionError(f"vision.tolerance: {option.policy} checks nothing; use policy checked")
    if option.glimpse and option.revisits_by == "reprefill":
        raise OptionError("vision.glimpse: a re-prefill has no glimpse; use revisit restore")


def parse_option_text(text: str) -> VisionOption:
    """Read `mvw`, `mvw:after=64,revisit_at=[100,200]`, or the option's JSON."""
    try:
        fields = json.loads(text) if text.lstrip().startswith("{") else _fields_in(text)
    except ValueError:
        raise OptionError("write a policy and its fields like mvw:after=64,look_for=32") from None
    return parse_option(fields)


def _fields_in(text: str) -> dict[str, Any]:
    policy, _, overrides = text.lower().replace(" ", "").partition(":")
    fields: dict[str, Any] = {"policy": policy}
    for override in filter(None, re.split(r",(?![^\[]*\])", overrides)):
        name, value = override.split("=")
        name = name.replace("-", "_")
        fields[name] = value
        with suppress(ValueError):
            fields[name] = json.loads(value)
    if isinstance(fields.get("revisit_at"), int):
        fields["revisit_at"] = [fields["revisit_at"]]
    return fields
