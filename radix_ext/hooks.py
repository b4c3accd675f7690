"""Every hook into SGLang, and the proof that each one took."""

import inspect
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple

from sglang.srt.plugins.hook_registry import HookRegistry, HookType

from radix_ext import (
    admission,
    cross_attention,
    favourites,
    image_identity,
    imports,
    intake,
    kimi_vl,
    metrics,
    penalties,
    positions,
    preemption,
    privacy,
    recurrent,
    replay,
    replies,
    reprefill,
    step,
)
from radix_ext.cpu import fork, mla
from radix_ext.plugin import StartupRefused


class Hook(NamedTuple):
    path: str
    type: HookType
    function: Callable[..., Any]

    @property
    def target(self) -> str:
        return f"sglang.srt.{self.path}"


def verify_hooks(*args: Any, **kwargs: Any) -> None:
    """Stop unless every hook wraps its target. SGLang only logs one that does not."""
    for hook in HOOKS:
        wrapper = pkgutil.resolve_name(hook.target)
        wrapper = getattr(wrapper, "__func__", wrapper)
        while hasattr(wrapper, "__wrapped__"):
            if inspect.getclosurevars(wrapper).nonlocals.get("hook") is hook.function:
                break
            wrapper = wrapper.__wrapped__
        else:
            raise StartupRefused(
                f"the hook on {hook.target} did not take; another plugin may have replaced it"
            )


BEFORE, AFTER, AROUND, REPLACE = HookType.BEFORE, HookType.AFTER, HookType.AROUND, HookType.REPLACE
_SCHEDULER = "managers.scheduler.Scheduler"
_ADDER = "managers.schedule_policy.PrefillAdder"
_BATCH = "managers.schedule_batch.ScheduleBatch"
_REQ = "managers.schedule_batch.Req"
_ITEM = "managers.schedule_batch.MultimodalDataItem"
_EMBED = "managers.mm_schedule._get_chunked_prefill_embedding"
_RESULTS = "managers.scheduler_components.batch_result_processor.SchedulerBatchResultProcessor"
_TOKENIZER = "managers.tokenizer_manager.TokenizerManager"
_FORWARD_BATCH = "model_executor.forward_batch_info.ForwardBatch"
_CHAT = "entrypoints.openai.serving_chat.OpenAIServingChat"
_BUILD_MODEL = "model_loader.loader._initialize_model"
_MLLAMA_MASK = "models.mllama.MllamaForConditionalGeneration.get_full_text_row_masked_out_mask"

HOOKS = (
    # Start-up.
    Hook("entrypoints.engine._set_envs_and_config", AFTER, fork.fork_workers),
    Hook("models.registry._ModelRegistry.is_arch_supported", BEFORE, imports.import_model),
    Hook("managers.multimodal_processor.import_processors", AROUND, imports.import_processor),
    Hook(f"{_TOKENIZER}.__init__", BEFORE, verify_hooks),
    Hook(f"{_SCHEDULER}.init_model_config", BEFORE, verify_hooks),
    Hook(f"{_SCHEDULER}.__init__", AFTER, intake.attach_intake),
    Hook(f"{_SCHEDULER}.__init__", AFTER, metrics.attach_gauges),
    Hook(f"{_SCHEDULER}.__init__", AFTER, admission.attach_planner),
    Hook(f"{_SCHEDULER}.__init__", AFTER, favourites.attach_favourites),
    # In the order that a request meets them.
    Hook("utils.auth.decide_request_auth", AROUND, privacy.require_key_everywhere),
    Hook(f"{_ITEM}.set_pad_value", AROUND, image_identity.hash_with_grid),
    Hook(f"{_SCHEDULER}._create_generation_req", AROUND, intake.create_req),
    Hook(f"{_SCHEDULER}._add_request_to_queue", BEFORE, privacy.salt_embeddings),
    Hook(f"{_SCHEDULER}._add_request_to_queue", BEFORE, intake.open_view),
    Hook(f"{_SCHEDULER}._should_defer_prefill", BEFORE, step.change_views_before_admission),
    Hook(f"{_SCHEDULER}._should_defer_prefill", AFTER, preemption.prefill_at_once),
    Hook(f"{_FORWARD_BATCH}.init_new", AROUND, positions.keep_positions),
    # Of hooks on one target, the first is the innermost.
    Hook(f"{_ADDER}.add_one_req", AROUND, admission.admit_on_forecast),
    Hook(f"{_ADDER}.add_one_req", AROUND, preemption.preempt_for_slots),
    Hook(f"{_ADDER}.add_one_req", AROUND, replay.add_first_chunk),
    Hook(f"{_ADDER}.add_chunked_req", AROUND, replay.add_next_chunk),
    Hook(f"{_BATCH}.prepare_for_extend", AFTER, penalties.recall_outputs),
    Hook(f"{_BATCH}.prepare_for_extend", AFTER, favourites.note_hits),
    Hook(_EMBED, AROUND, reprefill.embed_pooled_items),
    Hook("mem_cache.common.release_kv_cache", BEFORE, admission.record_length),
    Hook(f"{_SCHEDULER}.publish_load_snapshot", BEFORE, metrics.refresh_gauges),
    Hook(f"{_SCHEDULER}.get_output_streamer_class", AFTER, replies.streamer_class),
    Hook(f"{_TOKENIZER}.update_request_meta_info", AROUND, replies.add_to_meta_info),
    Hook(f"{_CHAT}._generate_stream_content", AFTER, replies.add_to_chat_stream),
    # Kimi-VL.
    Hook(_BUILD_MODEL, BEFORE, mla.attend_in_latent_space),
    Hook("layers.rotary_embedding.factory.get_rope_wrapper", AROUND, mla.build_portable_rope),
    Hook(_BUILD_MODEL, AFTER, kimi_vl.use_exact_gelu),
    # Qwen3.5.
    Hook(f"{_RESULTS}._mamba_prefix_cache_update", AROUND, recurrent.track_state_for_tree),
    # LLaVA-CoT.
    Hook(f"{_REQ}.init_next_round_input", AFTER, cross_attention.match_whole_encoder),
    Hook(f"{_BATCH}.prepare_encoder_info_extend", AROUND, cross_attention.extend_in_view),
    Hook("mem_cache.allocation.alloc_for_decode", AROUND, cross_attention.allocate_after_whole_row),
    Hook(_MLLAMA_MASK, REPLACE, cross_attention.mask_tokens_without_image),
)


def register_hooks() -> None:
    for hook in HOOKS:
        pkgutil.resolve_name(hook.target)  # Raises now what SGLang would later swallow.
        HookRegistry.register(hook.target, hook.function, hook.type)
