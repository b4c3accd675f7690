"""What we tell from an image's size, against each family's real processor."""

import json

import pytest
import transformers
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image

from lookaway.images.shrinking import fitted, padded
from lookaway.models.image_costs import read_image_costs
from lookaway.models.model import CPU_MODEL, Model
from radix_ext.policy.profiles import find_profile


def qwen(patch, least, most):
    size = {"shortest_edge": least, "longest_edge": most}
    return transformers.Qwen2VLImageProcessor(size=size, patch_size=patch)


def smolvlm():
    return transformers.Idefics3ImageProcessor.from_pretrained(Model.find(CPU_MODEL).fetch())


def patches(output):
    """Four make a token."""
    return len(output["pixel_values"]) // 4


def tiles(tokens_a_tile):
    return lambda output: output["pixel_values"].shape[-4] * tokens_a_tile


# Budgets that are smaller than the real ones reach the same bounds sooner.
FAMILIES = {
    "qwen2.5": ("Qwen2_5_VL", lambda: qwen(14, 3136, 12845056), patches),
    "qwen3": ("Qwen3VL", lambda: qwen(16, 65536, 16777216), patches),
    "qwen3, shrinking": ("Qwen3VL", lambda: qwen(16, 4096, 200_704), patches),
    "kimi": ("KimiVL", lambda: transformers.Kimi_K25ImageProcessor(max_patches=1024), patches),
    "smolvlm": ("Idefics3", smolvlm, tiles(64)),
    "mllama": ("Mllama", transformers.MllamaImageProcessor, tiles(257)),
}
SIDES = st.one_of(st.integers(1, 100), st.integers(1, 1500), st.integers(1, 40_000))


@pytest.mark.parametrize("family", FAMILIES)
def test_tokens_are_never_overstated_and_pixels_never_understated(family, tmp_path):
    architecture, build, tokens_of = FAMILIES[family]
    processor, profile = build(), find_profile([f"{architecture}ForConditionalGeneration"])
    processor.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"vision_config": {"image_size": 224}}))
    cost_of = read_image_costs(tmp_path, profile, {})

    @settings(max_examples=12)
    @given(SIDES, SIDES)
    @example(1, 1)
    @example(1, 40_000)
    @example(896, 448)
    def check(width, height):
        size = padded(fitted((width, height), 1 << 19))
        output = processor([Image.new("RGB", size)], **profile.processor_options)
        cost, tokens = cost_of(size), tokens_of(output)
        assert tokens // 3 <= cost.tokens <= tokens
        # Qwen's processors repeat an image for two frames.
        assert output["pixel_values"].numel() <= 6 * cost.pixels

    check()


def test_an_unknown_processor_refuses_nothing(tmp_path):
    profile = find_profile(["Qwen3VLForConditionalGeneration"])
    assert read_image_costs(tmp_path, profile, {})((2048, 2048)) == (1, 2048 * 2048)


def test_the_operators_options_for_the_processor_count(tmp_path):
    qwen(16, 4096, 16777216).save_pretrained(tmp_path)
    profile = find_profile(["Qwen3VLForConditionalGeneration"])
    options = {"mm_process_config": {"image": {"size": {"longest_edge": 256 * 256}}}}
    assert read_image_costs(tmp_path, profile, {})((2048, 2048)).tokens == 4096
    assert read_image_costs(tmp_path, profile, options)((2048, 2048)).tokens <= 64
