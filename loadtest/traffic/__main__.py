"""Loads a service with one scenario, under each policy in turn."""

import argparse
import math
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import get_args

from loadtest.traffic.plan import PAPER_AFTER, SCENARIOS, Plan
from loadtest.traffic.runner import run
from loadtest.traffic.table import table
from lookaway.address import Address
from lookaway.errors import LookawayError
from lookaway.models import has_gpu
from radix_ext.policy import PolicyName

_CPU_SCALE = 0.1


def main(argv: list[str]) -> int:
    cut = argv.index("--") if "--" in argv else len(argv)
    parser, serve_flags = _parser(), argv[cut + 1 :]
    args = parser.parse_args(argv[:cut])
    if args.url and (args.model or serve_flags):
        parser.error("--model and flags after -- are for a service of our own; leave out --url")
    args.policies = tuple(dict.fromkeys(args.policies))
    plan = Plan(**{f.name: getattr(args, f.name) for f in fields(Plan) if f.name in args})
    out = args.out or Path("build/traffic") / plan.name
    try:
        if args.url:
            key = os.environ.get("LOOKAWAY_API_KEY") or "none"
            summary = run(plan, Address(args.url.rstrip("/").removesuffix("/v1"), key), out)
        else:
            from loadtest.traffic.target import own_target  # It imports torch.

            with own_target(plan, args.model, serve_flags) as (plan, address, process):
                summary = run(plan, address, out, process)
    except LookawayError as error:
        print(f"traffic: {error}", file=sys.stderr)
        return 1
    print(table(summary))
    if rate := summary["arrivals_per_second"]:
        print(f"Arrivals: {rate:.2f} a second, {plan.multiple:g} times the capacity.")
    print(f"The summary and plots are in {out}.")
    for fault in summary["faults"]:
        print(f"traffic: {fault}", file=sys.stderr)
    return 1 if summary["faults"] else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m loadtest.traffic",
        description=__doc__,
        epilog="Flags after -- go to `lookaway serve`.",
    )
    add = parser.add_argument
    abouts = "; ".join(f"{name}: {scenario.about}" for name, scenario in SCENARIOS.items())
    add("name", choices=SCENARIOS, metavar="SCENARIO", help=abouts)
    add("--url", help="a running service, whose key is in LOOKAWAY_API_KEY (default: our own)")
    add("--model", help="for our own service (default: random weights)")
    add("--out", type=Path, metavar="DIR", help="default: build/traffic/SCENARIO")
    add(
        "--policies",
        nargs="+",
        choices=get_args(PolicyName),
        default=Plan.policies,
        help="default: off mvw",
    )
    add("--after", type=int, help=f"mvw's M (default: {PAPER_AFTER} times the scale)")
    add("--image-size", type=_size, metavar="WxH", help="default: the scenario's")
    count, amount = _positive(int), _positive(float)
    add("--capacity", type=amount, help="overload: answers a second (default: measured)")
    for name, kind, meaning in (
        ("users", count, "people at once"),
        ("seconds", amount, "no request of a policy starts later"),
        ("requests", count, "the most chat requests of a policy"),
        ("grace", amount, "seconds more for answers under way"),
        ("seed", int, "of the lengths, turns, worksheets and arrivals"),
        ("scale", amount, "multiplies the answers' lengths"),
        ("think", amount, "chat: the mean seconds before a follow-up"),
        ("worksheets", count, "classroom: the images that are shared"),
        ("batch_items", count, "batch: its size"),
        ("multiple", amount, "overload: arrivals, in capacities"),
        ("sample_every", amount, "seconds between readings of the gauges and memory"),
    ):
        flag = "--" + name.replace("_", "-")
        add(flag, type=kind, default=getattr(Plan, name), help=f"{meaning} (default: %(default)s)")
    if not has_gpu():
        parser.set_defaults(scale=_CPU_SCALE)
    return parser


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"give a number above 0, not {text!r}")
        return value

    return number


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.partition("x")
    if not (width.isdecimal() and height.isdecimal() and min(int(width), int(height)) >= 64):
        raise argparse.ArgumentTypeError(f"give pixels, from 64x64 up, not {text!r}")
    return int(width), int(height)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
