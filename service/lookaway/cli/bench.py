"""Runs Lookaway and its peers in turn on the same work. Run nothing else meanwhile."""

import argparse
import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookaway.bench.cases import CASES
from lookaway.bench.contenders import Engine
from lookaway.bench.results import Results
from lookaway.bench.rounds import Case, take_turns
from lookaway.cli.commands import PARTS, listing
from lookaway.cli.parser import help_list, json_object, positive
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import Progress, print_table
from lookaway.models.model import has_gpu


def add_arguments(parser: argparse.ArgumentParser) -> None:
    cases = help_list("cases", {name: case.summary for name, case in CASES.items()})
    parser.epilog = f"{cases}\n\n{listing((PARTS,))}"
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="default: all that are for this machine")
    add("--out", type=Path, default=Path("build/bench"), metavar="DIR", help="default: build/bench")
    add = parser.add_argument_group("changes to the cases").add_argument
    add("--rounds", type=positive, metavar="N", help="how often each contender runs")
    add("--point", action="append", metavar="NAME", help="run only these points")
    add("--only", action="append", metavar="NAME", help="run only these contenders")
    add("--requests", type=positive, metavar="N", help="in each run")
    add("--output-tokens", type=positive, metavar="N", help="in each answer")
    add("--set", type=json_object, default={}, metavar="JSON", help="replaces contenders' settings")
    add_policy_flag(parser, "the policy of Lookaway's own contender (default: the case's)")


def run(args: argparse.Namespace) -> None:
    names = args.cases or (["h100"] if has_gpu() else [name for name in CASES if name != "h100"])
    cases = {name: _adjusted(name, args) for name in names}
    try:
        args.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LookawayError(
            f"cannot make {args.out}: {error.strerror}; give another --out"
        ) from None
    for name, case in cases.items():
        results = Results(name, case)
        with Progress(name) as progress:
            for point, contender, run in take_turns(case):
                results.runs[point][contender.name].append(run)
                results.save(args.out)
                progress.update(f"{point}: {contender.name} took {run['seconds']:.1f} s")
        results.plot(args.out)
        for cells in results.tables():
            print_table(cells)
            print(flush=True)
    print(f"The JSON and the plots are in {args.out}")


def _adjusted(name: str, args: argparse.Namespace) -> Case:
    if name not in CASES:
        raise LookawayError(f"no case is called {name}; choose from {', '.join(CASES)}")
    case = CASES[name]
    if args.policy:
        text, (ours, *others) = parse_policy(args.policy).as_text(), case.contenders
        if text in (other.name for other in others):
            raise LookawayError(f"{name} already compares with {text}; give another --policy")
        case = replace(case, contenders=(replace(ours, name=text, policy=text), *others))
    if (name == "h100") != has_gpu():
        fix = "hide it with CUDA_VISIBLE_DEVICES=" if has_gpu() else "choose another case"
        raise LookawayError(f"{name} runs {'without' if has_gpu() else 'on'} a GPU; {fix}")
    points = _chosen(case.points, args.point, "point")
    contenders = _chosen({each.name: each for each in case.contenders}, args.only, "contender")
    sizes = {key: value for key in ("requests", "output_tokens") if (value := getattr(args, key))}
    engines = {
        c.engine: Engine(c.engine.start, c.engine.settings | args.set) for c in case.contenders
    }
    for contender in contenders.values():
        try:
            inspect.signature(contender.engine.start).bind(**engines[contender.engine].settings)
        except TypeError:
            raise LookawayError(
                f"{contender.name} has no such setting; leave it out with --only"
            ) from None
    return replace(
        case,
        points={point: replace(work, **sizes) for point, work in points.items()},
        contenders=tuple(replace(c, engine=engines[c.engine]) for c in contenders.values()),
        rounds=args.rounds or case.rounds,
    )


def _chosen(known: dict[str, Any], names: list[str] | None, kind: str) -> dict[str, Any]:
    if unknown := set(names or ()) - set(known):
        raise LookawayError(f"no {kind} is called {unknown.pop()}; choose from {'; '.join(known)}")
    return {name: known[name] for name in names} if names else known
