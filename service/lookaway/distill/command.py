"""`lookaway distill`."""

import argparse
import shutil
from contextlib import ExitStack, closing
from dataclasses import asdict, fields
from pathlib import Path

from lookaway.arguments import (
    add_model_flags,
    add_problem_flags,
    add_url_flag,
    positive,
    sampling_from,
    up_to,
)
from lookaway.distill.endpoint import Endpoint
from lookaway.distill.examples import EXAMPLES
from lookaway.distill.judging import Judging
from lookaway.distill.outputs import OUTPUTS, SUMMARY, write_examples, write_summary
from lookaway.distill.pipeline import Outcome, Recipe, distill
from lookaway.distill.teachers import OutsideTeacher, ServedTeacher, Teacher
from lookaway.errors import LookawayError
from lookaway.progress import resumable, tell_faults
from lookaway.stack.batch_service import BatchService
from lookaway.stack.journal import Journal, open_journal
from lookaway.stack.layout import STATE_FOLDER
from lookaway.stack.problems import Item, read_items
from lookaway.stack.target import Target
from radix_ext.policy import MAX_REVISITS


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    recipe = Recipe(**{field.name: getattr(args, field.name) for field in fields(Recipe)})
    _check(args)
    scratch = args.out / STATE_FOLDER / "pictures"
    with ExitStack() as held, resumable():
        journal = held.enter_context(closing(open_journal(args.out, OUTPUTS)))
        held.callback(shutil.rmtree, scratch, ignore_errors=True)
        items, outcomes = _read(args, scratch)
        judge = _endpoint(args, "judge", journal)
        with ExitStack() as service:
            teacher, model = _teacher(args, journal, service)
            judging = Judging(journal, judge)
            outcomes += distill(items, teacher, judging, recipe, sampling_from(args))
        write_examples(args.out, outcomes, recipe.looks)
        about = {"teacher": model, "judge": judge and judge.model, "recipe": asdict(recipe)}
        summary = write_summary(args.out, outcomes, about)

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
    if args.teacher and args.model:
        raise LookawayError("--model starts a service; with --teacher, use --teacher-model")
    for role in ("teacher", "judge"):
        if getattr(args, f"{role}_model") and not getattr(args, role):
            raise LookawayError(f"--{role}-model needs an address; give it with --{role}")


def _read(args: argparse.Namespace, scratch: Path) -> tuple[list[Item], list[Outcome]]:
    items, faults = read_items(args.file, args.out, scratch, args.limit)
    for item in items:
        if any(isinstance(source.location, str) for source in item.pictures):
            faults[item.place] = "training needs its pictures as files; download them"
    dropped = [Outcome(place, dropped_at="read", why=why) for place, why in faults.items()]
    return [item for item in items if item.place not in faults], dropped


def _endpoint(args: argparse.Namespace, role: str, journal: Journal) -> Endpoint | None:
    url, model = getattr(args, role), getattr(args, f"{role}_model")
    return Endpoint(role, url, model, journal, args.concurrency) if url else None


def _teacher(args: argparse.Namespace, journal: Journal, held: ExitStack) -> tuple[Teacher, str]:
    if endpoint := _endpoint(args, "teacher", journal):
        return OutsideTeacher(endpoint), endpoint.model
    service = held.enter_context(BatchService(Target.from_args(args), args.out))
    return ServedTeacher(service, journal), service.model


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lookaway distill",
        description="Collect a teacher's right answers as training data, as the TVC paper does. "
        "The first pass is greedy, and --temperature is that of the resampling (default: 1).",
    )
    add_problem_flags(parser)
    add = parser.add_argument_group("the recipe").add_argument
    for flag, kind, about in (
        ("--best-of", up_to(128), "new tries at a problem whose first answer failed"),
        ("--min-length", up_to(1 << 20), "the fewest tokens in an answer that is kept"),
        ("--max-length", positive, "the most"),
        ("--max-reflections", positive, "reflection words in an answer; more are pruned"),
        ("--looks", up_to(MAX_REVISITS), "times that the image goes in again"),
    ):
        add(flag, type=kind, metavar="N", help=f"{about} (default: %(default)s)")
    add = parser.add_argument_group("OpenAI-compatible endpoints").add_argument
    for role, about in (
        ("teacher", "answers in place of Lookaway's service"),
        ("judge", "decides where the grader cannot"),
    ):
        add(f"--{role}", metavar="URL", help=f"{about}; its key is in LOOKAWAY_{role.upper()}_KEY")
        add(f"--{role}-model", metavar="NAME", help="default: the only one there")
    add_url_flag(parser)
    add_model_flags(parser)
    parser.set_defaults(**asdict(Recipe()))
    return parser
