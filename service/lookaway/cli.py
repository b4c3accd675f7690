"""The `lookaway` command."""

import argparse
import importlib
import logging
import os
import signal
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_settings import CliSettingsSource, SettingsError

from lookaway.arguments import add_model_flags, add_url_flag, positive, sampling_from
from lookaway.ask import ask
from lookaway.errors import LookawayError
from lookaway.models import use_profile
from lookaway.settings import Settings
from lookaway.tools import CONDA_PACKAGES, REDIS, install_tools
from radix_ext.policy import OptionError, PolicyName, Revisit, VisionOption, parse_option

# Imported only when called, because their flags come from modules that are slow to import.
_OWN_PARSERS = {
    "bench": ("lookaway.bench.command", "measure speed beside the peers"),
    "distill": ("lookaway.distill.command", "collect a teacher's right answers as training data"),
    "train": ("lookaway.training.command", "fine-tune a model to revisit or lose its image"),
    "eval": ("lookaway.evaluation.command", "measure what withdrawal costs in accuracy"),
    "plan": ("lookaway.plan.command", "estimate throughput, cost and replicas for a workload"),
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        if argv and argv[0] in _OWN_PARSERS:
            importlib.import_module(_OWN_PARSERS[argv[0]][0]).main(argv[1:])
        else:
            args = _parser().parse_args(argv)
            args.run(args)
    except (LookawayError, OptionError) as error:
        print(f"lookaway: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # As in `lookaway ask ... | head`; Python would flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    return 0


def _ask(args: argparse.Namespace) -> None:
    use_profile(args.profile)
    ask(
        args.image,
        args.question,
        parse_option(_vision_fields(args)),
        model_name=args.model,
        sampling=sampling_from(args),
        trust_remote_code=args.trust_remote_code,
        as_json=args.json,
    )


def _serve(flags: CliSettingsSource[Any], args: argparse.Namespace) -> None:
    try:
        settings = Settings(_cli_settings_source=flags(parsed_args=args))  # type: ignore[call-arg]
    except ValidationError as error:
        problem = error.errors()[0]
        flag = "".join(f"--{name}: ".replace("_", "-") for name in problem["loc"][:1])
        raise LookawayError(flag + problem["msg"].removeprefix("Value error, ")) from None
    except SettingsError as error:
        raise LookawayError(f"{error}; give JSON") from None
    # Imported late: the web stack would slow `ask` down, and Ray would slow one replica down.
    if settings.on_ray:
        from lookaway.cluster.command import serve
    else:
        from lookaway.serve import serve
    serve(settings)


def _tutor(args: argparse.Namespace) -> None:
    from lookaway.stack.command import tutor  # As above, for the readers.
    from lookaway.stack.target import Target

    vision = {name: value for name, value in _vision_fields(args).items() if value is not None}
    parse_option({"policy": "auto"} | vision)
    names = ("task", "question", "key", "n", "max_tokens", "temperature")
    defaults = {name: getattr(args, name) for name in names} | {"vision": vision or None}
    given = {name: value for name, value in defaults.items() if value is not None}
    tutor(args.input, args.out, given, Target.from_args(args))


def _vision_fields(args: argparse.Namespace) -> dict[str, Any]:
    return {field: getattr(args, field) for field in VisionOption.model_fields}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lookaway", description="Vision-language models that let go of the image."
    )
    parser.add_argument("--version", action="version", version=version("lookaway"))
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "serve OpenAI's chat and batch API, tutoring, metrics and the page"
    epilog = "Each flag is also a variable: --data-dir is LOOKAWAY_DATA_DIR."
    command = commands.add_parser("serve", help=summary, description=summary, epilog=epilog)
    flags: CliSettingsSource[Any] = CliSettingsSource(
        Settings,
        root_parser=command,
        cli_kebab_case=True,
        cli_implicit_flags=True,
        cli_hide_none_type=True,
    )
    command.set_defaults(run=partial(_serve, flags))

    summary = "install redis-server, which batches need, from conda-forge"
    command = commands.add_parser("setup", help=summary, description=summary)
    command.set_defaults(run=lambda args: install_tools([REDIS, *args.also]))
    command.add_argument(
        "--also",
        nargs="+",
        default=[],
        choices=[name for name in CONDA_PACKAGES if name != REDIS],
        help="programs that the tests and benchmarks use",
    )

    summary = "answer a question about an image, and say what withdrawing the image saved"
    command = commands.add_parser("ask", help=summary, description=summary)
    command.set_defaults(run=_ask)
    command.add_argument("image", type=Path, metavar="IMAGE", help="an image file")
    command.add_argument("question", metavar="QUESTION")
    command.add_argument(
        "--json", action="store_true", help="print one object, with the report under `vision`"
    )
    add_model_flags(command)
    _add_vision_flags(command, "mvw")

    summary = "solve, hint at or check a stack of problems, and write a report"
    command = commands.add_parser("tutor", help=summary, description=summary)
    command.set_defaults(run=_tutor)
    add = command.add_argument
    add("input", type=Path, metavar="INPUT", help="a folder, zip, PDF, photo, CSV, xlsx or JSONL")
    add("--out", type=Path, required=True, metavar="DIR", help="the same DIR again resumes")
    add(
        "--task",
        choices=("solve", "hint", "check"),
        help="default: check if there is work, else solve",
    )
    add("--question", help="for the problems that have none")
    add("--key", help="the right answer, for the problems that have none")
    add("-n", type=positive, help="samples that vote")
    add_url_flag(command)
    add_model_flags(command)
    _add_vision_flags(command, None)

    for name, (_, summary) in _OWN_PARSERS.items():
        commands.add_parser(name, help=summary)
    return parser


def _add_vision_flags(command: argparse.ArgumentParser, default: str | None) -> None:
    add = command.add_argument_group("when the image leaves and returns").add_argument
    add(
        "--policy",
        choices=get_args(PolicyName),
        default=default,
        help="mvw withdraws the image; tvc re-prefills it; auto withdraws where it pays, and "
        f"restores on a cue; off keeps it (default: {default or 'auto'})",
    )
    add("--after", type=int, metavar="M", help="withdraw after M reasoning tokens")
    add("--revisit", choices=get_args(Revisit), help="how the image returns")
    add("--revisit-at", type=int, action="append", metavar="N", help="return at output token N")
    add("--max-revisits", type=int, metavar="N", help="cues stop once there are N revisits")
    add("--look-for", type=int, metavar="N", help="a restored image stays for N tokens")
    add("--for-answer", action="store_true", default=None, help="return when the reasoning ends")
    add("--pool", type=int, metavar="N", help="a re-prefill averages N x N tokens: 1, 2 or 4")
