"""The `lookaway` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import importlib
import logging
import os
import signal
import sys
from importlib.metadata import version

from lookaway.cli.commands import COMMANDS, listing
from lookaway.cli.parser import new_parser
from lookaway.core.errors import LookawayError
from radix_ext.policy.option import OptionError


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    name, words = _split(argv)
    try:
        # Only the command that runs is imported: some take seconds.
        module = importlib.import_module(COMMANDS[name].module)
        parser = new_parser(f"lookaway {name}", module.__doc__ or "")
        module.add_arguments(parser)
        module.run(parser.parse_args(words, argparse.Namespace(argv=argv)))
    except (LookawayError, OptionError) as error:
        print(f"lookaway: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # As in `lookaway ask ... | head`; Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0


def _split(argv: list[str]) -> tuple[str, list[str]]:
    """The command's name, of one word or two, and its arguments. Exits if there is none."""
    for length in (2, 1):
        if (name := " ".join(argv[:length])) in COMMANDS:
            return name, argv[length:]
    parser = new_parser("lookaway", "Vision-language models that let go of the image.")
    parser.epilog = f"{listing()}\n\n`lookaway COMMAND --help` explains each."
    parser.add_argument("--version", action="version", version=version("lookaway"))
    names = [name for name in COMMANDS if " " not in name]
    parser.add_argument("command", choices=names, metavar="COMMAND", help="one of those below")
    return parser.parse_args(argv[:1]).command, argv[1:]
