"""Says in plain words what an option will do to a request's images."""

from lookaway.core.json_type import Json
from radix_ext.policy.profiles import Profile
from radix_ext.policy.rules import (
    AUTO_MIN_IMAGE_TOKENS,
    CHECKED_AFTER,
    CHECKED_TOLERANCE,
)


def describe_policy(option: Json, profile: Profile) -> str:
    policy, after = option["policy"], option.get("after")
    if policy == "off":
        return "Images stay in view throughout."
    if policy == "auto" and after is None:
        return (
            f"Large images (never under {AUTO_MIN_IMAGE_TOKENS:,} tokens) are withdrawn while that "
            f"pays, as under load, and otherwise stay in view. {_bound(option)}"
        )
    if policy in ("auto", "checked"):
        after = CHECKED_AFTER if after is None else after
        return f"Images are withdrawn at output token {after:,}. {_bound(option)}"
    if policy == "tvc":
        action = "A smaller copy of each image is shown again when the model reflects"
    else:
        after = profile.default_after if after is None else after
        kind = "reasoning" if profile.markers else "output"
        action = f"Images are withdrawn after at most {after:,} tokens of {kind}"
    return f"{action}. Nothing checks the answer against them, so it can be less accurate."


def _bound(option: Json) -> str:
    tolerance = option.get("tolerance", CHECKED_TOLERANCE)
    checked = "Every token written without them is checked against them before it is sent"
    if tolerance == 1:
        return f"{checked}, so the answer is the one they would give in view."
    return f"{checked}, and none is over {tolerance:g} times as likely as with them in view."
