"""`lookaway plan`."""

import argparse
import json
import math
from typing import Any

from lookaway.arguments import above_zero, positive, up_to
from lookaway.errors import LookawayError
from lookaway.models import GPU_MODEL, read_config
from lookaway.plan.devices import GPUS, measure_cpu
from lookaway.plan.estimate import Load, Replica, estimate
from lookaway.plan.operations import operations_share
from lookaway.plan.shape import Shape
from radix_ext.cpu import DEFAULT_POOL_TOKENS, DEFAULT_RUNNING_REQUESTS

_VALUE_BYTES = {"bfloat16": 2, "float32": 4}
_STATIC_SHARE = 0.88
"""Of a GPU's memory, for the weights and the pool."""
_GPU_RUNNING_REQUESTS = 256
_HEADROOM = 0.8
_MOST_TOKENS = 1 << 18


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    replica = _replica(args)
    lengths = args.image_tokens, args.text_tokens, args.output_tokens, args.after
    load = Load(*lengths, args.restored_tokens, args.shared)
    plan = {
        name: _column(replica, load, name == "withdrawn", args) for name in ("kept", "withdrawn")
    }
    if args.json:
        print(json.dumps({"pool_tokens": replica.pool_tokens, **plan}, indent=1))
        return
    print(f"An estimate for one {args.device}, with a pool of {replica.pool_tokens:,} tokens.\n")
    print(f"{'':34}{'kept':>10}{'withdrawn':>11}{'ratio':>8}")
    for row, kept in plan["kept"].items():
        withdrawn = plan["withdrawn"][row]
        shown = (
            f"{value:,}" if isinstance(value, int) else f"{value:#.3g}"
            for value in (kept, withdrawn)
        )
        print(
            "{:34}{:>10}{:>11}{:>7.2f}x".format(
                row.replace("_", " "), *shown, withdrawn / kept if kept else 1
            )
        )


def _column(
    replica: Replica, load: Load, withdraws: bool, args: argparse.Namespace
) -> dict[str, Any]:
    at_once, rate, reads = estimate(replica, load, withdraws)
    seen = load.after + load.restored_tokens if withdraws else load.output_tokens
    column = {
        "requests_at_once": at_once,
        "answers_per_second": rate,
        "million_kv_reads_an_answer": reads / 1e6,
        "operations_as_in_the_mvw_paper": operations_share(
            load.image_tokens, load.text_tokens, load.output_tokens, seen
        ),
        "device_hours_per_thousand": 1000 / rate / 3600,
    }
    if args.price:
        column["cost_per_thousand"] = args.price * column["device_hours_per_thousand"]
    if args.target:
        column["replicas"] = math.ceil(args.target / (_HEADROOM * rate))
    return column


def _replica(args: argparse.Namespace) -> Replica:
    shape, size, cpu = (
        Shape.of(read_config(args.model)),
        _VALUE_BYTES[args.dtype],
        args.device == "cpu",
    )
    device = measure_cpu(args.dtype) if cpu else GPUS[args.device]
    given = {
        "memory_bytes": (args.memory_gb, 1e9),
        "bytes_a_second": (args.bandwidth_gb, 1e9),
        "flops": (args.teraflops, 1e12),
    }
    device = device._replace(**{key: value * unit for key, (value, unit) in given.items() if value})
    spare = _STATIC_SHARE * device.memory_bytes - shape.weights * size
    if spare <= 0:
        raise LookawayError(
            f"the weights, {shape.weights * size / 1e9:.0f} GB, leave no room for a KV pool; "
            "choose a larger device, or give --memory-gb"
        )
    pool = int(spare / (shape.slot_width * size))
    pool = args.pool_tokens or (min(pool, DEFAULT_POOL_TOKENS) if cpu else pool)
    running = args.max_running or (DEFAULT_RUNNING_REQUESTS if cpu else _GPU_RUNNING_REQUESTS)
    return Replica(shape, device, size, pool, running)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lookaway plan",
        description="Estimate one replica's throughput and cost, with and without withdrawal.",
    )
    parser.add_argument("--json", action="store_true", help="print one object")
    parser.add_argument(
        "--model",
        default=GPU_MODEL,
        help="a config.json, a folder or a Hugging Face name (default: %(default)s)",
    )
    add = parser.add_argument_group("the workload").add_argument
    for flag, least, default, meaning in (
        ("--image-tokens", 0, 4096, "of each request"),
        ("--text-tokens", 0, 100, "in the prompt"),
        ("--output-tokens", 1, 3072, "of each answer"),
        ("--after", 0, 500, "the image leaves after N tokens"),
        ("--restored-tokens", 0, 0, "the image is back for N tokens in all"),
    ):
        kind = up_to(_MOST_TOKENS, least)
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")
    add("--shared", action="store_true", help="all requests ask about one image")
    add("--target", type=above_zero, metavar="RATE", help="answers a second, to count replicas for")
    add = parser.add_argument_group("the device").add_argument
    add(
        "--device",
        type=str.lower,
        choices=[*GPUS, "cpu"],
        default="h100",
        help="cpu measures this machine (default: h100)",
    )
    add("--price", type=above_zero, help="of the device, for an hour")
    add("--dtype", choices=_VALUE_BYTES, default="bfloat16", help="of the weights and the KV")
    add("--memory-gb", type=above_zero, metavar="GB")
    add("--bandwidth-gb", type=above_zero, metavar="GB", help="a second, as reached in practice")
    add("--teraflops", type=above_zero, metavar="T", help="as reached in practice")
    add("--pool-tokens", type=positive, metavar="N", help="default: what the weights leave")
    add("--max-running", type=up_to(4096, 1), metavar="N", help="default: 256, or 128 on a CPU")
    return parser
