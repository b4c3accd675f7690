"""SGLang's server arguments, as its command line takes them."""

import json
from collections.abc import Iterator, Mapping

JSON_LISTS = {
    "decoupled_spec_connect_endpoints",
    "forward_hooks",
    "remote_instance_weight_loader_send_weights_group_ports",
    "sidecar_args",
}
"""Each takes its list as one word. Any other takes a word for each member."""
NEGATABLE = {
    "dcp_replicate_q_proj",
    "dllm_fdfo",
    "enable_decoder_swa_bounded_replay",
    "enable_dsa_fused_indexer",
    "enable_fused_qk_norm_rope",
    "enable_tf32_matmul",
    "enable_tp_lm_head_all_to_all",
    "experts_shared_outer_loras",
    "lora_strict_loading",
    "mm_enable_dp_encoder",
    "ple_offload_embedding",
    "speculative_enable_w4a4_mxfp4_megamoe",
}
"""Each may be on unless `--no-` turns it off. Any other switch is off when it is left out."""


def as_flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag, key = name.replace("_", "-"), name.replace("-", "_")
        if value is False and key in NEGATABLE:
            yield f"--no-{flag}"
        elif value is True:
            yield f"--{flag}"
        elif value is not False and value is not None:
            words = value if isinstance(value, list) and key not in JSON_LISTS else [value]
            yield f"--{flag}"
            yield from (word if isinstance(word, str) else json.dumps(word) for word in words)
