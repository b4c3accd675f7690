"""The table of everything that the plugin changes in SGLang, and the code that applies it.

Rows name their code and import none of it, because the CPU platform applies its rows while SGLang
is itself still being imported. docs/developing/sglang.md says how to move to a new SGLang.
"""

import inspect
import pkgutil
from collections.abc import Iterable
from enum import Enum, auto
from typing import Any, NamedTuple

from radix_ext.errors import StartupRefused


class How(Enum):
    # SGLang's `HookRegistry` wraps the target in our function.
    BEFORE = auto()
    AFTER = auto()
    AROUND = auto()
    REPLACE = auto()

    ASSIGN = auto()
    """Ours takes the target's place at once, without a wrapper."""
    CALL = auto()
    """Our function runs once, and changes the target: a registry, a setting or the model."""
    SUBCLASS = auto()
    """Our class overrides methods of the target. Another row puts it to use."""


BEFORE, AFTER, AROUND, REPLACE, ASSIGN, CALL, SUBCLASS = How
WRAPPERS = (BEFORE, AFTER, AROUND, REPLACE)


class Hook(NamedTuple):
    theirs: str
    """A name under `sglang.srt`, unless it begins with `sglang.` or `torch.`."""
    how: How
    ours: str
    """A name under `radix_ext`."""

    @property
    def target(self) -> str:
        is_whole = self.theirs.startswith(("sglang.", "torch."))
        return self.theirs if is_whole else f"sglang.srt.{self.theirs}"

    def load_ours(self) -> Any:
        module, _, name = self.ours.rpartition(".")
        return pkgutil.resolve_name(f"radix_ext.{module}:{name}")


_SCHEDULER = "managers.scheduler.Scheduler"
_ADDER = "managers.schedule_policy.PrefillAdder"
_POLICY = "managers.schedule_policy.SchedulePolicy"
_REQUEST = "managers.io_struct.GenerateReqInput"
_BATCH = "managers.schedule_batch.ScheduleBatch"
_REQ = "managers.schedule_batch.Req"
_ITEM = "managers.schedule_batch.MultimodalDataItem"
_EMBED = "managers.mm_schedule._get_chunked_prefill_embedding"
_RESULTS = "managers.scheduler_components.batch_result_processor.SchedulerBatchResultProcessor"
_STREAMER = "managers.scheduler_components.output_streamer.SchedulerOutputStreamer"
_PENALTIES = "sampling.penaltylib.orchestrator.BatchedPenalizerOrchestrator"
_COUNT_FOR_PENALTIES = f"{_BATCH}.cumulate_penalty_output_tokens"
_TOKENIZER = "managers.tokenizer_manager.TokenizerManager"
_PROCESSORS = "managers.multimodal_processor"
_BASE_PROCESSOR = "multimodal.processors.base_processor.BaseMultimodalProcessor"
_FORWARD_BATCH = "model_executor.forward_batch_info.ForwardBatch"
_CHAT = "entrypoints.openai.serving_chat.OpenAIServingChat"
_DETOKENIZER = "managers.detokenizer_manager.DetokenizerManager"
_XGRAMMAR = "constrained.xgrammar_backend"
_MASKS = "sampling.sampling_batch_info.SamplingBatchInfo.update_regex_vocab_mask"
_GRAMMAR_MANAGER = "constrained.grammar_manager.GrammarManager"
_GRAMMARS, _ERRORS = "patches.grammars", "patches.chat_errors"
_BUILD_MODEL = "model_loader.loader._initialize_model"
_MLLAMA_MASK = "models.mllama.MllamaForConditionalGeneration.get_full_text_row_masked_out_mask"
_ATTENTION = "layers.attention"
_FUSED_OP = "sglang.kernels.fused_op.BaseFusedOp"
_GATED_NORM = "sglang.kernels.ops.attention.fla.layernorm_gated.RMSNorm"
_MAMBA_BACKEND = f"{_ATTENTION}.hybrid_linear_attn_backend.MambaAttnBackendBase"
_TORCH_BACKEND = f"{_ATTENTION}.torch_native_backend.TorchNativeAttnBackend"
_UNQUANTISED = "layers.quantization.unquant"
_QWEN3_5_SPLIT = "models.qwen3_5.fused_qkvzba_split_reshape_cat_contiguous"

PLUGIN = (
    # SmolVLM. It comes first, because it changes how SGLang imports its own models.
    Hook("models.registry.ModelRegistry", CALL, "models.smolvlm.add_model"),
    Hook("configs.model_config.multimodal_model_archs", CALL, "models.smolvlm.add_architecture"),
    Hook(f"{_PROCESSORS}.PROCESSOR_MAPPING", CALL, "models.smolvlm.add_processor"),
    Hook(_BASE_PROCESSOR, SUBCLASS, "models.smolvlm.processor.SmolVLMProcessor"),
    # Start-up.
    Hook("entrypoints.engine._set_envs_and_config", AFTER, "cpu.fork.fork_workers"),
    Hook("models.registry._ModelRegistry.is_arch_supported", BEFORE, "models.imports.import_model"),
    Hook(f"{_PROCESSORS}.import_processors", AROUND, "models.imports.import_processor"),
    Hook(f"{_TOKENIZER}.__init__", BEFORE, "hooks.verify_hooks"),
    Hook(f"{_SCHEDULER}.init_model_config", BEFORE, "hooks.verify_hooks"),
    Hook(f"{_SCHEDULER}.__init__", AFTER, "scheduler.state.attach_state"),
    Hook("utils.stale_shm_cleanup.make_shm_name", CALL, "patches.shared_memory.name_segments"),
    Hook("managers.load_snapshot.shm_path_for", AFTER, "patches.shared_memory.move_loads"),
    # In the order that a request meets them.
    Hook("utils.auth.decide_request_auth", AROUND, "patches.tenants.require_key_everywhere"),
    Hook(f"{_CHAT}.handle_request", AROUND, "patches.preparation.wait_for_turn"),
    Hook(f"{_REQUEST}._handle_parallel_sampling", AROUND, "patches.choices.keep_media_together"),
    Hook(f"{_ITEM}.set_pad_value", AROUND, "patches.image_hashes.hash_with_grid"),
    Hook(f"{_TOKENIZER}._send_one_request", BEFORE, "checks.draws.seed_each_choice"),
    Hook(f"{_TOKENIZER}._send_one_request", AROUND, "patches.preparation.end_turn"),
    Hook(f"{_SCHEDULER}._create_generation_req", AROUND, "scheduler.arrival.create_req"),
    Hook(_REQ, SUBCLASS, "kv.view.VisionReq"),
    Hook(f"{_REQ}.extend_image_inputs", BEFORE, "patches.tenants.salt_embeddings"),
    Hook(f"{_SCHEDULER}._add_request_to_queue", BEFORE, "scheduler.arrival.open_view"),
    Hook(f"{_SCHEDULER}._should_defer_prefill", BEFORE, "scheduler.step.change_views"),
    Hook(f"{_SCHEDULER}._should_defer_prefill", BEFORE, "scheduler.rounds.check_drafts"),
    Hook(f"{_SCHEDULER}._should_defer_prefill", AFTER, "scheduler.queue.let_urgent_in"),
    Hook(f"{_POLICY}.calc_priority", AFTER, "scheduler.queue.order_fairly"),
    Hook(f"{_ADDER}.preempt_to_schedule", AROUND, "scheduler.preemption.preempt_later"),
    Hook(f"{_FORWARD_BATCH}.init_new", AROUND, "scheduler.positions.keep_positions"),
    Hook(f"{_FORWARD_BATCH}.init_new", AFTER, "checks.draws.plan_draws"),
    # Of hooks on one target, the first is the innermost.
    Hook(f"{_ADDER}.add_one_req", AROUND, "scheduler.admission.admit_on_forecast"),
    Hook(f"{_ADDER}.add_one_req", AROUND, "scheduler.preemption.preempt_for_room"),
    Hook(f"{_ADDER}.add_one_req", AROUND, "scheduler.replay.add_first_chunk"),
    Hook(f"{_ADDER}.add_one_req", AROUND, "scheduler.queue.keep_pass_short"),
    Hook(f"{_ADDER}.add_chunked_req", AROUND, "scheduler.replay.add_next_chunk"),
    Hook(f"{_BATCH}.prepare_for_extend", AFTER, "patches.penalties.recall_outputs"),
    Hook(f"{_BATCH}.prepare_for_extend", AFTER, "scheduler.bookkeeping.record_hits"),
    Hook(_EMBED, AROUND, "kv.reprefill.embed_pooled_items"),
    Hook(f"{_PENALTIES}.__init__", AFTER, "patches.penalties.scale_last"),
    Hook(_COUNT_FOR_PENALTIES, AROUND, "scheduler.drafts.penalise_token_in_flight"),
    Hook("layers.sampler.Sampler._sample_from_probs", AROUND, "checks.draws.draw_paired"),
    Hook(f"{_RESULTS}._normalize_decode_outputs", AFTER, "scheduler.drafts.divert_to_drafts"),
    Hook("mem_cache.common.release_kv_cache", BEFORE, "scheduler.bookkeeping.record_length"),
    Hook("mem_cache.common.release_kv_cache", BEFORE, "scheduler.bookkeeping.drop_copies"),
    Hook(f"{_SCHEDULER}.publish_load_snapshot", BEFORE, "scheduler.bookkeeping.refresh_gauges"),
    Hook(f"{_SCHEDULER}.get_output_streamer_class", AFTER, "scheduler.replies.streamer_class"),
    Hook(_STREAMER, SUBCLASS, "scheduler.replies.ReportStreamer"),
    Hook(f"{_TOKENIZER}.update_request_meta_info", AROUND, "scheduler.replies.add_to_meta_info"),
    Hook(f"{_CHAT}._generate_stream_content", AFTER, "scheduler.replies.add_to_chat_stream"),
    Hook(f"{_CHAT}._process_tool_call_stream", AROUND, "patches.tool_calls.parse_in_pieces"),
    # Grammars, tools and templates.
    Hook("entrypoints.openai.serving_chat.Draft202012Validator", ASSIGN, f"{_ERRORS}.ToolSchemas"),
    Hook(f"{_CHAT}._convert_to_internal_request", AROUND, f"{_ERRORS}.blame_the_request"),
    Hook(f"{_SCHEDULER}.init_grammar_manager", AROUND, f"{_GRAMMARS}.manager.isolate_grammars"),
    Hook(_GRAMMAR_MANAGER, SUBCLASS, f"{_GRAMMARS}.manager.IsolatingManager"),
    Hook(f"{_XGRAMMAR}.XGrammarGrammarBackend", SUBCLASS, f"{_GRAMMARS}.manager.IsolatingBackend"),
    Hook(f"{_XGRAMMAR}.XGrammarGrammar", SUBCLASS, f"{_GRAMMARS}.grammar.IsolatedGrammar"),
    Hook(f"{_SCHEDULER}._should_defer_prefill", BEFORE, f"{_GRAMMARS}.manager.tend_grammars"),
    Hook(_MASKS, AROUND, f"{_GRAMMARS}.failures.fill_masks_together"),
    Hook(f"{_REQ}.update_finish_state", BEFORE, f"{_GRAMMARS}.failures.finish_failed_grammar"),
    # Stop strings.
    Hook(f"{_REQ}._check_str_based_finish", AROUND, "scheduler.stops.stop_in_answer"),
    Hook("managers.schedule_batch.FINISH_MATCHED_STR", SUBCLASS, "scheduler.stops.StoppedInAnswer"),
    Hook(f"{_DETOKENIZER}.trim_matched_stop", AROUND, "scheduler.stops.trim_in_answer"),
    # The log.
    Hook(f"{_TOKENIZER}.configure_logging", BEFORE, "patches.private_log.seal_log"),
    Hook(f"{_SCHEDULER}.configure_logging", BEFORE, "patches.private_log.seal_log"),
    Hook(f"{_DETOKENIZER}.handle_configure_logging_req", BEFORE, "patches.private_log.seal_log"),
    # Kimi-VL.
    Hook(_BUILD_MODEL, BEFORE, "cpu.mla.attend_in_latent_space"),
    Hook("layers.rotary_embedding.factory.get_rope_wrapper", AROUND, "cpu.mla.build_portable_rope"),
    Hook(_BUILD_MODEL, AFTER, "models.kimi_vl.use_exact_gelu"),
    # Qwen3.5.
    Hook(f"{_RESULTS}._mamba_prefix_cache_update", AROUND, "models.hybrids.track_state_for_tree"),
    # LLaVA-CoT.
    Hook(f"{_REQ}.init_next_round_input", AFTER, "models.mllama.match_whole_encoder"),
    Hook(f"{_BATCH}.prepare_encoder_info_extend", AROUND, "models.mllama.extend_in_view"),
    Hook("mem_cache.allocation.alloc_for_decode", AROUND, "models.mllama.allocate_after_whole_row"),
    Hook(_MLLAMA_MASK, REPLACE, "models.mllama.mask_tokens_without_image"),
)
"""Applied in each of SGLang's processes, on any device."""

CHECK_QUERIES = (
    Hook("layers.radix_attention.RadixAttention.forward", CALL, "checks.passes.catch_queries"),
)
CHECK_LOGITS = (
    Hook("layers.logits_processor.LogitsProcessor.forward", CALL, "checks.passes.keep_every_logit"),
)
"""Both are applied to the model for the length of one check."""

CPU_PLATFORM = (
    Hook("platforms.interface.SRTPlatform", SUBCLASS, "cpu.platform.PlainCpuPlatform"),
    Hook("torch.Tensor.pin_memory", ASSIGN, "cpu.pinning.leave_unpinned"),
)
"""Applied when SGLang chooses the CPU platform."""

CPU_BACKEND = (
    Hook(f"{_FUSED_OP}.register_oot_forward", CALL, "cpu.registration.add_fused_ops"),
    Hook(
        f"{_ATTENTION}.attention_registry.register_attention_backend",
        CALL,
        "cpu.registration.add_attention",
    ),
    Hook(_TORCH_BACKEND, SUBCLASS, "cpu.backend.PagedCpuBackend"),
    Hook(f"{_ATTENTION}.vision.QKV_BACKEND_IMPL", CALL, "cpu.registration.add_vision_attention"),
    Hook(f"{_ATTENTION}.vision.VisionSdpaAttention", SUBCLASS, "cpu.vision.SegmentAttention"),
    Hook("torch.compiler.set_stance", CALL, "cpu.registration.compile_nothing"),
)
"""Applied on a CPU, as SGLang imports its model runner."""

CPU_MLA = (
    Hook(
        "models.deepseek_common.attention_backend_handler.AttentionBackendRegistry.register",
        CALL,
        "cpu.mla.add_latent_attention",
    ),
)
"""Applied on a CPU, before a model with latent attention is built."""

CPU_FAMILIES = {
    "sglang.srt.models.qwen3_5": (
        Hook(_MAMBA_BACKEND, SUBCLASS, "cpu.delta_net.DeltaNetBackend"),
        Hook(
            f"{_ATTENTION}.linear.gdn_backend.GDNAttnBackend",
            ASSIGN,
            "cpu.delta_net.DeltaNetBackend",
        ),
        Hook(f"{_GATED_NORM}.forward", ASSIGN, "cpu.delta_net.gated_norm"),
        Hook("models.qwen3_5.fused_sigmoid_mul", ASSIGN, "cpu.delta_net.sigmoid_mul"),
        Hook(_QWEN3_5_SPLIT, ASSIGN, "cpu.delta_net.split_projections"),
        Hook("environ.envs.SGLANG_MAMBA_CONV_DTYPE", CALL, "cpu.delta_net.match_convolution_dtype"),
    ),
    "radix_ext.models.smolvlm.model": (
        Hook("torch.nn.Linear", CALL, "cpu.smolvlm.replace_tower_kernels"),
    ),
}
"""Applied on a CPU, to a loaded model whose class is in that module."""

CPU_MODEL = (
    Hook("layers.linear.LinearBase", CALL, "cpu.linear.pack_linears"),
    Hook(f"{_UNQUANTISED}.UnquantizedLinearMethod", SUBCLASS, "cpu.linear.PackedLinearMethod"),
    Hook(f"{_UNQUANTISED}.UnquantizedEmbeddingMethod", SUBCLASS, "cpu.linear.PackedHeadMethod"),
)
"""Applied on a CPU, to any loaded model."""

_CPU = sum(CPU_FAMILIES.values(), (*CPU_PLATFORM, *CPU_BACKEND, *CPU_MLA, *CPU_MODEL))
ALL = (*PLUGIN, *CHECK_QUERIES, *CHECK_LOGITS, *_CPU)


def apply(hooks: Iterable[Hook], *arguments: Any) -> None:
    """`arguments` go to the functions of the CALL rows."""
    for hook in hooks:
        if hook.how is CALL:
            hook.load_ours()(*arguments)
        elif hook.how is ASSIGN:
            owner, _, name = hook.target.rpartition(".")
            pkgutil.resolve_name(hook.target)  # Assigning to a name that is gone would not fail.
            setattr(pkgutil.resolve_name(owner), name, hook.load_ours())
        elif hook.how in WRAPPERS:
            from sglang.srt.plugins.hook_registry import HookRegistry, HookType

            pkgutil.resolve_name(hook.target)  # Raises now what SGLang would later swallow.
            HookRegistry.register(hook.target, hook.load_ours(), HookType[hook.how.name])


def verify_hooks(*args: Any, **kwargs: Any) -> None:
    """Stop unless every wrapper is on its target. SGLang only logs one that is not."""
    for hook in PLUGIN:
        if hook.how in WRAPPERS and not _is_attached(hook):
            raise StartupRefused(
                f"the hook on {hook.target} is not attached; another SGLang plugin may have "
                "replaced it, so leave that one out of SGLANG_PLUGINS"
            )


def _is_attached(hook: Hook) -> bool:
    wrapper = pkgutil.resolve_name(hook.target)
    wrapper = getattr(wrapper, "__func__", wrapper)
    while hasattr(wrapper, "__wrapped__"):
        if inspect.getclosurevars(wrapper).nonlocals.get("hook") is hook.load_ours():
            return True
        wrapper = wrapper.__wrapped__
    return False
