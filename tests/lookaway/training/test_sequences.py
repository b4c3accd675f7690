"""A training example has the log-probabilities that the engine gives the same answer."""

import pytest
import torch
from trl.trainer.utils import add_fused_lm_head

from lookaway.bench.random_weights.qwen import IMAGE
from lookaway.distill.examples import Example
from lookaway.models.model import Model
from lookaway.training.backbone import Backbone, freeze_tower
from lookaway.training.batching import collate
from lookaway.training.sequences import SequenceBuilder
from radix_ext.masking.checkpoints import load_checkpoint
from radix_ext.policy.profiles import BRIDGE
from tests.support.engine import Case, mvw, tvc
from tests.support.families import FAMILIES
from tests.support.images import noise, worksheet
from tests.support.setups import FAMILY_SETUPS, PLAIN, SMOLVLM_SETUPS, on

TRAINED = [setup for setup in FAMILY_SETUPS if setup.family.startswith("qwen") and not setup.gpu]


class Student:
    def __init__(self, folder, profile, pictures_folder, load=load_checkpoint):
        self.processor, self.model = load(folder)
        self.profile, self.folder = profile, pictures_folder
        freeze_tower(self.model, connector_too=True)
        Backbone(self.model)
        add_fused_lm_head(self.model)

    def rows(self, layout="dropped", after=None, pool=1):
        profile = self.profile.model_copy(update={"default_pool": pool})
        return SequenceBuilder(
            self.processor, self.model.config.image_token_id, profile, layout, after
        )

    def example(self, images, **fields):
        names = [f"{hash(image.tobytes())}.png" for image in images]
        for image, name in zip(images, names, strict=True):
            image.save(self.folder / name)
        return Example(
            **{"id": "", "question": "Describe this.", "answer": ""} | fields, images=names
        )

    def bias_against(self, tokens):
        head = self.model.get_output_embeddings()
        head.bias = torch.nn.Parameter(torch.zeros(len(head.weight)), requires_grad=False)
        head.bias[list(tokens)] = -100

    @torch.no_grad()
    def log_probs(self, rows):
        """Of each token that has a loss, as the trainer computes them."""
        batch = collate(rows, 0, mrope=hasattr(self.model.model, "get_rope_index"))
        return self.model(**batch, fused_lm_head=True).log_probs[0]


@pytest.fixture
def student(engine, checkpoint, tmp_path):
    family = engine.setup.family
    return Student(checkpoint(family), engine.profile, tmp_path, FAMILIES[family].load)


def gap(engine, student, images, vision, late=0):
    rows = student.rows(after=vision.get("after"), pool=vision.get("pool", 1))
    # Random weights are held to letters by a bias, under which the engine gives its odds.
    student.bias_against(engine.banned)
    reply = engine.generate(Case(images, vision, rows.prompt(student.example(images)), tokens=12))
    tokens, decode = reply["output_ids"], engine.tokenizer.decode
    looks = [len(decode(tokens[: at + late])) for at in vision.get("revisit_at", ())]
    part = "reasoning" if engine.profile.markers else "answer"
    example = student.example(images, **{part: decode(tokens)}, looks=looks)
    assert list(rows.output(example)[0][: len(tokens)]) == tokens

    served = [entry[0] for entry in reply["meta_info"]["output_token_logprobs"]]
    trained = student.log_probs(rows.of(example, student.folder))[: len(tokens)]
    return float((trained - torch.tensor(served)).abs().max())


@on(*TRAINED)
def test_an_example_equals_its_served_reprefill_and_withdrawal(engine, student):
    one, two = [noise(0, 352, 224)], [noise(1, 320, 96), noise(2, 64, 288)]
    for images, vision in [
        (one, tvc(5, pool=4)),
        (two, tvc(2, 7, pool=2, after=4)),
        (one, tvc(3, pool=1, after=6)),
        (two, mvw(3)),
        ([], mvw(3)),
    ]:
        assert gap(engine, student, images, vision) < 1e-3


@on(PLAIN)
def test_a_look_one_token_late_does_not(engine, student):
    assert gap(engine, student, [noise(0)], tvc(5, pool=2), late=1) > 0.1


@on(SMOLVLM_SETUPS[0])
def test_the_same_on_real_weights(engine, student):
    assert gap(engine, student, [worksheet(3)], tvc(6, pool=2, after=3)) < 1e-3


def test_the_kept_layout_is_the_picture_given_twice(checkpoint, tmp_path):
    folder, image = checkpoint("qwen3"), noise(0)
    student = Student(folder, Model.find(str(folder)).profile, tmp_path)
    example = student.example([image], reasoning="abcdef", looks=[3])
    (row,) = student.rows("kept").of(example, tmp_path)

    processor, model = load_checkpoint(folder)
    text = f"{student.rows().prompt(example)}abc{BRIDGE}{IMAGE}def\n</think>\n\n"
    inputs = processor(text=[text], images=[image, image], return_tensors="pt")
    assert inputs["input_ids"][0].tolist() == list(row.ids)
    assert processor.decode(list(row.labels.values())) == "abcdef\n</think>\n\n<|im_end|>"
    expected = model(**inputs).logits[0].log_softmax(-1)
    expected = expected[list(row.labels), list(row.labels.values())]
    assert torch.allclose(student.log_probs([row]), expected, atol=1e-3)
