"""Which set-ups and requests can withdraw exactly."""

from sglang.srt.disaggregation.utils import DisaggregationMode
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.mem_cache.unified_radix_cache import UnifiedRadixCache
from sglang.srt.runtime_context import attention_backends, get_exec, get_parallel

from radix_ext.cpu import ATTENTION_BACKEND
from radix_ext.kv.pools import pool_obstacle
from radix_ext.policy.profiles import Profile

# These build their page tables from `req_to_token` and `seq_lens` in every step.
_ATTENTION_BACKENDS = (
    ATTENTION_BACKEND,
    "torch_native",
    "flashinfer",
    "triton",
    "fa3",
    "fa4",
    "trtllm_mha",
)


def setup_obstacle(scheduler: Scheduler) -> str | None:
    """What keeps this server from withdrawing, if anything does."""
    parallel = get_parallel()
    obstacles = {
        "speculative decoding": not scheduler.spec_algorithm.is_none(),
        "prefill-decode disaggregation": scheduler.disaggregation_mode != DisaggregationMode.NULL,
        "prefill-decode multiplexing": scheduler.enable_pdmux,
        "pipeline parallelism": parallel.pp_size > 1,
        "data-parallel attention": scheduler.require_mlp_sync,
        "context parallelism": parallel.attn_cp_size > 1 or parallel.dcp_enabled,
        "a hierarchical or external KV cache": (
            scheduler.enable_hierarchical_cache
            or scheduler.enable_lmcache
            or scheduler.enable_unified_cache_external_linker
        ),
        "the strategy extra_buffer_lazy": get_exec().mamba.enable_mamba_extra_buffer_lazy,
        "the Rust server": scheduler.rust_server is not None,
        "--skip-tokenizer-init": scheduler.tokenizer is None,
        f"the prefix cache {type(scheduler.tree_cache).__name__}": (
            type(scheduler.tree_cache) is not UnifiedRadixCache
        ),
    }
    for backend in attention_backends():
        obstacles[f"the attention back end {backend}"] = backend not in _ATTENTION_BACKENDS
    return _first_present(obstacles) or pool_obstacle(scheduler.tree_cache)


def request_obstacle(req: Req) -> str | None:
    """What keeps this request from withdrawing, if anything does."""
    items = req.multimodal_inputs.mm_items if req.multimodal_inputs else []
    return _first_present(
        {
            "a session": req.session is not None,
            "beam search": req.beam_group is not None,
            "embedding overrides": req.positional_embed_overrides is not None,
            "audio": any(item.is_audio() for item in items),
        }
    )


def check_obstacle(req: Req, scheduler: Scheduler) -> str | None:
    """What a check could not compute or wind back for this request, if anything."""
    states = getattr(scheduler.req_to_token_pool, "mamba_pool", None)
    return _first_present(
        {
            "a custom logit processor": req.custom_logit_processor is not None,
            "returning hidden states": bool(req.return_hidden_states),
            "returning sampling masks": req.return_sampling_mask,
            "returning routed experts": req.return_routed_experts or req.return_indexer_topk,
            "watermarks": get_exec().features.enable_watermark,
            "the grammar back end outlines": (
                req.grammar is not None and get_exec().kernel.grammar_backend == "outlines"
            ),
            "ReplaySSM": states is not None and states.replayssm_write_pos is not None,
        }
    )


def reprefill_obstacle(req: Req, profile: Profile) -> str | None:
    """What keeps this request's images from being pooled, if anything does."""
    items = req.multimodal_inputs.mm_items
    return _first_present(
        {
            f"{profile.name}, whose profile has no image_frame": profile.image_frame is None,
            "video": any(item.is_video() for item in items),
            "precomputed embeddings": any(
                item.feature is None or item.is_precomputed_embedding() for item in items
            ),
            "images that the processor does not tell apart": any(
                len(item.offsets) != 1 for item in items
            ),
        }
    )


def _first_present(obstacles: dict[str, bool]) -> str | None:
    return next((name for name, present in obstacles.items() if present), None)
