"""The profile that a model is trained under, and the one that it is then served with."""

from statistics import median_low
from typing import Any

from lookaway.distill.examples import END_THINK, THINK, Layout
from lookaway.training.data import Examples
from lookaway.training.sequences import SequenceBuilder
from radix_ext.policy.profiles import Markers, Profile

_SAMPLED_EXAMPLES = 1000


def profile_to_train(profile: Profile, processor: Any, reasons: bool, pool: int | None) -> Profile:
    """A family with no markers learns them from examples that reason."""
    changes: dict[str, Any] = {"default_pool": pool or profile.default_pool}
    if reasons and not profile.markers:
        messages = [{"role": "user", "content": [{"type": "text", "text": "?"}]}]
        asked, opened = (
            processor.apply_chat_template(messages, add_generation_prompt=add)
            for add in (False, True)
        )
        changes["markers"] = Markers(start=THINK, end=END_THINK, turn=opened.removeprefix(asked))
    return profile.model_copy(update=changes)


def profile_to_serve(
    profile: Profile,
    builder: SequenceBuilder,
    examples: Examples,
    layout: Layout,
    after: int | None,
) -> Profile:
    """Its default option does to a request what training did to an example."""
    changes: dict[str, Any] = {}
    if after is not None:
        changes = {"vision": {"policy": "mvw", "after": after}, "default_after": after}
    # A model that never lost the original has not had to read the pooled image.
    if layout == "dropped" or (layout == "kept" and after is not None):
        changes["vision"] = changes.get("vision", {}) | {"policy": "tvc"}
        some = examples.offsets[:: -(-len(examples.offsets) // _SAMPLED_EXAMPLES)]
        if firsts := [look for each in some for look in builder.output(examples.at(each))[1][:1]]:
            # The first cue past three quarters of the way is the one nearest to the usual look.
            changes["default_after"] = 3 * median_low(firsts) // 4
    return profile.model_copy(update=changes)
