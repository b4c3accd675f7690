"""A late question about a chart: `mvw` answers it blind, and `checked` with the image in view.

SmolVLM does not reason, so a grammar puts the question into its mouth. Nothing in it is a cue.
"""

from typing import Any

from lookaway.engine.replica import Replica, profile_options
from lookaway.examples import draw_bar_chart
from lookaway.images.files import to_data_url
from lookaway.models.model import CPU_MODEL, Model

LATE_QUESTION = r" Let me take my time over this\. How high is the tallest bar\? The answer is"


def ask_late(replica: Replica, policy: str) -> dict[str, Any]:
    request = {
        "text": "<|im_start|>User:<image>Describe this chart.<end_of_utterance>\nAssistant:",
        "image_data": to_data_url(draw_bar_chart()),
        "sampling_params": {
            "temperature": 0,
            "regex": LATE_QUESTION + r" \d{1,2}\.",
            "custom_params": {"vision": {"policy": policy, "after": 1}},
        },
    }
    return replica.client.post("/generate", json=request).raise_for_status().json()


if __name__ == "__main__":
    model = Model.find(CPU_MODEL)
    with Replica(model.fetch(), profile_options(model.profile)) as replica:
        replica.wait_until_ready()
        for policy in ("mvw", "checked"):
            reply = ask_late(replica, policy)
            print(f"{policy}:{reply['text']}\n  {reply['meta_info']['vision']['events']}")
