"""Serves OpenAI's chat and batch API, tutoring, metrics and the chat page.

Each flag is also a variable: --data-dir is LOOKAWAY_DATA_DIR. A flag wins over its variable.
"""

import argparse
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from lookaway.cli.flags import given
from lookaway.cli.parser import json_object
from lookaway.cli.policy_flags import add_policy_flag
from lookaway.cli.settings import load_settings
from lookaway.core.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags are made from the settings, which also check their values."""
    for group in Settings.__bases__:
        assert issubclass(group, BaseModel)
        heading = str(group.__doc__)
        add = parser.add_argument_group(heading[0].lower() + heading[1:]).add_argument
        for name, field in group.model_fields.items():
            if name == "policy":
                add_policy_flag(parser, _help(field))
            else:
                add(_flag(name), help=_help(field), **_form(name, field))


def run(args: argparse.Namespace) -> None:
    settings = load_settings(_flag, **given(args, *Settings.model_fields))
    # Imported late: Ray would slow down the start of a single replica.
    if settings.on_ray:
        from lookaway.cluster.launch import serve
    else:
        from lookaway.gateway.standalone import serve
    serve(settings)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _help(field: FieldInfo) -> str:
    """Where there is no plain default, the description says what happens."""
    text = str(field.description)
    if field.default and field.annotation is not bool:
        text += f" (default: {field.default})"
    return text.replace("%", "%%")


def _form(name: str, field: FieldInfo) -> dict[str, Any]:
    kind = field.annotation
    if kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(kind) is Literal:
        return {"metavar": "|".join(get_args(kind))}
    if get_origin(kind) is list:
        return {"action": "append", "metavar": "A,B"}
    if get_origin(kind) is dict:
        return {"type": json_object, "action": _Merge, "metavar": "JSON"}
    if kind in (Path, Path | None):
        return {"metavar": "PATH"}
    return {"metavar": name.rpartition("_")[2].upper() if kind in (str, str | None) else "N"}


class _Merge(argparse.Action):
    """A second object adds to the first."""

    def __call__(self, parser: Any, args: Any, fields: Any, flag: Any = None) -> None:
        setattr(args, self.dest, (getattr(args, self.dest) or {}) | fields)
