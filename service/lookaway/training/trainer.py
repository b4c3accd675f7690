"""Sets up TRL's trainer, and saves what it trained as a model that can be served."""

import sys
from pathlib import Path
from typing import Any

import huggingface_hub.constants
import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils.logging import disable_progress_bar
from trl import SFTConfig, SFTTrainer

from lookaway.core.errors import LookawayError
from lookaway.core.output_folder import CHECKPOINTS
from lookaway.core.terminal import tell
from lookaway.training.backbone import Backbone, SpareTheTower, freeze_tower
from lookaway.training.batching import collate
from lookaway.training.data import Examples
from lookaway.training.options import Options
from lookaway.training.sequences import SequenceBuilder
from lookaway.training.student import profile_to_serve, profile_to_train
from radix_ext.cpu.heap import keep_freed_memory
from radix_ext.cpu.precision import has_bf16
from radix_ext.policy.profiles import CONFIG_KEY, Profile

_SHORT_EXAMPLE = 4000
"""In characters. On a CPU, longer ones recompute their activations to save memory."""


def train(options: Options, out: Path, folder: Path, profile: Profile, examples: Examples) -> bool:
    """True in the process that saved the model."""
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    disable_progress_bar()
    keep_freed_memory()
    config = _config(options, out, examples)
    processor = AutoProcessor.from_pretrained(folder)
    # Trained weights stay in fp32, where small steps are not rounded away.
    dtype = torch.bfloat16 if options.lora and config.bf16 else torch.float32
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)
    freeze_tower(model, connector_too=bool(options.lora))
    Backbone(model)

    profile = profile_to_train(profile, processor, examples.reasons, options.pool)
    builder = SequenceBuilder(
        processor, model.config.image_token_id, profile, options.layout, options.after
    )
    pad_token, mrope = processor.tokenizer.eos_token_id, hasattr(model.model, "get_rope_index")

    def batch_of(chosen: list[dict[str, int]]) -> dict[str, Any]:
        picked = (examples.at(each["offset"]) for each in chosen)
        return collate(
            [r for e in picked for r in builder.of(e, examples.folder)], pad_token, mrope
        )

    trainer = SFTTrainer(
        model,
        config,
        data_collator=batch_of,
        train_dataset=Dataset.from_dict({"offset": examples.offsets}),
        processing_class=processor,
        callbacks=[SpareTheTower()],
        peft_config=_lora(model, options.lora) if options.lora else None,
    )
    if checkpoint := _last_checkpoint(out / CHECKPOINTS):
        tell(f"Resuming from {checkpoint}.")
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))

    weights = trainer.accelerator.get_state_dict(trainer.model_wrapped)
    if not trainer.is_world_process_zero():
        return False
    model = AutoModelForImageTextToText.from_pretrained(folder)
    model = _with_weights(model, weights, options.lora)
    served = profile_to_serve(profile, builder, examples, options.layout, options.after)
    setattr(model.config, CONFIG_KEY, served.model_dump(mode="json", exclude_defaults=True))
    model.save_pretrained(out)
    processor.save_pretrained(out)
    trainer.state.save_to_json(str(out / "trainer_state.json"))
    return True


def _config(options: Options, out: Path, examples: Examples) -> SFTConfig:
    """The paper's, where no flag gives another."""
    gpu = torch.cuda.is_available()
    fields = {
        "num_train_epochs": options.epochs,
        "learning_rate": options.learning_rate or (2e-4 if options.lora else 2e-5),
        "lr_scheduler_type": "cosine",
        "warmup_steps": 0.1,
        "per_device_train_batch_size": options.batch_size,
        "gradient_accumulation_steps": options.accumulate,
        "save_steps": options.save_steps,
        "save_total_limit": 2,
        "bf16": torch.cuda.is_bf16_supported() if gpu else has_bf16(),
        "use_cpu": not gpu,
        "gradient_checkpointing": gpu or examples.most_characters > _SHORT_EXAMPLE,
        "dataloader_num_workers": 2 * gpu,
        "dataloader_pin_memory": gpu,
        "disable_tqdm": not sys.stderr.isatty(),
        "report_to": "none",
        **options.trainer_options,
        "output_dir": str(out / CHECKPOINTS),
        "remove_unused_columns": False,
        "dataset_kwargs": {"skip_prepare_dataset": True},
    }
    try:
        return SFTConfig(**fields)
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
