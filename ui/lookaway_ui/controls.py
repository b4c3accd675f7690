"""The inputs that the chat and the comparison share."""

import html
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr

from lookaway import examples
from lookaway.client.api import ModelCard
from lookaway.core.errors import LookawayError
from lookaway.models.sampling import PLAIN_SAMPLING
from lookaway.reports.markup import LATEX_DELIMITERS

_POLICIES = [
    ("auto: withdraw where it pays", "auto"),
    ("mvw: withdraw for good", "mvw"),
    ("mvw: withdraw, then look again once", "restore"),
    ("tvc: read a smaller image again", "tvc"),
    ("off: keep the image", "off"),
]
_MOMENTS = (0, 4, 8, 12, 16, 20, 32, 64, 128, 256, 500, 1000, 2000)
_DEFAULT_MOMENT = -1
_CHART_QUESTION = "What does this chart show? Answer in two sentences."
_EXAMPLES = (
    ("Bar chart", examples.draw_bar_chart, _CHART_QUESTION, "restore", 20),
    ("Price list", examples.draw_price_list, "Describe this table in one sentence.", "mvw", 12),
    ("Triangle", examples.draw_triangle, "How can I find x?", "mvw", 8),
)


@dataclass(frozen=True)
class Picker:
    policy: gr.Dropdown
    after: gr.Dropdown

    @classmethod
    def draw(cls, card: ModelCard, policy: str, label: str = "Policy") -> "Picker":
        moments = [(f"the policy's own count (M = {card.default_after})", _DEFAULT_MOMENT)]
        moments += [(f"{count} tokens", count) for count in _MOMENTS]
        return cls(
            gr.Dropdown(_POLICIES, value=policy, label=label, filterable=False),
            gr.Dropdown(moments, value=_DEFAULT_MOMENT, label="Look away after", filterable=False),
        )


def request_fields(card: ModelCard, policy: str, after: int) -> dict[str, Any]:
    vision: dict[str, Any] = {"policy": policy}
    if after != _DEFAULT_MOMENT:
        vision["after"] = after
    if policy == "restore":
        away = vision.get("after", card.default_after)
        vision |= {"policy": "mvw", "revisit_at": [away + max(away // 3, 4)]}
    return {"vision": vision, **({} if card.reasons else PLAIN_SAMPLING)}


def question_box() -> gr.MultimodalTextbox:
    box = gr.MultimodalTextbox(
        file_count="multiple",
        placeholder="Ask; attach or paste an image",
        show_label=False,
        max_plain_text_length=1 << 30,
    )
    with gr.Accordion("Take a photo", open=False):
        camera = gr.Image(
            sources=["webcam"],
            type="filepath",
            format="jpeg",
            show_label=False,
            webcam_options=gr.WebcamOptions(
                mirror=False,
                constraints={"video": {"facingMode": "environment", "width": {"ideal": 2048}}},
            ),
        )
    camera.change(_attach, [camera, box], [camera, box], show_progress="hidden")
    return box


def _attach(photo: str | None, box: dict[str, Any]) -> Any:
    return (None, box | {"files": [*box["files"], photo]}) if photo else gr.skip()


def example_buttons(card: ModelCard, box: gr.MultimodalTextbox, picker: Picker) -> None:
    folder = Path(os.environ["GRADIO_TEMP_DIR"])

    def button(name: str, draw: Any, question: str, policy: str, after: int) -> None:
        def fill() -> tuple[dict[str, Any], str, int]:
            path = folder / f"{name}.png"
            if not path.exists():
                draw().save(path)
            moment = _DEFAULT_MOMENT if card.reasons else after
            return {"text": question, "files": [str(path)]}, policy, moment

        gr.Button(name, size="sm", min_width=90).click(
            fill, None, [box, picker.policy, picker.after], show_progress="hidden"
        )

    with gr.Row():
        for example in _EXAMPLES:
            button(*example)


def transcript(height: int, **options: Any) -> gr.Chatbot:
    return gr.Chatbot(
        latex_delimiters=LATEX_DELIMITERS,
        height=height,
        buttons=[],
        feedback_options=None,
        allow_tags=False,
        **options,
    )


@contextmanager
def errors_as_toasts() -> Iterator[None]:
    try:
        yield
    except LookawayError as error:
        # A toast is HTML, and a message may name a file or a control token.
        raise gr.Error(html.escape(str(error)), print_exception=False) from None


def busy(**changes: Any) -> Any:
    return gr.update(submit_btn=False, stop_btn=True, **changes)


def idle(**changes: Any) -> Any:
    return gr.update(submit_btn=True, stop_btn=False, **changes)
