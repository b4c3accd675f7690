"""Estimates one replica's throughput and cost, with the image kept and withdrawn."""

import argparse
import json
import math
from typing import Any

from lookaway.cli.flags import (
    add_url_flag,
    given,
)
from lookaway.cli.parser import above_zero, positive, up_to
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.client.api import Client
from lookaway.client.target import Target
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import print_table
from lookaway.models.model import GPU_MODEL, Model, read_config
from lookaway.plan.devices import GPUS, measure_cpu
from lookaway.plan.estimate import Replica, Workload, estimate
from lookaway.plan.operations import operations_share
from lookaway.plan.shape import Shape
from radix_ext.cpu import DEFAULT_POOL_TOKENS, DEFAULT_RUNNING_REQUESTS
from radix_ext.policy.option import VisionOption
from radix_ext.policy.rules import resolve

_VALUE_BYTES = {"bfloat16": 2, "float32": 4}
_STATIC_SHARE = 0.88
"""Of a GPU's memory, for the weights and the pool."""
_GPU_RUNNING_REQUESTS = 256
_HEADROOM = 0.8
_DEFAULT_AFTER = 500
_MOST_TOKENS = 1 << 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one object")
    parser.add_argument(
        "--model", help=f"a config.json, a folder or a Hugging Face name (default: {GPU_MODEL})"
    )
    add_url_flag(parser, "--model is used. Only the name of the service's model is read")
    add_policy_flag(parser, "sets --after and --restored-tokens, as if every cue came")
    add = parser.add_argument_group("the workload").add_argument
    for flag, least, default, meaning in (
        ("--image-tokens", 0, 4096, "in each request's images"),
        ("--text-tokens", 0, 100, "in each request's text"),
        ("--output-tokens", 1, 3072, "in each answer"),
    ):
        kind = up_to(_MOST_TOKENS, least)
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")
    for flag, meaning in (
        ("--after", f"the image leaves after N tokens (default: {_DEFAULT_AFTER})"),
        ("--restored-tokens", "the image is back for N tokens in all (default: 0)"),
    ):
        add(flag, type=up_to(_MOST_TOKENS), metavar="N", help=meaning)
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
    add("--price", type=above_zero, help="what the device costs for an hour")
    add(
        "--dtype",
        choices=_VALUE_BYTES,
        default="bfloat16",
        help="of the weights and the KV (default: bfloat16)",
    )
    add("--memory-gb", type=above_zero, metavar="GB", help="default: the device's")
    add(
        "--bandwidth-gb",
        type=above_zero,
        metavar="GB",
        help="the memory bandwidth reached in practice, a second",
    )
    add("--teraflops", type=above_zero, metavar="T", help="the arithmetic rate reached in practice")
    add(
        "--pool-tokens",
        type=positive,
        metavar="N",
        help="the KV pool (default: the memory that the weights leave)",
    )
    add(
        "--max-running",
        type=up_to(4096, 1),
        metavar="N",
        help="the most requests at once (default: 256, or 128 on a CPU)",
    )


def run(args: argparse.Namespace) -> None:
    policy = parse_policy(args.policy) if args.policy else None
    args.model = _model(args)
    replica = _replica(args)
    timing = {"after": _DEFAULT_AFTER, "restored_tokens": 0} | _policy_timing(policy, args)
    lengths = args.image_tokens, args.text_tokens, args.output_tokens
    workload = Workload(*lengths, **timing | given(args, *timing), shared=args.shared)
    plan = {
        name: _column(replica, workload, name == "withdrawn", args)
        for name in ("kept", "withdrawn")
    }
    if args.json:
        print(json.dumps({"pool_tokens": replica.pool_tokens, **plan}, indent=1))
        return
    print(f"An estimate for one {args.device}, with a pool of {replica.pool_tokens:,} tokens.\n")
    cells = [["", "kept", "withdrawn", "ratio"]]
    for name, kept in plan["kept"].items():
        withdrawn = plan["withdrawn"][name]
        shown = (f"{x:,}" if isinstance(x, int) else f"{x:#.3g}" for x in (kept, withdrawn))
        cells.append([name.replace("_", " "), *shown, f"{withdrawn / kept if kept else 1:.2f}x"])
    print_table(cells)


def _model(args: argparse.Namespace) -> str:
    if address := Target(args.url, args.model).named_service():
        with Client(address) as client:
            return client.model_card().id
    return args.model or GPU_MODEL


def _policy_timing(option: VisionOption | None, args: argparse.Namespace) -> dict[str, Any]:
    if not option:
        return {}
    if option.policy == "off":
        return {"after": args.output_tokens}
    sizes = {"image_tokens": args.image_tokens, "copied_tokens": args.text_tokens}
    rules = resolve(option, Model.find(args.model).profile, **sizes)
    if rules.for_answer or (rules.revisit == "reprefill" and rules.revisits):
        raise LookawayError(
            "--policy: the estimate covers neither re-prefills nor for_answer; use mvw or auto"
        )
    after = args.output_tokens if rules.after is None else rules.after
    restores = rules.cue_revisits + sum(after <= at < args.output_tokens for at in rules.revisit_at)
    return {"after": after, "restored_tokens": restores * rules.look_for}


def _column(
    replica: Replica, workload: Workload, withdraws: bool, args: argparse.Namespace
) -> dict[str, Any]:
    at_once, rate, reads = estimate(replica, workload, withdraws)
    seen = workload.after + workload.restored_tokens if withdraws else workload.output_tokens
    column = {
        "requests_at_once": at_once,
        "answers_per_second": rate,
        "million_kv_reads_an_answer": reads / 1e6,
        "operations_as_in_the_mvw_paper": operations_share(
            workload.image_tokens, workload.text_tokens, workload.output_tokens, seen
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
