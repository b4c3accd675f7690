"""The classroom on two replicas, with Serve's own router and with routing by image."""

import json

from loadtest.traffic.plan import Plan
from loadtest.traffic.runner import run
from loadtest.traffic.target import own_target
from lookaway.cli.parser import new_parser, positive


def main() -> None:
    parser = new_parser("python -m loadtest.routing", __doc__)
    parser.add_argument(
        "--worksheets", type=positive, default=Plan.worksheets, help="distinct images"
    )
    parser.add_argument("--requests", type=positive, default=96, help="questions in all")
    plan = Plan("classroom", ("mvw",), seconds=900, scale=0.05, **vars(parser.parse_args()))
    for router in ("ray", "image"):
        with own_target(plan, None, ["--replicas=2", f"--routing={router}"]) as (ours, address, _):
            summary = run(ours, address)
        assert not summary["faults"], summary["faults"]
        print(router, json.dumps(summary["policies"]["mvw"], indent=1))


if __name__ == "__main__":
    main()
