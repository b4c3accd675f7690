"""Estimates one replica's throughput and cost, under off, checked and mvw."""

import argparse
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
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
from lookaway.plan.auto import plan_auto
from lookaway.plan.columns import as_cells, column, describe_auto
from lookaway.plan.devices import GPUS, measure_cpu
from lookaway.plan.estimate import Replica, Workload, estimate, estimate_checked
from lookaway.plan.operations import operations_share
from lookaway.plan.shape import Shape
from radix_ext.cpu import DEFAULT_POOL_TOKENS, DEFAULT_RUNNING_REQUESTS
from radix_ext.policy.option import VisionOption
from radix_ext.policy.rules import (
    CHECKED_AFTER,
    CHECKED_GLIMPSE,
    CheckRules,
    resolve,
    resolve_checks,
)

_VALUE_BYTES = {"bfloat16": 2, "float32": 4}
_STATIC_SHARE = 0.88
"""Of a GPU's memory, for the weights and the pool."""
_GPU_RUNNING_REQUESTS = 256
_DEFAULT_REJECTIONS = 0.6
_DEFAULT_AFTER = 500
_MOST_TOKENS = 1 << 18


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one object")
    parser.add_argument(
        "--model", help=f"a config.json, a folder or a Hugging Face name (default: {GPU_MODEL})"
    )
    add_url_flag(parser, "--model is used. Only the name of the service's model is read")
    add_policy_flag(parser, "the fields for that policy's column; for mvw, as if every cue came")
    add = parser.add_argument_group("the workload").add_argument
    for flag, least, default, meaning in (
        ("--image-tokens", 0, 4096, "in each request's images"),
        ("--text-tokens", 0, 100, "in each request's text"),
        ("--output-tokens", 1, 3072, "in each answer"),
    ):
        kind = up_to(_MOST_TOKENS, least)
        add(flag, type=kind, default=default, metavar="N", help=f"{meaning} (default: {default})")
    for flag, meaning in (
        (
            "--after",
            f"the image leaves after N tokens (default: {CHECKED_AFTER}; mvw: {_DEFAULT_AFTER})",
        ),
        ("--restored-tokens", "mvw: the image is back for N tokens in all (default: 0)"),
    ):
        add(flag, type=up_to(_MOST_TOKENS), metavar="N", help=meaning)
    add(
        "--glimpse",
        type=_below(1),
        metavar="SHARE",
        help=f"of the image, which stays in view (default: {CHECKED_GLIMPSE}; mvw: 0)",
    )
    add(
        "--rejections",
        type=_below(100),
        default=_DEFAULT_REJECTIONS,
        metavar="N",
        help=f"in 100 drafted tokens; `lookaway eval` measures it (default: {_DEFAULT_REJECTIONS})",
    )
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
    add("--copy-gb", type=above_zero, metavar="GB", help="copied from host to GPU, a second")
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
    replica, workload = _replica(args), _workload(policy, args)
    rules = _check_rules(policy, args)
    lengths = args.image_tokens, args.text_tokens, args.output_tokens
    seen = operations_share(*lengths, workload.after + workload.restored_tokens)
    seen += workload.glimpse * (1 - seen)
    estimates = {
        "kept": (estimate(replica, workload, withdraws=False), 1.0),
        "checked": (estimate_checked(replica, workload, rules, args.rejections / 100), None),
        "withdrawn": (estimate(replica, workload, withdraws=True), seen),
    }
    plan = {name: column(*each, args.price, args.target) for name, each in estimates.items()}
    auto = plan_auto(replica, workload)
    if policy and policy.policy == "auto" and policy.after is not None:
        auto = auto._replace(checks_from_requests=1)
    if args.json:
        whole = {"pool_tokens": replica.pool_tokens, **plan, "auto": auto._asdict()}
        print(json.dumps(whole, indent=1))
        return
    print(f"An estimate for one {args.device}, with a pool of {replica.pool_tokens:,} tokens.\n")
    print_table(as_cells(plan))
    print(f"\nchecked assumes {args.rejections:g} rejections in 100 tokens. mvw checks nothing.")
    print(describe_auto(auto))


def _model(args: argparse.Namespace) -> str:
    if address := Target(args.url, args.model).named_service():
        with Client(address) as client:
            return client.model_card().id
    return args.model or GPU_MODEL


def _workload(option: VisionOption | None, args: argparse.Namespace) -> Workload:
    """With `mvw`'s timing. A flag of its own wins over what the policy implies."""
    timing: dict[str, Any] = {"after": _DEFAULT_AFTER, "restored_tokens": 0, "glimpse": 0}
    if option and option.policy == "off":
        timing["after"] = args.output_tokens
    elif option and option.policy in ("mvw", "tvc"):
        timing |= _unchecked_timing(option, args)
    lengths = args.image_tokens, args.text_tokens, args.output_tokens
    return Workload(*lengths, **timing | given(args, *timing), shared=args.shared)


def _unchecked_timing(option: VisionOption, args: argparse.Namespace) -> dict[str, Any]:
    rules = resolve(option, Model.find(args.model).profile)
    if rules.for_answer or (rules.revisit == "reprefill" and rules.revisits):
        raise LookawayError(
            "--policy: the estimate covers neither re-prefills nor for_answer; use checked or mvw"
        )
    after = args.output_tokens if rules.after is None else rules.after
    restores = rules.cue_revisits + sum(after <= at < args.output_tokens for at in rules.revisit_at)
    restored = restores * rules.look_for
    return {"after": after, "restored_tokens": restored, "glimpse": option.glimpse or 0}


def _check_rules(option: VisionOption | None, args: argparse.Namespace) -> CheckRules:
    if not option or option.policy not in ("checked", "auto"):
        option = parse_policy("checked")
    return replace(resolve_checks(option, seeded=False), **given(args, "after", "glimpse"))


def _below(limit: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        with suppress(ValueError):
            if 0 <= float(text) < limit:
                return float(text)
        raise argparse.ArgumentTypeError(f"give a number from 0 to under {limit}, not {text!r}")

    return number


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
        "host_bytes_a_second": (None if cpu else args.copy_gb, 1e9),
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
