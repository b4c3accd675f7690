"""What each policy does: its defaults, as the rules that a schedule follows."""

from dataclasses import dataclass

from radix_ext.policy.option import Revisit, VisionOption
from radix_ext.policy.profiles import Profile

AUTO_MIN_IMAGE_TOKENS = 1024
CHECKED_AFTER = 32
CHECKED_GLIMPSE = 0.125
CHECKED_TOLERANCE = 2.0
CHECKED_LOOK_FOR = 16


@dataclass(frozen=True, slots=True)
class Rules:
    """A policy's defaults under the fields that a client gave."""

    after: int | None
    """None if the image is never withdrawn."""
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


@dataclass(frozen=True, slots=True)
class CheckRules:
    """The same for `checked` and `auto`, which a request's pacing follows."""

    after: int
    glimpse: float
    tolerance: float
    look_for: int
    forced: bool
    """The image leaves whether or not that pays."""


def resolve(option: VisionOption, profile: Profile) -> Rules:
    assert option.policy in ("mvw", "tvc")
    tvc = option.policy == "tvc"
    cap = option.max_revisits
    if cap is None:
        cap = 1 if tvc else 2 if option.revisit else 0
    revisit_at = frozenset(option.revisit_at or ())
    cues = profile.reflection_cues if tvc else profile.look_cues
    return Rules(
        after=profile.default_after if option.after is None and not tvc else option.after,
        revisit=option.revisits_by,
        revisit_at=revisit_at,
        cues=cues,
        cue_revisits=max(cap - len(revisit_at), 0) if cues else 0,
        reflect_after=profile.default_after if tvc else None,
        look_for=option.look_for or 64,
        for_answer=bool(option.for_answer),
        pool=option.pool or profile.default_pool,
    )


def resolve_checks(option: VisionOption, seeded: bool) -> CheckRules:
    assert option.policy in ("checked", "auto")
    return CheckRules(
        after=CHECKED_AFTER if option.after is None else option.after,
        glimpse=CHECKED_GLIMPSE if option.glimpse is None else option.glimpse,
        # Above 1, the answer depends on when the checks fall, and so on the engine's load.
        tolerance=option.tolerance or (1 if seeded else CHECKED_TOLERANCE),
        look_for=option.look_for or CHECKED_LOOK_FOR,
        forced=option.policy == "checked" or option.after is not None,
    )
