"""The classroom on two replicas, with Serve's own router and with routing by image."""

import argparse
import json

from loadtest.traffic.plan import Plan
from loadtest.traffic.runner import run
from loadtest.traffic.target import own_target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worksheets", type=int, default=Plan.worksheets)
    parser.add_argument("--requests", type=int, default=96)
    plan = Plan("classroom", ("mvw",), seconds=900, scale=0.05, **vars(parser.parse_args()))
    for router in ("ray", "image"):
        with own_target(plan, None, ["--replicas=2", f"--routing={router}"]) as (ours, address, _):
            summary = run(ours, address)
        assert not summary["faults"], summary["faults"]
        print(router, json.dumps(summary["policies"]["mvw"], indent=1))


if __name__ == "__main__":
    main()
