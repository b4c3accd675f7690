"""The parser that every command starts from, and the types of its arguments."""

import argparse
import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any


def new_parser(command: str, description: str) -> argparse.ArgumentParser:
    """Descriptions keep their own line breaks, so they can hold lists."""
    return argparse.ArgumentParser(
        prog=command, description=description, formatter_class=_HelpFormatter
    )


def help_list(heading: str, summaries: Mapping[Any, str]) -> str:
    """Names and their summaries, in two columns under a heading."""
    width = max(map(len, summaries))
    rows = (f"  {name:{width}}  {summary}" for name, summary in summaries.items())
    return "\n".join([f"{heading}:", *rows])


class _HelpFormatter(argparse.RawDescriptionHelpFormatter):
    def add_usage(self, usage: Any, actions: Any, groups: Any, prefix: Any = None) -> None:
        """The usage line has only what is required, since the help lists the rest in groups."""
        needed = [action for action in actions if action.required or not action.option_strings]
        flags = argparse.Action(["flags"], "flags", nargs=0)
        super().add_usage(usage, [flags, *needed], [], prefix)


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
