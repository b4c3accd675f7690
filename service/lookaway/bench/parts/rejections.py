"""How often checks reject a real model's drafts. Writes the pattern that the cases replay."""

import argparse
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lookaway.bench.parts.service import whole_service
from lookaway.bench.rejections import Pattern
from lookaway.bench.timing import QUESTION, chat_request
from lookaway.client.api import Client
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.core.terminal import print_table
from lookaway.models.model import Model
from lookaway.problems.reader import read_problems
from radix_ext.policy.option import parse_option_text

MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
_SAMPLING = {"temperature": 0.7, "max_tokens": 512}
_CLIENTS = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("problems", nargs="+", type=Path, help="as `lookaway tutor` reads them")
    add("--model", default=MODEL, help=f"default: {MODEL}")
    add("--limit", type=int, default=8, metavar="N", help="problems from each; default: 8")
    add("--policy", action="append", help="may be repeated; default: checked")
    add("--out", type=Path, metavar="FILE", help="write the first policy's pattern here")


def run(args: argparse.Namespace) -> None:
    if args.limit < 1:
        raise LookawayError("--limit: give a whole number from 1 up")
    options = [parse_option_text(text) for text in args.policy or ["checked"]]
    requests = _requests(args.problems, args.limit, Model.find(args.model).profile.max_pixels)
    cells = [["policy", "tokens", "of them checked", "checks", "rejections", "in 100 checked"]]
    patterns = []
    with (
        whole_service(args.model, {}) as running,
        Client(running.gateway) as client,
        ThreadPoolExecutor(_CLIENTS) as pool,
    ):
        for option in options:
            answers = list(pool.map(partial(_ask, client, option.given), requests))
            patterns.append(pattern := pattern_of(answers, args.model, option.as_text()))
            counts = (
                sum(answer["usage"]["completion_tokens"] for answer in answers),
                pattern.tokens,
                sum(answer["vision"]["checks"] for answer in answers),
                len(pattern.rejected_at),
            )
            rate = 100 * len(pattern.rejected_at) / max(pattern.tokens, 1)
            cells.append([pattern.policy, *(f"{count:,}" for count in counts), f"{rate:.2f}"])
    print_table(cells)
    if args.out:
        args.out.write_text(patterns[0].model_dump_json() + "\n")


def pattern_of(answers: Sequence[Json], model: str, policy: str) -> Pattern:
    tokens, rejected_at = 0, []
    for answer in answers:
        if not (events := answer["vision"]["events"]):
            continue
        first, length = events[0]["at"] + 1, answer["usage"]["completion_tokens"]
        places = [event["at"] for event in events if event["reason"] == "rejection"]
        # A rejection of the last token brings no image back, and so is no event.
        places += [length - 1] * (answer["vision"]["rejections"] - len(places))
        rejected_at += [tokens + place - first for place in places]
        tokens += length - first
    return Pattern(model=model, policy=policy, tokens=tokens, rejected_at=rejected_at)


def _requests(paths: Sequence[Path], limit: int, max_pixels: int) -> list[Json]:
    """Each problem is asked twice: to be solved, and to be described, which reads throughout."""
    requests = []
    for path in paths:
        with tempfile.TemporaryDirectory() as scratch:
            for entry in read_problems(path, {"task": "solve"}, Path(scratch), limit=limit).entries:
                if entry.fault or not entry.image:
                    cause = entry.fault or "it has no image; leave it out"
                    raise LookawayError(f"{path}, {entry.place}: {cause}")
                urls = [source.url(max_pixels) for source in entry.image]
                solve = f"{entry.fields.get('question', '')} Explain your answer step by step."
                requests += [chat_request(urls, text) | _SAMPLING for text in (solve, QUESTION)]
    return requests


def _ask(client: Client, vision: Json, request: Json) -> Json:
    """Not as a stream, whose blocks would be the shorter the slower the machine is."""
    return client.whole_chat(request | {"vision": vision})
