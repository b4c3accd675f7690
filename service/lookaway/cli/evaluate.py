"""Measures what each policy costs and saves.

On problems that have keys it reports accuracy. On traffic (a file of chat requests, or an OpenAI
batch file) it reports rejections, and how often an answer is the same as with the image in view.
"""

import argparse
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path

from lookaway.cli.flags import (
    add_problem_flags,
    add_sampling_flags,
    add_target_flags,
    sampling_from,
    target_from,
)
from lookaway.cli.parser import above_zero, positive, up_to
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.client.api import Client
from lookaway.client.own_service import own_service
from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import STATE_FOLDER
from lookaway.core.terminal import print_table, resumable, tell_faults
from lookaway.evaluation import diagnostics, notes
from lookaway.evaluation.arms import NO_IMAGE, OFF, Arm, default_arms, mvw_under_checks
from lookaway.evaluation.calibration import FEWEST_PROBLEMS, calibrate
from lookaway.evaluation.effects import Effect, as_cells, effects_in
from lookaway.evaluation.outputs import OUTPUTS, Evaluation, TrafficEvaluation
from lookaway.evaluation.scores import score_all
from lookaway.evaluation.trials import Item, Table, Trials
from lookaway.evaluation.weights import weights_key
from lookaway.problems.keyed import KeyedProblem, read_keyed_problems
from lookaway.problems.traffic import RecordedRequest, is_traffic, read_traffic
from lookaway.runs.journal import open_journal
from lookaway.tutor.tutor import default_sampling
from radix_ext.policy.profiles import Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problem_flags(parser)
    add_policy_flag(
        parser,
        "give it once for each policy to compare with `off` (default: mvw, mvw with a glimpse, "
        "and checked at tolerances 1, 2 and 10)",
        action="append",
    )
    add = parser.add_argument_group("the analysis").add_argument
    add(
        "--after",
        type=up_to(1 << 20),
        metavar="M",
        help="the `after` of each policy that names none, but for tvc",
    )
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
    arms = [Arm.of(parse_policy(text).given, args.after) for text in args.policy or ()]
    if not (arms or args.calibrate):
        arms = default_arms(args.after)
    target, state = target_from(args), args.out / STATE_FOLDER
    with ExitStack() as held, ExitStack() as service:
        journal = held.enter_context(closing(open_journal(args.out, OUTPUTS)))
        for passing in ("images", "service"):
            held.callback(shutil.rmtree, state / passing, ignore_errors=True)
        requests: list[RecordedRequest] = []
        read: list[str] = []
        if is_traffic(args.file):
            requests, faults = _read_traffic(args, state / "images")
        else:
            problems, faults = _read_problems(args, state / "images", read)
        own_flags = [*target.own_flags, f"--data-dir={state / 'service'}"]
        address = target.running() or service.enter_context(own_service(own_flags))
        with Client(address) as client:
            card = client.model_card()
        profile, weights = Profile.model_validate(card.profile), weights_key(journal, card)
        sampling = ({} if requests else default_sampling(profile)) | sampling_from(args)
        trials = Trials(
            address, card.id, profile, sampling, journal, args.concurrency, weights, faults=faults
        )
        with resumable():
            if requests:
                _evaluate_traffic(args, trials, requests, arms)
            else:
                _evaluate_problems(args, trials, problems, arms, service, read)


def _read_traffic(
    args: argparse.Namespace, scratch: Path
) -> tuple[list[RecordedRequest], dict[str, str]]:
    if args.calibrate or args.diagnose is not None:
        raise LookawayError(
            f"{args.file.name} holds requests with no keys; leave out --calibrate and --diagnose, "
            "or give problems that have keys"
        )
    requests, faults = read_traffic(args.file, scratch, args.limit)
    if not requests:
        raise _nothing_to_measure(faults)
    return requests, faults


def _read_problems(
    args: argparse.Namespace, scratch: Path, read: list[str]
) -> tuple[list[KeyedProblem], dict[str, str]]:
    items, faults = read_keyed_problems(args.file, args.out, scratch, args.limit, read)
    if not items:
        raise _nothing_to_measure(faults)
    if args.calibrate and len(items) < FEWEST_PROBLEMS:
        raise LookawayError(
            f"--calibrate needs at least {FEWEST_PROBLEMS} problems; give more, ideally thousands"
        )
    return items, faults


def _ask[SomeItem: Item](
    trials: Trials, items: list[SomeItem], arms: list[Arm]
) -> tuple[list[SomeItem], Table]:
    """Returns the items that were answered under `off` and every arm, and their answers."""
    distinct = list({arm.name: arm for arm in (OFF, *arms)}.values())
    if not (table := trials.run("policies", items, lambda _: distinct)):
        raise _nothing_to_measure(trials.faults)
    policies = [arm.name for arm in arms if arm.option != OFF.option]
    if policies and not table.keys() & policies:
        raise _nothing_to_measure({name: trials.faults[name] for name in policies})
    return [item for item in items if item.id in table[OFF.name]], table


def _evaluate_traffic(
    args: argparse.Namespace, trials: Trials, requests: list[RecordedRequest], arms: list[Arm]
) -> None:
    probe = mvw_under_checks(trials.profile.default_after if args.after is None else args.after)
    requests, table = _ask(trials, requests, arms if args.policy else [*arms, probe])
    effects = effects_in(table)
    said = notes.on_blind_mvw(probe, effects) + notes.on_idle_arms(arms, effects)
    _show(effects, said)
    evaluation = TrafficEvaluation(args.file.name, trials, requests, table, said, effects)
    tell_faults(list(trials.faults.items()), "The report")
    print(*evaluation.write(args.out), sep="\n")


def _evaluate_problems(
    args: argparse.Namespace,
    trials: Trials,
    items: list[KeyedProblem],
    arms: list[Arm],
    service: ExitStack,
    read: list[str],
) -> None:
    """`read` has the reader's notes."""
    items, table = _ask(trials, items, [*arms, NO_IMAGE])
    kept, scores = table[OFF.name], score_all(table, args.bound)
    said = notes.on_idle_arms(arms, scores) + notes.on_needless_images(scores)
    _show(scores, said)
    title = args.file.resolve().name
    evaluation = Evaluation(title, trials, items, table, said + read, scores, args.bound)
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


def _show(figures: Mapping[str, Effect], said: list[str]) -> None:
    print_table(as_cells(figures))
    for note in said:
        print(note)


def _nothing_to_measure(faults: dict[str, str]) -> LookawayError:
    return LookawayError("nothing can be measured; {}: {}".format(*next(iter(faults.items()))))
