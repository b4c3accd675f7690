"""Measures what each policy costs in accuracy, on problems that have keys."""

import argparse
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

from lookaway.cli.flags import (
    add_problem_flags,
    add_sampling_flags,
    add_target_flags,
    sampling_from,
    target_from,
)
from lookaway.cli.parser import above_zero, positive
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.client.api import Client
from lookaway.client.own_service import own_service
from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import STATE_FOLDER
from lookaway.core.terminal import print_table, resumable, tell_faults
from lookaway.evaluation import diagnostics
from lookaway.evaluation.arms import NO_IMAGE, OFF, Arm
from lookaway.evaluation.calibration import FEWEST_PROBLEMS, calibrate
from lookaway.evaluation.outputs import OUTPUTS, Evaluation
from lookaway.evaluation.scores import as_cells, score_all
from lookaway.evaluation.trials import Trials
from lookaway.problems.keyed import KeyedProblem, read_keyed_problems
from lookaway.runs.journal import open_journal
from lookaway.tutor.tutor import default_sampling
from radix_ext.policy.profiles import Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problem_flags(parser)
    add_policy_flag(
        parser,
        "give it once for each policy to compare; `off` and a run with no image are always added "
        "(default: mvw and auto)",
        action="append",
    )
    add = parser.add_argument_group("the analysis").add_argument
    add(
        "--bound",
        type=above_zero,
        default=0.5,
        metavar="POINTS",
        help="the loss of accuracy that you accept, in percentage points (default: 0.5)",
    )
    add(
        "--calibrate",
        action="store_true",
        help="find the cheapest option within the bound, and write a profile",
    )
    add(
        "--diagnose",
        nargs="*",
        choices=diagnostics.NAMES,
        metavar="NAME",
        help=f"add these to the report: {', '.join(diagnostics.NAMES)} (with no name, all four)",
    )
    add(
        "--diagnose-limit",
        type=positive,
        default=20,
        metavar="N",
        help="how many problems the diagnostics other than `removal` take (default: 20)",
    )
    add_sampling_flags(parser)
    add_target_flags(parser)


def run(args: argparse.Namespace) -> None:
    texts = args.policy or ([] if args.calibrate else ["mvw", "auto"])
    asked = [Arm.of(parse_policy(text).given) for text in texts]
    arms = list({arm.name: arm for arm in (OFF, *asked, NO_IMAGE)}.values())
    target, state = target_from(args), args.out / STATE_FOLDER
    with ExitStack() as held, ExitStack() as service:
        journal = held.enter_context(closing(open_journal(args.out, OUTPUTS)))
        for passing in ("images", "service"):
            held.callback(shutil.rmtree, state / passing, ignore_errors=True)
        items, faults = _read(args, state / "images")
        own_flags = [*target.own_flags, f"--data-dir={state / 'service'}"]
        address = target.running() or service.enter_context(own_service(own_flags))
        with Client(address) as client:
            card = client.model_card()
        profile = Profile.model_validate(card.profile)
        sampling = default_sampling(profile) | sampling_from(args)
        trials = Trials(
            address, card.id, profile, sampling, journal, args.concurrency, faults=faults
        )
        with resumable():
            _evaluate(args, trials, items, arms, service)


def _read(args: argparse.Namespace, scratch: Path) -> tuple[list[KeyedProblem], dict[str, str]]:
    items, faults = read_keyed_problems(args.file, args.out, scratch, args.limit)
    if not items:
        raise _nothing_to_grade(faults)
    if args.calibrate and len(items) < FEWEST_PROBLEMS:
        raise LookawayError(
            f"--calibrate needs at least {FEWEST_PROBLEMS} problems; give more, ideally thousands"
        )
    return items, faults


def _evaluate(
    args: argparse.Namespace,
    trials: Trials,
    items: list[KeyedProblem],
    arms: list[Arm],
    service: ExitStack,
) -> None:
    if not (table := trials.run("policies", items, lambda _: arms)):
        raise _nothing_to_grade(trials.faults)
    kept = table[OFF.name]
    items = [item for item in items if item.id in kept]
    evaluation = Evaluation(
        args.file.resolve().name, trials, items, table, score_all(table, args.bound), args.bound
    )
    print_table(as_cells(evaluation.scores))
    try:
        if args.calibrate:
            evaluation.calibration = calibrate(trials, items, args.bound)
            print(evaluation.calibration.describe())
        names = (
            list(dict.fromkeys(args.diagnose or diagnostics.NAMES))
            if args.diagnose is not None
            else []
        )
        with_images = [item for item in items if item.images]
        if names and not with_images:
            raise LookawayError("no problem has an image; leave out --diagnose")
        if "removal" in names:
            names.remove("removal")
            evaluation.findings["removal"] = diagnostics.removal(trials, with_images, kept)
        service.close()  # The masked model needs the memory.
        if names:
            some = with_images[: args.diagnose_limit]
            evaluation.findings |= diagnostics.on_the_masked_model(trials, names, some, kept)
    finally:
        for finding in evaluation.findings.values():
            print(finding.text)
        tell_faults(list(trials.faults.items()), "The report")
        print(*evaluation.write(args.out), sep="\n")


def _nothing_to_grade(faults: dict[str, str]) -> LookawayError:
    return LookawayError("no problem can be graded; {}: {}".format(*next(iter(faults.items()))))
