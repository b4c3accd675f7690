"""`lookaway train`."""

import argparse
import os
import shlex
import shutil
import sys
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from lookaway.arguments import above_zero, add_model_flags, json_object, positive, up_to
from lookaway.control_tokens import ControlTokens
from lookaway.distill.examples import Layout
from lookaway.errors import LookawayError, ModelError
from lookaway.models import Model, count_gpus, default_model, read_config, use_profile
from lookaway.progress import Progress, resumable
from lookaway.stack.journal import digest_of, open_journal
from lookaway.stack.layout import CHECKPOINTS, STATE_FOLDER
from lookaway.stack.outputs import replacing
from lookaway.training.data import Examples
from radix_ext.cpu import OPENMP_DEFAULTS

_MODEL_FILES = ("config.json", "model.safetensors", CHECKPOINTS)
_FREE_TO_CHANGE = ("out", "data", "profile", "model", "save_steps")
"""On resuming. The examples, the model and its profile are compared by what they hold."""


def main(argv: list[str]) -> None:
    args = _parser().parse_args(argv)
    if not all(map(find_spec, ("accelerate", "peft", "trl"))):
        raise LookawayError("training needs the `train` extra; run pip install 'lookaway[train]'")
    use_profile(args.profile)
    model = Model.find(args.model or default_model())
    if not model.profile.image_frame or "auto_map" in read_config(model.name):
        raise ModelError(f"cannot train {model.profile.name}; choose SmolVLM or a Qwen family")
    examples = Examples(args.data, ControlTokens(model.fetch(weights=False)))
    if args.layout != "plain" and not examples.looks_again:
        raise LookawayError("no example looks at an image again; give --layout plain")

    settings = {name: value for name, value in vars(args).items() if name not in _FREE_TO_CHANGE}
    run = digest_of(settings, examples.digest, model.name, model.profile.model_dump(mode="json"))
    with ExitStack() as held, resumable():
        # Every process of a launch compares the settings, and the first one holds the folder.
        record = args.out / STATE_FOLDER / "run"
        begun = any(args.out.glob(f"{CHECKPOINTS}/checkpoint-*")) or _is_finished(args.out)
        if begun and record.exists() and record.read_text() != run:
            raise LookawayError(f"{args.out} holds another training run; choose another --out")
        if not _is_finished(args.out):
            _spread_over_gpus(argv)
            if os.environ.get("RANK", "0") == "0":
                held.enter_context(closing(open_journal(args.out, _MODEL_FILES)))
                with replacing(record, "utf-8") as file:
                    file.write(run)
            if not _train(args, model, examples):
                return
    print(f"Serve it with: lookaway serve --model {shlex.quote(str(args.out))}")


def _is_finished(out: Path) -> bool:
    return (out / STATE_FOLDER / "finished").exists()


def _spread_over_gpus(argv: list[str]) -> None:
    if "RANK" not in os.environ and count_gpus() > 1:
        launch = ["-m", "accelerate.commands.launch", "-m", "lookaway", "train", *argv]
        os.environ["RANK"] = "0"  # So that a config with one process does not launch again.
        os.execv(sys.executable, [sys.executable, *launch])


def _train(args: argparse.Namespace, model: Model, examples: Examples) -> bool:
    folder = model.fetch()
    os.environ.update(OPENMP_DEFAULTS | os.environ)
    with Progress("Loading the trainer"):
        from lookaway.training.trainer import train

    if saved := train(args, folder, model.profile, examples):
        (args.out / STATE_FOLDER / "finished").touch()
        shutil.rmtree(args.out / CHECKPOINTS)
    return saved


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lookaway train",
        description="Fine-tune a model on distilled examples. The defaults are the TVC paper's.",
    )
    add = parser.add_argument
    add("data", type=Path, metavar="DATA", help="a folder that `lookaway distill` wrote")
    add("--out", type=Path, required=True, metavar="DIR", help="the same DIR again resumes")
    add_model_flags(parser, generates=False)

    add = parser.add_argument_group("what the model sees").add_argument
    add(
        "--layout",
        choices=get_args(Layout),
        default="dropped",
        help="at a look the image goes in again, and the original is dropped, as a re-prefill "
        "does (the default), or kept; plain has no look",
    )
    add("--pool", type=int, choices=(1, 2, 4), help="a look's pooling (default: the profile's)")
    add("--after", type=up_to(1 << 20), metavar="M", help="withdraw the image after M tokens")

    add = parser.add_argument_group("the optimiser").add_argument
    add("--lora", type=up_to(1024, 1), metavar="RANK", help="train adapters, and merge them")
    add("--learning-rate", type=above_zero, metavar="R", help="default: 2e-5, or 2e-4 with --lora")
    for flag, kind, default, about in (
        ("--epochs", above_zero, 5, "passes over the examples"),
        ("--batch-size", positive, 1, "examples at a time on each device"),
        ("--accumulate", positive, 4, "batches in a step"),
        ("--save-steps", positive, 100, "steps between checkpoints"),
    ):
        add(flag, type=kind, default=default, metavar="N", help=f"{about} (default: {default})")
    add(
        "--trainer-options",
        type=json_object,
        default={},
        metavar="JSON",
        help="more fields of TRL's SFTConfig",
    )
    return parser
