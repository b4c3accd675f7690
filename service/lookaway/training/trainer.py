"""Sets up TRL's trainer, and saves what it trained as a model that can be served."""

import argparse
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils.logging import disable_progress_bar
from trl import SFTConfig, SFTTrainer

from lookaway.errors import LookawayError
from lookaway.progress import tell
from lookaway.stack.layout import CHECKPOINTS
from lookaway.training.backbone import Backbone, SpareTheTower, freeze_tower
from lookaway.training.batching import collate
from lookaway.training.data import Examples
from lookaway.training.rows import Rows
from lookaway.training.student import profile_to_serve, profile_to_train
from radix_ext.cpu.heap import keep_freed_memory
from radix_ext.cpu.precision import has_bf16
from radix_ext.profiles import CONFIG_KEY, Profile

_SHORT_EXAMPLE = 4000
"""In characters. On a CPU, longer ones recompute their activations to save memory."""


def train(args: argparse.Namespace, folder: Path, profile: Profile, examples: Examples) -> bool:
    """True in the process that saved the model."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    disable_progress_bar()
    keep_freed_memory()
    config = _config(args, examples)
    processor = AutoProcessor.from_pretrained(folder)
    # Trained weights stay in fp32, where small steps are not rounded away.
    dtype = torch.bfloat16 if args.lora and config.bf16 else torch.float32
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    freeze_tower(model, connector_too=bool(args.lora))
    Backbone(model)

    profile = profile_to_train(profile, processor, examples.reasons, args.pool)
    rows = Rows(processor, model.config.image_token_id, profile, args.layout, args.after)
    pad_token, mrope = processor.tokenizer.eos_token_id, hasattr(model.model, "get_rope_index")

    def batch_of(chosen: list[dict[str, int]]) -> dict[str, Any]:
        picked = (examples.at(each["offset"]) for each in chosen)
        return collate([r for e in picked for r in rows.of(e, examples.folder)], pad_token, mrope)

    trainer = SFTTrainer(
        model,
        config,
        data_collator=batch_of,
        train_dataset=Dataset.from_dict({"offset": examples.offsets}),
        processing_class=processor,
        callbacks=[SpareTheTower()],
        peft_config=_lora(model, args.lora) if args.lora else None,
    )
    if checkpoint := _last_checkpoint(args.out / CHECKPOINTS):
        tell(f"Resuming from {checkpoint}.")
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
    if not trainer.is_world_process_zero():
        return False
    model = AutoModelForImageTextToText.from_pretrained(folder)
    model = _with_weights(model, weights, args.lora)
    served = profile_to_serve(profile, rows, examples, args.layout, args.after)
    setattr(model.config, CONFIG_KEY, served.model_dump(mode="json", exclude_defaults=True))
    model.save_pretrained(args.out)
    processor.save_pretrained(args.out)
    trainer.state.save_to_json(str(args.out / "trainer_state.json"))
    return True


def _config(args: argparse.Namespace, examples: Examples) -> SFTConfig:
    """The paper's, where no flag gives another."""
    gpu = torch.cuda.is_available()
    options = {
        "num_train_epochs": args.epochs,
        "learning_rate": args.learning_rate or (2e-4 if args.lora else 2e-5),
        "lr_scheduler_type": "cosine",
        "warmup_steps": 0.1,
        "per_device_train_batch_size": args.batch_size,
        "gradient_accumulation_steps": args.accumulate,
        "save_steps": args.save_steps,
        "save_total_limit": 2,
        "bf16": torch.cuda.is_bf16_supported() if gpu else has_bf16(),
        "use_cpu": not gpu,
        "gradient_checkpointing": gpu or examples.most_characters > _SHORT_EXAMPLE,
        "dataloader_num_workers": 2 * gpu,
        "dataloader_pin_memory": gpu,
        "report_to": "none",
        **args.trainer_options,
        "output_dir": str(args.out / CHECKPOINTS),
        "remove_unused_columns": False,
        "dataset_kwargs": {"skip_prepare_dataset": True},
    }
    try:
        return SFTConfig(**options)
    except (TypeError, ValueError) as error:
        raise LookawayError(f"--trainer-options: {error}; give fields of TRL's SFTConfig") from None


def _lora(model: Any, rank: int) -> LoraConfig:
    language = set(model.get_decoder().modules())
    targets = [
        name
        for name, module in model.named_modules()
        if module in language and isinstance(module, torch.nn.Linear)
    ]
    return LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)


def _with_weights(model: Any, weights: dict[str, torch.Tensor], rank: int | None) -> Any:
    """A fresh copy takes the weights, since the trained one may be sharded, and has our hooks."""
    if not rank:
        model.load_state_dict(weights)
        return model
    adapted = get_peft_model(model, _lora(model, rank))
    adapters = {name: weight for name, weight in weights.items() if "lora_" in name}
    assert not adapted.load_state_dict(adapters, strict=False).unexpected_keys
    return adapted.merge_and_unload()


def _last_checkpoint(folder: Path) -> Path | None:
    """The state is written last, so a checkpoint that a kill cut short has none."""
    whole = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json")]
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)
