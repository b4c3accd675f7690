"""What `lookaway plan` predicts for this machine, beside what a case measured on it."""

import argparse
import json
from pathlib import Path
from statistics import median

from lookaway.bench.workloads import CPU, LOOK_FOR, Work, random_model
from lookaway.errors import LookawayError
from lookaway.models import read_config
from lookaway.plan.devices import measure_cpu
from lookaway.plan.estimate import Load, Replica, estimate
from lookaway.plan.shape import Shape
from radix_ext.cpu import DEFAULT_RUNNING_REQUESTS


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="lookaway bench plan", description=__doc__)
    parser.add_argument("results", type=Path, help="sweep.json or kv-bound.json")
    path = parser.parse_args(argv).results
    try:
        results = json.loads(path.read_bytes())
        settings, points = results["contenders"]["mvw"], results["points"]
    except (OSError, ValueError, KeyError):
        raise LookawayError(
            f"cannot read {path}; give the JSON of `lookaway bench sweep`"
        ) from None
    with random_model(CPU) as (folder, _):
        shape = Shape.of(read_config(str(folder)))
    pool = settings["max_total_tokens"]
    replica = Replica(shape, measure_cpu("float32"), 4, pool, DEFAULT_RUNNING_REQUESTS)

    print(replica.device)
    columns = ("off, s", "mvw, s", "gain", "at once")
    print("predicted / measured" + "".join(f"{column:>16}" for column in columns))
    for name, point in points.items():
        work, runs = Work(**point["work"]), point["runs"]
        text = runs["mvw"][0]["prompt_tokens"] - work.image_tokens
        lengths = work.image_tokens, text, work.output_tokens, work.after
        load = Load(*lengths, work.restores * LOOK_FOR, work.shared, work.requests)
        off, mvw = (estimate(replica, load, withdraws) for withdraws in (False, True))
        pairs = [
            (work.requests / off.answers_per_second, median(r["seconds"] for r in runs["off"])),
            (work.requests / mvw.answers_per_second, median(r["seconds"] for r in runs["mvw"])),
            (
                mvw.answers_per_second / off.answers_per_second,
                point["ratios"]["off"]["whole run"]["median"],
            ),
            (mvw.at_once, median(r["most_at_once"] for r in runs["mvw"])),
        ]
        print(f"{name:20}" + "".join(f"{f'{ours:.3g} / {real:.3g}':>16}" for ours, real in pairs))
