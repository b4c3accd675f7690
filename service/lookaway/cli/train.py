"""Fine-tunes a model on distilled examples. The defaults are those of the TVC paper."""

import argparse
import os
import shlex
import shutil
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any, get_args

from lookaway.cli.flags import (
    add_model_flags,
    add_out_flag,
    given,
)
from lookaway.cli.parser import above_zero, json_object, positive, up_to
from lookaway.cli.policy_flags import add_policy_flag, parse_policy
from lookaway.core.errors import LookawayError, ModelError
from lookaway.core.files import replacing
from lookaway.core.output_folder import CHECKPOINTS, STATE_FOLDER
from lookaway.core.terminal import Progress, resumable
from lookaway.distill.examples import Layout
from lookaway.models.control_tokens import ControlTokens
from lookaway.models.model import Model, count_gpus, default_model, read_config, use_profile
from lookaway.runs.journal import open_journal
from lookaway.training.data import Examples
from lookaway.training.options import Options
from radix_ext.cpu import OPENMP_DEFAULTS
from radix_ext.policy.option import VisionOption
from radix_ext.policy.profiles import Profile

_MODEL_FILES = ("config.json", "model.safetensors", CHECKPOINTS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder that `lookaway distill` wrote")
    add_out_flag(parser)
    add_model_flags(parser, remote_code=False)
    add_policy_flag(parser, "the policy to train for: sets --layout, --after and --pool")

    add = parser.add_argument_group("what the model sees").add_argument
    add(
        "--layout",
        choices=get_args(Layout),
        help="dropped (the default) shows the image again and drops the original, as a re-prefill "
        "does; kept keeps the original too; plain never shows it again",
    )
    add(
        "--pool",
        type=int,
        choices=(1, 2, 4),
        help="N x N tokens of the repeated image become one (default: the profile's)",
    )
    add("--after", type=up_to(1 << 20), metavar="M", help="withdraw the image after M tokens")

    add = parser.add_argument_group("the optimiser").add_argument
    add("--lora", type=up_to(1024, 1), metavar="RANK", help="train adapters, and merge them")
    add("--learning-rate", type=above_zero, metavar="R", help="default: 2e-5, or 2e-4 with --lora")
    for name, kind, about in (
        ("epochs", above_zero, "passes over the examples"),
        ("batch_size", positive, "examples at a time on each device"),
        ("accumulate", positive, "batches in a step"),
        ("save_steps", positive, "steps between checkpoints"),
    ):
        meaning = f"{about} (default: {getattr(Options, name)})"
        add(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=meaning)
    add(
        "--trainer-options",
        type=json_object,
        metavar="JSON",
        help="more fields of TRL's SFTConfig",
    )


def run(args: argparse.Namespace) -> None:
    if not all(map(find_spec, ("accelerate", "peft", "trl"))):
        raise LookawayError(
            "training needs the `train` extra; in Lookaway's folder, run pip install '.[train]'"
        )
    policy = parse_policy(args.policy) if args.policy else None
    use_profile(args.profile)
    model = Model.find(args.model or default_model())
    if not model.profile.image_frame or "auto_map" in read_config(model.name):
        raise ModelError(f"cannot train {model.profile.name}; choose SmolVLM or a Qwen family")
    options = _options(args, policy, model.profile)
    examples = Examples(args.data, ControlTokens(model.fetch(weights=False)))
    if options.layout != "plain" and not examples.looks_again:
        raise LookawayError(
            "no example has `looks`, where its image is shown again; give --layout plain"
        )

    digest = options.digest(examples.digest, model)
    with ExitStack() as held, resumable():
        # Every process of a launch compares the settings, and the first one holds the folder.
        record = args.out / STATE_FOLDER / "run"
        begun = any(args.out.glob(f"{CHECKPOINTS}/checkpoint-*")) or _is_finished(args.out)
        if begun and record.exists() and record.read_text() != digest:
            raise LookawayError(f"{args.out} holds another training run; choose another --out")
        if not _is_finished(args.out):
            _spread_over_gpus(args.argv)
            if os.environ.get("RANK", "0") == "0":
                held.enter_context(closing(open_journal(args.out, _MODEL_FILES)))
                with replacing(record, "utf-8") as file:
                    file.write(digest)
            if not _train(options, args.out, model, examples):
                return
    print(f"Serve it with: lookaway serve --model {shlex.quote(str(args.out))}")


def _options(args: argparse.Namespace, policy: VisionOption | None, profile: Profile) -> Options:
    """A flag of its own wins over what the policy implies."""
    fields: dict[str, Any] = {}
    if policy:
        fields = policy.given
        name = fields.pop("policy")
        if name in ("auto", "checked") or fields.keys() - {"after", "pool"}:
            raise LookawayError("--policy: train for off, mvw or tvc, with `after` and `pool` only")
        fields = {
            "off": {"layout": "plain"},
            "mvw": {"layout": "plain", "after": profile.default_after, **fields},
            "tvc": fields,
        }[name]
    return Options(**fields | given(args, *Options.__annotations__))


def _is_finished(out: Path) -> bool:
    return (out / STATE_FOLDER / "finished").exists()


def _spread_over_gpus(argv: list[str]) -> None:
    if "RANK" not in os.environ and count_gpus() > 1:
        launch = ["-m", "accelerate.commands.launch", "-m", "lookaway", *argv]
        os.environ["RANK"] = "0"  # So that a config with one process does not launch again.
        os.execv(sys.executable, [sys.executable, *launch])


def _train(options: Options, out: Path, model: Model, examples: Examples) -> bool:
    folder = model.fetch()
    os.environ.update(OPENMP_DEFAULTS | os.environ)
    with Progress("Loading the trainer"):
        from lookaway.training.trainer import train

    if saved := train(options, out, folder, model.profile, examples):
        (out / STATE_FOLDER / "finished").touch()
        shutil.rmtree(out / CHECKPOINTS)
    return saved
