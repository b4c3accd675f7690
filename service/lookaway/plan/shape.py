"""The sizes that decide a model's speed, from its config."""

from dataclasses import dataclass
from typing import Any, Self

from lookaway.core.errors import ModelError
from radix_ext.policy.report import Tokens


@dataclass(frozen=True)
class Shape:
    """Counts of values, not of bytes."""

    depth: int
    layers: Tokens
    """Those that attend to text, and to images."""
    kv_width: int
    """For one token in one layer."""
    query_width: int
    weights: int
    active_weights: int
    """Those that one token meets in the layers."""
    head_weights: int
    cross_attends: bool
    tower_depth: int
    tower_width: int
    tower_weights: int
    patches_a_token: int
    tile_patches: int | None
    """How many attend to each other, if not the whole image."""

    @classmethod
    def of(cls, config: dict[str, Any]) -> Self:
        try:
            return cls._read(_with_defaults(config))
        except (KeyError, TypeError) as error:
            raise ModelError(
                f"the config lacks {error}; give the config.json of a vision-language model"
            ) from None

    @classmethod
    def _read(cls, config: dict[str, Any]) -> Self:
        text, tower = config["text_config"], config["vision_config"]
        depth, width, heads = (
            text[key] for key in ("num_hidden_layers", "hidden_size", "num_attention_heads")
        )
        head = text.get("head_dim") or width // heads
        kv_width = 2 * text["num_key_value_heads"] * head
        if text.get("kv_lora_rank"):
            kv_width = text["kv_lora_rank"] + text["qk_rope_head_dim"]
        cross = len(text.get("cross_attention_layers") or ())
        own = depth - cross - (text.get("layer_types") or []).count("linear_attention")

        attention = width * (2 * heads * head + kv_width)
        stored = active = 3 * width * text["intermediate_size"]
        if experts := text.get("n_routed_experts") or text.get("num_experts"):
            expert, shared = (
                3 * width * text["moe_intermediate_size"],
                text.get("n_shared_experts") or 0,
            )
            stored, active = (
                expert * (experts + shared),
                expert * (text["num_experts_per_tok"] + shared),
            )
        table = text["vocab_size"] * width

        tower_depth = tower.get("depth") or tower["num_hidden_layers"] + tower.get(
            "num_global_layers", 0
        )
        tower_width = tower.get("embed_dim") or tower["hidden_size"]
        inner = tower.get("intermediate_size") or tower["mlp_ratio"] * tower_width
        tower_weights = tower_depth * tower_width * (4 * tower_width + 2 * inner)
        merge = config.get("scale_factor") or tower.get("spatial_merge_size")
        merge = merge or tower.get("merge_kernel_size", [1])[0]
        tile = tower.get("window_size") or tower.get("image_size")
        return cls(
            depth,
            Tokens(text=own, image=cross or own),
            kv_width,
            query_width=heads * head,
            weights=depth * (attention + stored) + 2 * table + tower_weights,
            active_weights=depth * (attention + active),
            head_weights=table,
            cross_attends=bool(cross),
            tower_depth=tower_depth,
            tower_width=tower_width,
            tower_weights=tower_weights,
            patches_a_token=merge**2,
            tile_patches=tile and (tile // tower["patch_size"]) ** 2,
        )

    @property
    def slot_width(self) -> int:
        """SGLang gives every token a place in every attention layer."""
        return self.kv_width * (self.depth if self.cross_attends else self.layers.text)

    def tower_flops(self, image_tokens: int) -> float:
        patches = image_tokens * self.patches_a_token
        seen = min(self.tile_patches or patches, patches)
        return patches * (2 * self.tower_weights + 4 * self.tower_depth * self.tower_width * seen)

    def prefill_flops(self, tokens: int) -> float:
        return tokens * (2 * self.active_weights + 2 * self.layers.text * self.query_width * tokens)


def _with_defaults(config: dict[str, Any]) -> dict[str, Any]:
    """A saved config leaves out what equals its class's default."""
    from transformers import CONFIG_MAPPING

    if config["model_type"] not in CONFIG_MAPPING:
        return config
    return CONFIG_MAPPING[config["model_type"]].from_dict(config).to_dict()
