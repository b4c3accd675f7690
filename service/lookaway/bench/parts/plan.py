"""What `lookaway plan` predicts for this machine, beside what a case measured on it."""

import argparse
import json
from pathlib import Path
from statistics import median

from lookaway.bench.workloads import CPU, LOOK_FOR, Work, random_model
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import print_table
from lookaway.models.model import read_config
from lookaway.plan.devices import measure_cpu
from lookaway.plan.estimate import Replica, Workload, estimate
from lookaway.plan.shape import Shape
from radix_ext.cpu import DEFAULT_RUNNING_REQUESTS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="sweep.json or kv-bound.json")


def run(args: argparse.Namespace) -> None:
    path = args.results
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
    cells = [["predicted / measured", "off, s", "mvw, s", "gain", "at once"]]
    for name, point in points.items():
        work, runs = Work(**point["work"]), point["runs"]
        text = runs["mvw"][0]["prompt_tokens"] - work.image_tokens
        lengths = work.image_tokens, text, work.output_tokens, work.after
        workload = Workload(*lengths, work.restores * LOOK_FOR, work.shared, work.requests)
        off, mvw = (estimate(replica, workload, withdraws) for withdraws in (False, True))
        pairs = [
            (work.requests / off.answers_per_second, median(r["seconds"] for r in runs["off"])),
            (work.requests / mvw.answers_per_second, median(r["seconds"] for r in runs["mvw"])),
            (
                mvw.answers_per_second / off.answers_per_second,
                point["ratios"]["off"]["whole run"]["median"],
            ),
            (mvw.at_once, median(r["most_at_once"] for r in runs["mvw"])),
        ]
        cells.append([name, *(f"{ours:.3g} / {real:.3g}" for ours, real in pairs)])
    print_table(cells)
