"""Solves, hints at or marks many problems, and writes a report and a table of the results."""

import argparse
from contextlib import ExitStack, closing
from pathlib import Path
from typing import get_args

from lookaway.cli.flags import (
    add_out_flag,
    add_sampling_flags,
    add_target_flags,
    given,
    sampling_from,
    target_from,
)
from lookaway.cli.parser import positive
from lookaway.cli.policy_flags import add_policy_flag, vision_from
from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import OUTPUTS
from lookaway.core.terminal import resumable, tell_faults
from lookaway.problems.reader import read_problems
from lookaway.reports.tutor_results import summary, write_outputs
from lookaway.runs.batch_run import Run
from lookaway.runs.batch_service import BatchService
from lookaway.runs.journal import open_journal
from lookaway.system.scratch import scratch_folder
from lookaway.tutor.schema import Task


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", type=Path, metavar="INPUT", help="a folder, zip, PDF, photo, CSV, xlsx or JSONL"
    )
    add_out_flag(parser)
    add = parser.add_argument_group("the problems").add_argument
    add(
        "--task",
        choices=get_args(Task),
        help="default: check where there is a student's work, else solve",
    )
    add("--question", help="for the problems that have none")
    add("--key", help="the right answer, for the problems that have none")
    add("-n", type=positive, help="ask each problem N times, and take the commonest answer")
    add_policy_flag(parser, "default: the service's, which is normally auto", field_flags=True)
    add_sampling_flags(parser, seed=True)
    add_target_flags(parser)


def run(args: argparse.Namespace) -> None:
    path, out, target = args.input, args.out, target_from(args)
    defaults = given(args, "task", "question", "key", "n", "seed") | sampling_from(args)
    if vision := vision_from(args):
        defaults["vision"] = vision
    with ExitStack() as held:
        scratch = held.enter_context(scratch_folder())
        problems = read_problems(path, defaults, scratch, skip=out)
        problems.print_notes()
        journal = held.enter_context(closing(open_journal(out, OUTPUTS)))
        service = BatchService(target, out)
        work = Run(problems.entries, journal, service.model)
        try:
            with resumable(), service:
                service.finish(work, "answering")
        finally:
            results = work.results()
            write_outputs(out, path.resolve().name, problems, results)

    pairs = zip(problems.entries, results, strict=True)
    faults = [(e.place, r["error"]["message"]) for e, r in pairs if r["status"] == "error"]
    tell_faults(faults, "The report")
    print(summary(results), *(out / name for name in OUTPUTS), sep="\n")
    if len(faults) == len(results):
        raise LookawayError("no problem could be answered; the lines above say why")
