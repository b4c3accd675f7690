"""A video's tokens leave and return as an image's do."""

import base64
import io

import numpy as np
from PIL import Image, ImageSequence

from lookaway.bench.random_weights.qwen import IMAGE
from tests.support.engine import Case, chat_prompt, checked, report, restore, tvc
from tests.support.images import noise
from tests.support.setups import PLAIN, on

VIDEO = "<|vision_start|><|video_pad|><|vision_end|>"


def with_video(engine, case):
    """The request's body, with four frames at the rate and size at which SGLang takes them all."""
    first, *others = (noise(seed, 448, 224) for seed in range(4))
    file = io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=others, duration=500)
    frames = np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(file))])
    case.processor_inputs = {
        "videos": [frames],
        "video_metadata": [{"fps": 2, "total_num_frames": 4, "frames_indices": [0, 1, 2, 3]}],
        "do_sample_frames": False,
    }
    return engine.body(case) | {"video_data": base64.b64encode(file.getvalue()).decode()}


@on(PLAIN)
def test_a_video_beside_an_image(engine):
    case = Case([noise(9)], restore(2, 7), chat_prompt(VIDEO, " and ", IMAGE, " Well?"))
    reply = engine.post("/generate", with_video(engine, case)).json()
    assert reply["meta_info"]["vision"]["image_tokens"] == 48 + 2 * 14 * 7
    engine.assert_exact(case, reply)


@on(PLAIN)
def test_a_glimpse_and_checks_of_a_video_beside_an_image(engine):
    for vision in (restore(2, 7) | {"glimpse": 0.25}, checked(glimpse=0.02, tolerance=1)):
        case = Case([noise(9)], vision, chat_prompt(VIDEO, " and ", IMAGE, " Well?"))
        reply = engine.post("/generate", with_video(engine, case)).json()
        engine.assert_exact(case, reply)
    assert report(reply)["rejections"]


@on(PLAIN)
def test_a_video_is_not_reprefilled(engine):
    response = engine.client.post("/generate", json=with_video(engine, Case([], tvc(3), VIDEO)))
    assert response.status_code == 400
    assert "re-prefill does not support video" in response.text
