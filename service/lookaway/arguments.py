"""Argument types and flags that several commands have."""

import argparse
import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lookaway.models import CPU_MODEL, GPU_MODEL


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)


def up_to(most: int, least: int = 0) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(
                f"give a whole number from {least} to {most}, not {text!r}"
            )
        return int(text)

    return whole_number


def above_zero(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"give a number above 0, such as 2.5, not {text!r}")


def json_object(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(value := json.loads(text), dict):
            return value
    raise argparse.ArgumentTypeError(f"give a JSON object, not {text!r}")


def add_model_flags(command: argparse.ArgumentParser, generates: bool = True) -> None:
    add = command.add_argument_group("the model").add_argument
    add(
        "--model",
        help=f"a folder or a Hugging Face name (default: {GPU_MODEL} with a GPU, else {CPU_MODEL})",
    )
    add("--profile", type=Path, metavar="FILE", help="the profile of a family of your own")
    if not generates:
        return
    add(
        "--trust-remote-code",
        action="store_true",
        help="run the model's own Python files, as Kimi-VL needs",
    )
    add("--max-tokens", type=positive, metavar="N", help="the longest answer")
    add("--temperature", type=float, metavar="T", help="0 is greedy")


def add_url_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--url",
        default=os.environ.get("LOOKAWAY_URL"),
        help="a running service, whose key is in LOOKAWAY_API_KEY (default: LOOKAWAY_URL, else the "
        "one on port 8000 if no model is named, else one started for this run)",
    )


def add_problem_flags(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", type=Path, metavar="FILE", help="what `lookaway tutor` reads, or a benchmark")
    add("--out", type=Path, required=True, metavar="DIR", help="the same DIR again resumes")
    add("--limit", type=positive, metavar="N", help="only the first N problems")
    add(
        "--form",
        dest="regex",
        help="what an answer must look like, for a model too small to follow instructions",
    )
    add(
        "--concurrency",
        type=up_to(1024, 1),
        default=32,
        metavar="N",
        help="chat requests at a time (default: 32)",
    )


def sampling_from(args: argparse.Namespace) -> dict[str, Any]:
    """The sampling fields that were given."""
    fields = {name: getattr(args, name, None) for name in ("max_tokens", "temperature", "regex")}
    return {name: value for name, value in fields.items() if value is not None}
