"""The probes, against what `transformers` computes by itself."""

import pytest
import torch
from PIL import Image

from lookaway.models.model import Model
from radix_ext.masking import probes
from tests.support.engine import chat_prompt
from tests.support.families import FAMILIES
from tests.support.images import noise

GREEDY = {"max_new_tokens": 12, "min_new_tokens": 12, "do_sample": False}


@pytest.fixture
def asked(checkpoint, family):
    folder = checkpoint(family)
    reference = FAMILIES[family].reference(folder, Model.find(str(folder)).profile)
    return reference, chat_prompt(reference.image_text, "What is it?")


@pytest.mark.parametrize("family", ["qwen3"])
def test_shares_are_those_of_eager_attention(asked):
    (reference, prompt), images, output = asked, [noise(0, 192, 96)], [70, 71, 72, 73]
    shares, heat = probes.image_attention(reference, prompt, images, output)
    assert heat.shape == (3, 6)
    assert float(heat.sum()) == pytest.approx(float(shares.mean()), abs=1e-5)

    reference.model.set_attn_implementation("eager")
    inputs = reference.encode(prompt + reference.processor.decode(output[:-1]), images)
    on_image = inputs["input_ids"][0] == reference.model.config.image_token_id
    layers = reference.model(**inputs, output_attentions=True).attentions
    expected = torch.stack([layer[0, :, -4:, on_image].sum(-1).mean(0) for layer in layers])
    torch.testing.assert_close(shares, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("family", ["qwen3", "mllama"])
def test_with_every_layer_vtw_changes_nothing_and_with_none_the_image_does_not_matter(asked):
    reference, prompt = asked
    first, second = noise(0), Image.new("RGB", noise(0).size, "teal")

    def written(image, layers):
        return probes.generate_with_shallow_image(reference, prompt, [image], layers, **GREEDY)

    plain = reference.model.generate(**reference.encode(prompt, [first]), **GREEDY)[0, -12:]
    assert written(first, 99) == plain.tolist() != written(second, 99)
    assert written(first, 0) == written(second, 0)


@pytest.mark.parametrize("family", ["qwen3"])
def test_a_model_that_needs_its_image_disagrees_without_it(asked):
    reference, prompt = asked
    agrees = probes.agreement(reference, prompt, [noise(0)], list(range(64, 90)))
    assert len(agrees) == 25
    assert not all(agrees)
