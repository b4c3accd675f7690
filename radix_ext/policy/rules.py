"""What each policy does: its defaults, as the rules that a schedule follows."""

from dataclasses import dataclass

from radix_ext.policy.option import Revisit, VisionOption
from radix_ext.policy.profiles import Profile

AUTO_MIN_IMAGE_TOKENS = 1024
CHECKED_AFTER = 32
CHECKED_GLIMPSE = 0.125
CHECKED_TOLERANCE = 2.0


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
