"""`lookaway eval`."""

import argparse
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from lookaway.arguments import (
    above_zero,
    add_model_flags,
    add_problem_flags,
    add_url_flag,
    positive,
    sampling_from,
)
from lookaway.errors import LookawayError
from lookaway.evaluation import diagnostics
from lookaway.evaluation.arms import NO_IMAGE, OFF, Arm
from lookaway.evaluation.calibration import FEWEST_PROBLEMS, calibrate
from lookaway.evaluation.outputs import OUTPUTS, Evaluation
from lookaway.evaluation.scores import as_cells, score_all
from lookaway.evaluation.trials import Trials
from lookaway.own_service import own_service
from lookaway.progress import resumable, tell_faults
from lookaway.stack.client import Client
from lookaway.stack.journal import open_journal
from lookaway.stack.layout import STATE_FOLDER
from lookaway.stack.problems import Item, read_items
from lookaway.stack.target import Target
from lookaway.tutor.tutor import default_sampling
from radix_ext.profiles import Profile


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    given = map(Arm.parse, args.policy or ([] if args.calibrate else ["mvw", "auto"]))
    arms = list({arm.name: arm for arm in (OFF, *given, NO_IMAGE)}.values())
    target, state = Target.from_args(args), args.out / STATE_FOLDER
    with ExitStack() as held, ExitStack() as service:
        journal = held.enter_context(closing(open_journal(args.out, OUTPUTS)))
        for passing in ("pictures", "service"):
            held.callback(shutil.rmtree, state / passing, ignore_errors=True)
        items, faults = _read(args, state / "pictures")
        own_flags = [*target.own_flags, f"--data-dir={state / 'service'}"]
        address = target.running() or service.enter_context(own_service(own_flags))
        card = Client(address, args.out).card()
        profile = Profile.model_validate(card["profile"])
        sampling = default_sampling(profile) | sampling_from(args)
        trials = Trials(
            address, card["id"], profile, sampling, journal, args.concurrency, faults=faults
        )
        with resumable():
            _evaluate(args, trials, items, arms, service)


def _read(args: argparse.Namespace, scratch: Path) -> tuple[list[Item], dict[str, str]]:
    items, faults = read_items(args.file, args.out, scratch, args.limit)
    if not items:
        raise _nothing_to_grade(faults)
    if args.calibrate and len(items) < FEWEST_PROBLEMS:
        raise LookawayError(
            f"--calibrate needs {FEWEST_PROBLEMS} problems at least, and better thousands"
        )
    return items, faults


def _evaluate(
    args: argparse.Namespace, trials: Trials, items: list[Item], arms: list[Arm], service: ExitStack
) -> None:
    if not (table := trials.run("policies", items, lambda _: arms)):
        raise _nothing_to_grade(trials.faults)
    kept = table[OFF.name]
    items = [item for item in items if item.id in kept]
    evaluation = Evaluation(
        args.file.resolve().name, trials, items, table, score_all(table, args.bound), args.bound
    )
    _print_table(as_cells(evaluation.scores))
    try:
        if args.calibrate:
            evaluation.calibration = calibrate(trials, items, args.bound)
            print(evaluation.calibration.describe())
        names = (
            list(dict.fromkeys(args.diagnose or diagnostics.NAMES))
            if args.diagnose is not None
            else []
        )
        pictured = [item for item in items if item.pictures]
        if names and not pictured:
            raise LookawayError("no problem has a picture; leave out --diagnose")
        if "removal" in names:
            names.remove("removal")
            evaluation.findings["removal"] = diagnostics.removal(trials, pictured, kept)
        service.close()  # The reference needs the memory.
        if names:
            some = pictured[: args.diagnose_limit]
            evaluation.findings |= diagnostics.on_the_reference(trials, names, some, kept)
    finally:
        for finding in evaluation.findings.values():
            print(finding.text)
        tell_faults(list(trials.faults.items()), "The report")
        print(*evaluation.write(args.out), sep="\n")


def _nothing_to_grade(faults: dict[str, str]) -> LookawayError:
    return LookawayError("no problem can be graded; {}: {}".format(*next(iter(faults.items()))))


def _print_table(cells: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lookaway eval",
        description="Measure what each policy costs in accuracy, on problems that have keys.",
    )
    add_problem_flags(parser)
    add = parser.add_argument
    add(
        "--policy",
        action="append",
        help="like mvw or mvw:after=200,max_revisits=2; `off` and a run with no image are always "
        "added (default: mvw and auto)",
    )
    add(
        "--bound",
        type=above_zero,
        default=0.5,
        metavar="POINTS",
        help="the loss that you accept (default: 0.5)",
    )
    add(
        "--calibrate",
        action="store_true",
        help="find the cheapest option within the bound, and write a profile",
    )
    add("--diagnose", nargs="*", choices=diagnostics.NAMES, help="default: all four")
    add(
        "--diagnose-limit",
        type=positive,
        default=20,
        metavar="N",
        help="problems for those on `transformers` (default: 20)",
    )
    add_url_flag(parser)
    add_model_flags(parser)
    return parser
