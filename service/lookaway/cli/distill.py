"""Collects a teacher's right answers as training data, as the TVC paper does."""

import argparse
import shutil
from contextlib import ExitStack, closing
from dataclasses import asdict, fields
from pathlib import Path

from lookaway.cli.flags import (
    add_problem_flags,
    add_sampling_flags,
    add_target_flags,
    sampling_from,
    target_from,
)
from lookaway.cli.parser import positive, up_to
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.core.output_folder import STATE_FOLDER
from lookaway.core.terminal import resumable, tell_faults
from lookaway.distill.endpoint import Endpoint
from lookaway.distill.examples import EXAMPLES
from lookaway.distill.judging import Judging
from lookaway.distill.outputs import OUTPUTS, SUMMARY, write_examples, write_summary
from lookaway.distill.pipeline import Outcome, Recipe, distill
from lookaway.distill.teachers import OutsideTeacher, ServedTeacher, Teacher
from lookaway.problems.keyed import KeyedProblem, read_keyed_problems
from lookaway.runs.batch_service import BatchService
from lookaway.runs.journal import Journal, open_journal
from radix_ext.policy.option import MAX_REVISITS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_problem_flags(parser)
    add = parser.add_argument_group("the recipe").add_argument
    for flag, kind, about in (
        ("--best-of", up_to(128), "new tries at a problem whose first answer failed"),
        ("--min-length", up_to(1 << 20), "the fewest tokens in an answer that is kept"),
        ("--max-length", positive, "the most tokens in an answer that is kept"),
        ("--max-reflections", positive, "reflection words in an answer; more are pruned"),
        ("--looks", up_to(MAX_REVISITS), "how often each example shows its image again"),
    ):
        add(flag, type=kind, metavar="N", help=f"{about} (default: %(default)s)")
    add_policy_flag(parser, "the policy that Lookaway's service answers under (default: off)")
    add_sampling_flags(parser, "of the new tries; the first is always greedy (default: 1)")
    add = parser.add_argument_group("OpenAI-compatible endpoints").add_argument
    for role, about in (
        ("teacher", "answers in place of Lookaway's service"),
        ("judge", "decides where the grader cannot"),
    ):
        add(f"--{role}", metavar="URL", help=f"{about}; its key is in LOOKAWAY_{role.upper()}_KEY")
        add(f"--{role}-model", metavar="NAME", help="default: the only one there")
    add_target_flags(parser)
    parser.set_defaults(**asdict(Recipe()))


def run(args: argparse.Namespace) -> None:
    recipe = Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)})
    _check(args)
    vision = parse_policy(args.policy).given if args.policy else "off"
    scratch = args.out / STATE_FOLDER / "images"
    with ExitStack() as held, resumable():
        journal = held.enter_context(closing(open_journal(args.out, OUTPUTS)))
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        items, outcomes, notes = _read(args, scratch)
        judge = _endpoint(args, "judge", journal)
        with ExitStack() as service:
            teacher, model = _teacher(args, vision, journal, service)
            judging = Judging(journal, judge)
            outcomes += distill(items, teacher, judging, recipe, sampling_from(args))
        write_examples(args.out, outcomes, recipe.looks)
        about = {"teacher": model, "judge": judge and judge.model, "recipe": asdict(recipe)}
        summary = write_summary(args.out, outcomes, about | {"input": notes})

    tell_faults([(each.place, each.why) for each in outcomes if each.why], SUMMARY)
    print(f"Kept {summary['kept']:,} of {summary['problems']:,} problems.")
    for heading, counts in (("Of those", summary["of_those"]), ("Dropped at", summary["dropped"])):
        if any(counts.values()):
            print(f"{heading}:", ", ".join(f"{name} {n:,}" for name, n in counts.items() if n))
    print(args.out / EXAMPLES, args.out / SUMMARY, sep="\n")


def _check(args: argparse.Namespace) -> None:
    if args.min_length > args.max_length:
        raise LookawayError(f"--min-length {args.min_length} is over --max-length; lower it")
    if not 0 <= args.temperature <= 2:
        raise LookawayError("--temperature: give a number from 0 to 2")
    if args.policy and args.teacher:
        raise LookawayError("--policy is for Lookaway's own service; leave it out with --teacher")
    if args.teacher and args.model:
        raise LookawayError("--model starts a service; with --teacher, use --teacher-model")
    for role in ("teacher", "judge"):
        if getattr(args, f"{role}_model") and not getattr(args, role):
            raise LookawayError(f"--{role}-model needs an address; give it with --{role}")


def _read(
    args: argparse.Namespace, scratch: Path
) -> tuple[list[KeyedProblem], list[Outcome], list[str]]:
    notes: list[str] = []
    items, faults = read_keyed_problems(args.file, args.out, scratch, args.limit, notes)
    for item in items:
        if any(isinstance(source.location, str) for source in item.images):
            faults[item.place] = "training needs its images as files; download them"
    dropped = [Outcome(place, dropped_at="read", why=why) for place, why in faults.items()]
    return [item for item in items if item.place not in faults], dropped, notes


def _endpoint(args: argparse.Namespace, role: str, journal: Journal) -> Endpoint | None:
    url, model = getattr(args, role), getattr(args, f"{role}_model")
    return Endpoint(role, url, model, journal, args.concurrency) if url else None


def _teacher(
    args: argparse.Namespace, vision: Json | str, journal: Journal, held: ExitStack
) -> tuple[Teacher, str]:
    if endpoint := _endpoint(args, "teacher", journal):
        return OutsideTeacher(endpoint), endpoint.model
    service = held.enter_context(BatchService(target_from(args), args.out))
    return ServedTeacher(service, journal, vision), service.model
