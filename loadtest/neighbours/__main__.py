"""Times one key's small chats alone, beside a well-behaved key, and beside one that misbehaves."""

import argparse
import json
import secrets
import sys
import tempfile
from dataclasses import asdict, fields
from pathlib import Path

import msgspec

from loadtest.neighbours.plan import HABITS, Plan
from loadtest.neighbours.runner import run
from loadtest.neighbours.summary import TARGET_RATIO, as_cells, summarise
from lookaway.cli.parser import above_zero, new_parser
from lookaway.client.own_service import own_service
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import print_table
from lookaway.models.model import default_model
from lookaway.protocol.address import Address


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)
    plan = Plan(**{f.name: getattr(args, f.name) for f in fields(Plan) if f.name in args})
    keys = [secrets.token_hex(24) for _ in range(2)]
    try:
        with tempfile.TemporaryDirectory() as data_dir:
            flags = [f"--model={args.model}", f"--data-dir={data_dir}", *args.serve_flags]
            with own_service(flags, ",".join(keys)) as service:
                phases = run(plan, *(Address(service.url, key) for key in keys))
    except LookawayError as error:
        print(f"neighbours: {error}", file=sys.stderr)
        return 1
    summary = {"model": args.model, "plan": asdict(plan), **summarise(phases)}
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    (args.out / "measured.json").write_bytes(msgspec.json.encode(phases))
    print_table(as_cells(summary))
    if ratio := summary["ratio"]:
        print(f"Misbehaving against well-behaved: {ratio:.2f}x. The target is {TARGET_RATIO}x.")
    print(f"The summary is in {args.out}.")
    for fault in summary["faults"]:
        print(f"neighbours: {fault}", file=sys.stderr)
    return 1 if summary["faults"] else 0


def _parser() -> argparse.ArgumentParser:
    parser = new_parser("python -m loadtest.neighbours", __doc__)
    parser.epilog = "It starts a service of its own on loopback, and loads no other."
    add = parser.add_argument
    add("serve_flags", nargs="*", metavar="FLAG", help="after --: flags for `lookaway serve`")
    add("--model", default=default_model(), help="default: %(default)s")
    add("--out", type=Path, default=Path("build/neighbours"), help="default: %(default)s")
    meaning = f"the neighbour's, from {', '.join(HABITS)} (default: all)"
    add("--habits", nargs="+", choices=HABITS, default=HABITS, metavar="HABIT", help=meaning)
    for name, kind, meaning in (
        ("seconds", above_zero, "of small chats beside each neighbour"),
        ("chats_per_second", above_zero, "the mean rate of small chats"),
        ("grace", above_zero, "seconds more for small chats under way"),
        ("scale", above_zero, "multiplies the neighbour's users, prompts and answers"),
        ("seed", int, "of the small chats' arrivals"),
    ):
        flag = "--" + name.replace("_", "-")
        add(flag, type=kind, default=getattr(Plan, name), help=f"{meaning} (default: %(default)s)")
    return parser


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
