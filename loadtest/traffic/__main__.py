"""Loads a service with one scenario, under each policy in turn."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path

from loadtest.traffic.plan import PAPER_AFTER, SCENARIOS, Plan
from loadtest.traffic.runner import run
from loadtest.traffic.table import as_cells
from lookaway.cli.flags import add_url_flag
from lookaway.cli.parser import above_zero, new_parser, positive
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.client.target import Target
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import print_table
from lookaway.models.model import has_gpu
from radix_ext.policy.option import OptionError

_CPU_SCALE = 0.1


def main(argv: list[str]) -> int:
    cut = argv.index("--") if "--" in argv else len(argv)
    parser, serve_flags = _parser(), argv[cut + 1 :]
    args = parser.parse_args(argv[:cut])
    if args.url and (args.model or serve_flags):
        parser.error("--model and flags after -- are for a service of our own; leave out --url")
    args.policies = tuple(dict.fromkeys(args.policies or Plan.policies))
    plan = Plan(**{f.name: getattr(args, f.name) for f in fields(Plan) if f.name in args})
    out = args.out or Path("build/traffic") / plan.name
    try:
        for policy in plan.policies:
            parse_policy(policy)
        if args.url and (address := Target(args.url).named_service()):
            summary = run(plan, address, out)
        else:
            from loadtest.traffic.target import own_target  # It imports torch.

            with own_target(plan, args.model, serve_flags) as (plan, address, process):
                summary = run(plan, address, out, process)
    except (LookawayError, OptionError) as error:
        print(f"traffic: {error}", file=sys.stderr)
        return 1
    print_table(as_cells(summary))
    if rate := summary["arrivals_per_second"]:
        print(f"Arrivals: {rate:.2f} a second, {plan.multiple:g} times the capacity.")
    print(f"The summary and plots are in {out}.")
    for fault in summary["faults"]:
        print(f"traffic: {fault}", file=sys.stderr)
    return 1 if summary["faults"] else 0


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("python -m loadtest.traffic", __doc__)
    scenarios = "\n".join(f"  {name:12}{scenario.about}" for name, scenario in SCENARIOS.items())
    parser.epilog = f"scenarios:\n{scenarios}\n\nFlags after -- go to `lookaway serve`."
    add = parser.add_argument
    add("name", choices=SCENARIOS, metavar="SCENARIO", help="one of those below")
    add_url_flag(parser, "a service is started for this run", from_variable=False)
    add("--model", help="for our own service (default: random weights)")
    add("--out", type=Path, metavar="DIR", help="default: build/traffic/SCENARIO")
    meaning = "give it once for each policy to run (default: off, auto and mvw)"
    add_policy_flag(parser, meaning, action="append", dest="policies")
    add = parser.add_argument_group("the load").add_argument
    add("--policies", nargs="+", action="extend", metavar="POLICY", help="several, in one flag")
    add("--after", type=int, help=f"mvw's M (default: {PAPER_AFTER} times the scale)")
    add("--image-size", type=_size, metavar="WxH", help="default: the scenario's")
    add("--capacity", type=above_zero, help="overload: answers a second (default: measured)")
    for name, kind, meaning in (
        ("users", positive, "people at once"),
        ("seconds", above_zero, "no request of a policy starts later"),
        ("requests", positive, "the most chat requests of a policy"),
        ("grace", above_zero, "seconds more for answers under way"),
        ("seed", int, "of the lengths, turns, worksheets and arrivals"),
        ("scale", above_zero, "multiplies the answers' lengths"),
        ("think", above_zero, "chat: the mean seconds before a follow-up"),
        ("worksheets", positive, "classroom: the images that are shared"),
        ("batch_items", positive, "batch: its size"),
        ("multiple", above_zero, "overload: arrivals, in capacities"),
        ("sample_every", above_zero, "seconds between readings of the gauges and memory"),
    ):
        flag = "--" + name.replace("_", "-")
        add(flag, type=kind, default=getattr(Plan, name), help=f"{meaning} (default: %(default)s)")
    if not has_gpu():
        parser.set_defaults(scale=_CPU_SCALE)
    return parser


def _size(text: str) -> tuple[int, int]:
    width, _, height = text.partition("x")
    if not (width.isdecimal() and height.isdecimal() and min(int(width), int(height)) >= 64):
        raise argparse.ArgumentTypeError(f"give pixels, from 64x64 up, not {text!r}")
    return int(width), int(height)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
