"""The inputs that the chat and the comparison share."""

import html
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import gradio as gr

from lookaway import examples
from lookaway.client.api import ModelCard
from lookaway.core.errors import LookawayError
from lookaway.models.sampling import PLAIN_SAMPLING
from lookaway.reports.markup import LATEX_DELIMITERS
from lookaway_ui.owner import Owner
from radix_ext.policy.rules import CHECKED_AFTER

_POLICIES = [
    ("auto: checked where it pays, else off", "auto"),
    ("checked: withdraw, and check every token", "checked"),
    ("mvw: withdraw for good", "mvw"),
    ("mvw: withdraw, then look again once", "restore"),
    ("tvc: read a smaller image again", "tvc"),
    ("off: keep the image", "off"),
]
_DEFAULT = -1
_OWN = ("default", _DEFAULT)
_MOMENTS = [(f"{n} tokens", n) for n in (0, 4, 8, 12, 16, 20, 32, 64, 128, 256, 500, 1000, 2000)]
_GLIMPSES = [("nothing", 0), *((f"1/{n} of it", 1 / n) for n in (16, 8, 4, 2))]
_TOLERANCES = [("1: as off", 1), ("2", 2), ("10", 10)]
_FIELDS = ("after", "glimpse", "tolerance")
_FIELDS_TAKEN = {
    "auto": _FIELDS,
    "checked": _FIELDS,
    "mvw": _FIELDS[:2],
    "restore": _FIELDS[:2],
    "tvc": _FIELDS[:1],
    "off": (),
}
_CHART_QUESTION = "What does this chart show? Answer in two sentences."
# Each gives `after`, since `auto` by itself leaves images this small in view.
_EXAMPLES = (
    ("Bar chart", examples.draw_bar_chart, _CHART_QUESTION, 4),
    ("Price list", examples.draw_price_list, "Describe this table in one sentence.", 4),
    ("Triangle", examples.draw_triangle, "How can I find x?", 8),
)


class Picker(NamedTuple):
    """In the order of `request_fields`' arguments."""

    policy: gr.Dropdown
    after: gr.Dropdown
    glimpse: gr.Dropdown
    tolerance: gr.Dropdown

    @classmethod
    def draw(cls, policy: str = "auto", label: str = "Policy") -> "Picker":
        def field(name: str, label: str, choices: Sequence[tuple[str, float]]) -> gr.Dropdown:
            return gr.Dropdown(
                [_OWN, *choices],
                value=_DEFAULT,
                label=label,
                filterable=False,
                interactive=name in _FIELDS_TAKEN[policy],
                min_width=130,
            )

        chooser = gr.Dropdown(_POLICIES, value=policy, label=label, filterable=False)
        with gr.Row():
            fields = [
                field("after", "Look away after", _MOMENTS),
                field("glimpse", "Glimpse", _GLIMPSES),
                field("tolerance", "Tolerance", _TOLERANCES),
            ]
        chooser.change(_enable_fields, chooser, fields, show_progress="hidden")
        return cls(chooser, *fields)


def _enable_fields(policy: str) -> list[Any]:
    return [gr.update(interactive=name in _FIELDS_TAKEN[policy]) for name in _FIELDS]


def request_fields(card: ModelCard, policy: str, *values: float) -> dict[str, Any]:
    """A greyed-out field keeps its value, which the policy would refuse."""
    vision: dict[str, Any] = {"policy": policy}
    for name, value in zip(_FIELDS, values, strict=True):
        if value != _DEFAULT and name in _FIELDS_TAKEN[policy]:
            vision[name] = value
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
            image_mode=None,  # Gradio would save a converted copy outside the key's folder.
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
    def button(name: str, draw: Any, question: str, after: int) -> None:
        def fill(request: gr.Request) -> tuple[dict[str, Any], str, int]:
            path = Owner.of(request).folder / f"{name}.png"
            if not path.exists():
                draw().save(path)
            moment = CHECKED_AFTER if card.reasons else after
            return {"text": question, "files": [str(path)]}, "auto", moment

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
