"""What the figures mean, where a table alone would mislead."""

from collections.abc import Mapping, Sequence

from lookaway.evaluation.arms import NO_IMAGE, OFF, Arm
from lookaway.evaluation.effects import Effect
from lookaway.evaluation.scores import Score


def on_idle_arms(arms: Sequence[Arm], effects: Mapping[str, Effect]) -> list[str]:
    """Why a policy may not have acted, and what would make it."""
    idle = [
        arm
        for arm in arms
        if arm.option["policy"] != "off" and arm.name in effects and not effects[arm.name].acted
    ]
    unforced = [arm for arm in idle if arm.option["policy"] == "auto" and "after" not in arm.option]
    notes = []
    if unforced:
        notes.append("`auto` keeps the image until withdrawal pays. Measure `checked` instead.")
    if names := [arm.name for arm in idle if arm not in unforced]:
        notes.append(
            f"{' and '.join(names)} did not act. Answers have {effects[OFF.name].mean_tokens:.0f} "
            "tokens on average; lower --after, or give longer tasks that have images."
        )
    return notes


def on_needless_images(scores: Mapping[str, Score]) -> list[str]:
    blind = scores.get(NO_IMAGE.name)
    if not (blind and blind.tested and blind.difference.value >= 0):
        return []
    return ["The model does as well with no image, so these problems can hardly show a loss."]


def on_blind_mvw(probe: Arm, effects: Mapping[str, Effect]) -> list[str]:
    """`probe` is from `mvw_under_checks`."""
    if not (effect := effects.get(probe.name)) or effect.rejections_in_100 is None:
        return []
    return [
        f"With no image from token {probe.option['after']} on, as under `mvw`, "
        f"{effect.answers_with_rejections:,} of {effect.acted:,} answers had a token that the "
        f"image makes over {probe.option['tolerance']:g} times less likely "
        f"({effect.rejections_in_100:.2f} in 100 tokens). `mvw` sends such tokens unchecked."
    ]
