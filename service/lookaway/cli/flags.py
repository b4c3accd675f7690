"""The flags that several commands share, and what each group of them means."""

import argparse
from pathlib import Path

from lookaway.cli.parser import positive, up_to
from lookaway.client.target import Target
from lookaway.core.json_type import Json
from lookaway.models.model import CPU_MODEL, GPU_MODEL
from lookaway.protocol.chat import MAX_SEED


def add_model_flags(parser: argparse.ArgumentParser, remote_code: bool = True) -> None:
    add = parser.add_argument_group("the model").add_argument
    add(
        "--model",
        help=f"a folder or a Hugging Face name (default: {GPU_MODEL} with a GPU, else {CPU_MODEL})",
    )
    add("--profile", type=Path, metavar="FILE", help="the profile of a model family of your own")
    if remote_code:
        add(
            "--trust-remote-code",
            action="store_true",
            help="run the model's own Python files, as Kimi-VL needs",
        )


def add_url_flag(
    parser: argparse.ArgumentParser, otherwise: str, from_variable: bool = True
) -> None:
    """`otherwise` says what the command does when it is given no address."""
    variable = "Unless a model is named, LOOKAWAY_URL is the default. " * from_variable
    parser.add_argument_group("a running service").add_argument(
        "--url",
        help="its address, such as http://127.0.0.1:8000. Its key goes in LOOKAWAY_API_KEY. "
        f"{variable}With no address, {otherwise}",
    )


def add_target_flags(parser: argparse.ArgumentParser) -> None:
    add_url_flag(parser, "a service on port 8000 is used, or else one is started for this run")
    add_model_flags(parser)


def target_from(args: argparse.Namespace) -> Target:
    target = Target(args.url, args.model, args.profile, args.trust_remote_code)
    target.named_service()  # Refuses flags that contradict each other, before any work.
    return target


def add_sampling_flags(
    parser: argparse.ArgumentParser, temperature: str = "0 is greedy", seed: bool = False
) -> None:
    add = parser.add_argument_group("sampling").add_argument
    add("--max-tokens", type=positive, metavar="N", help="the longest answer, in tokens")
    add("--temperature", type=float, metavar="T", help=temperature)
    if seed:
        add("--seed", type=up_to(MAX_SEED), metavar="N", help="the same seed samples the same way")


def sampling_from(args: argparse.Namespace) -> Json:
    return given(args, "max_tokens", "temperature", "regex")


def add_out_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="where the results go; give the same DIR again to resume",
    )


def add_problem_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="a table of problems with keys, or a benchmark"
    )
    add_out_flag(parser)
    add = parser.add_argument_group("the problems").add_argument
    add("--limit", type=positive, metavar="N", help="only the first N problems")
    add(
        "--form",
        dest="regex",
        help="a regular expression that each answer must match, for a model too small to follow "
        "instructions",
    )
    add(
        "--concurrency",
        type=up_to(1024, 1),
        default=32,
        metavar="N",
        help="chat requests at a time (default: 32)",
    )


def given(args: argparse.Namespace, *names: str) -> Json:
    """Those of the flags that the user gave."""
    return {name: value for name in names if (value := getattr(args, name, None)) is not None}
