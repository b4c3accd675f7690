"""What differs between model families. Each is a TOML file, ours or a user's."""

import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from radix_ext.settings import PROFILE_VARIABLE
from radix_ext.validation import explain

CONFIG_KEY = "radix_ext_profile"
"""Where a model's config.json may carry a profile of its own."""
BRIDGE = "Let me see the image again:"
REFLECTION_CUES = (
    "(wait|hmm|alternatively|hold on)[,.]",
    "let( me|'s) (check|double-check|recheck|verify|reconsider|think again)",
)
_FAMILIES = Path(__file__).parents[1] / "families"
_THE_IMAGE = "(the|this) (image|picture|figure|diagram|chart|graph|table|photo)"


class ProfileError(ValueError):
    """No usable profile covers the model."""


def _checked_pattern(pattern: str) -> str:
    try:
        matches_nothing = re.compile(f"(?:{pattern})".encode()).fullmatch(b"")
    except re.error as error:
        raise ValueError(f"not a regular expression: {error.msg}") from None
    if matches_nothing:
        raise ValueError("it matches empty text; give a pattern that needs at least one character")
    return pattern


def _checked_together(cues: tuple[str, ...]) -> tuple[str, ...]:
    if cues:
        _checked_pattern("|".join(cues))
    return cues


Pattern = Annotated[str, AfterValidator(_checked_pattern)]
Cues = Annotated[tuple[Pattern, ...], AfterValidator(_checked_together)]
Text = Annotated[str, Field(min_length=1)]


class Markers(BaseModel):
    """The text around a model's reasoning."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    start: Text
    end: Text
    turn: Text
    """Opens the assistant's turn. Markers before the last one belong to someone else."""


class Profile(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format: Literal[1]
    name: Text
    architectures: tuple[Text, ...]
    default_after: int = Field(default=500, ge=0)
    """The MVW paper's M."""
    vision: dict[str, Any] = {"policy": "auto"}
    """The option that the service gives to a request that has none."""
    default_pool: Literal[1, 2, 4] = 4
    """The TVC paper's."""
    max_pixels: int = Field(gt=0)
    """The image token budget, as the area that an image is shrunk to."""
    processor_options: dict[str, Any] = {}
    """Holds a processor that enlarges images to the budget."""
    markers: Markers | None = None
    reasoning_parser: Text | None = None
    """SGLang's parser that splits the reasoning from the answer."""
    tool_call_parser: Text | None = None
    """SGLang's parser of the family's tool calls. Without one, the service refuses tools."""
    look_cues: Cues = (
        f"look(ing)? (again |back |closely |carefully )?at {_THE_IMAGE}",
        f"(check|recheck|re-check|examine|re-examine|revisit|back to|another look at) {_THE_IMAGE}",
        f"{_THE_IMAGE} again",
    )
    reflection_cues: Cues = REFLECTION_CUES
    bridge: str = BRIDGE
    image_frame: Pattern | None = None
    """An image's whole place in a prompt, with `{image}` for each run of image tokens."""
    grid: Text | None = None
    """The processor's output that ends in an image's rows and columns. Without it, squares."""


def load_profile(path: Path) -> Profile:
    try:
        return _validated(tomllib.loads(path.read_text("utf-8-sig")), str(path))
    except OSError as error:
        cause = f"{error.strerror}; give the path of a profile"
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        cause = f"not TOML in UTF-8: {error}"
    raise ProfileError(f"profile {path}: {cause}")


def _validated(fields: object, source: str) -> Profile:
    try:
        return Profile.model_validate(fields)
    except ValidationError as error:
        cause = "; ".join(map(str, explain(error.errors())))
        raise ProfileError(f"profile {source}: {cause}") from None


def find_profile(architectures: Iterable[str], carried: object = None) -> Profile:
    """A user's own, else the one `carried` in a model's config, else that of its family."""
    own = os.environ.get(PROFILE_VARIABLE)
    if carried and not own:
        return _validated(carried, f"in config.json, under {CONFIG_KEY}")
    paths = [Path(own)] if own else sorted(_FAMILIES.glob("*.toml"))
    profiles, names = [load_profile(path) for path in paths], list(architectures)
    for profile in profiles:
        if set(names) & set(profile.architectures):
            return profile
    architecture = ", ".join(names) or "(none given)"
    if own:
        raise ProfileError(f"profile {own}: add {architecture} to its architectures")
    raise ProfileError(
        f"no profile covers the architecture {architecture}; name one in {PROFILE_VARIABLE}, "
        f"or use a model of these families: {', '.join(profile.name for profile in profiles)}"
    )
