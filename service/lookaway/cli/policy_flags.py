"""`--policy`, which every command spells and explains alike."""

import argparse
from typing import Any, get_args

from lookaway.cli.flags import given
from lookaway.cli.parser import help_list
from lookaway.core.json_type import Json
from lookaway.core.terminal import tell
from radix_ext.policy.option import (
    SUMMARIES,
    OptionError,
    Revisit,
    VisionOption,
    parse_option,
    parse_option_text,
)

_FIELDS: dict[str, dict[str, Any]] = {
    "after": {"type": int, "metavar": "M", "help": "withdraw after M tokens; it forces auto"},
    "glimpse": {"type": float, "metavar": "SHARE", "help": "this share of it stays in view"},
    "tolerance": {
        "type": float,
        "metavar": "T",
        "help": "checks let a token be up to T times as likely; 1 gives off's answer",
    },
    "revisit": {"choices": get_args(Revisit), "help": "mvw, tvc: how the image returns"},
    "revisit_at": {
        "type": int,
        "action": "append",
        "metavar": "N",
        "help": "mvw, tvc: it returns at output token N",
    },
    "max_revisits": {"type": int, "metavar": "N", "help": "mvw, tvc: ignore cues after N revisits"},
    "look_for": {"type": int, "metavar": "N", "help": "a restored image stays for N tokens"},
    "for_answer": {"action": "store_true", "help": "mvw, tvc: it returns when the reasoning ends"},
    "pool": {"type": int, "metavar": "N", "help": "a re-prefill averages N x N tokens: 1, 2 or 4"},
}
_IGNORED_BY_AUTO = ("revisit", "revisit_at", "max_revisits", "for_answer", "pool")


def add_policy_flag(
    parser: argparse.ArgumentParser, meaning: str, field_flags: bool = False, **options: Any
) -> None:
    """With `field_flags`, each field of the option is also a flag of its own."""
    policies = help_list("A policy says when the image leaves and returns", SUMMARIES)
    fields = help_list(
        "Fields after a colon change its defaults, as in checked:glimpse=0.25,tolerance=1",
        {name: flag["help"] for name, flag in _FIELDS.items()},
    )
    add = parser.add_argument_group("the policy", f"{policies}\n{fields}").add_argument
    add("--policy", metavar="NAME[:FIELD=VALUE,...]", help=meaning, **options)
    for name, flag in _FIELDS.items() if field_flags else ():
        shortcut: dict[str, Any] = {**flag, "default": None, "help": f"sets `{name}`"}
        add(f"--{name.replace('_', '-')}", **shortcut)


def parse_policy(text: str) -> VisionOption:
    try:
        return parse_option_text(text)
    except OptionError as error:
        raise OptionError(f"--policy {text:.80}: {error}") from None


def vision_from(args: argparse.Namespace) -> Json:
    """The fields that were given, where a field's own flag wins. The policy may be missing."""
    fields = (parse_policy(args.policy).given if args.policy else {}) | given(args, *_FIELDS)
    parse_option({"policy": "auto"} | fields)
    ignored = [name for name in _IGNORED_BY_AUTO if name in fields]
    if ignored and fields.get("policy", "auto") == "auto":
        tell(f"auto ignores {', '.join(ignored)}. For revisits, give --policy mvw or tvc.")
    return fields
