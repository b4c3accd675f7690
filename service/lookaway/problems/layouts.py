"""Where the public benchmarks differ from a classroom's table. Each is known by its columns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Layout:
    marks: str = ""
    """Columns that only this layout has together, in lower case and without punctuation."""
    columns: Mapping[str, str | None] = field(default_factory=dict)
    """Those that mean something else here. None is one that is not used."""
    key_is: Literal["letter", "text"] | None = None
    """For a problem with choices."""
    inline_choices: bool = False
    image: str | None = None
    """The image's path, from the row's fields."""
    lists_keys: bool = False
    """Whether a list under `answer` holds keys that are all accepted."""


OWN = Layout()
# A hint elsewhere may be meant for the student. `image_path` is where VLMEvalKit would save.
_VLMEVALKIT = {"hint": "hint", "imagepath": None, "task": None, "key": None}
_LAYOUTS = {
    "MathVista in VLMEvalKit": Layout("index answeroption", _VLMEVALKIT, "text"),
    "MathVerse in VLMEvalKit": Layout("index questionforeval", _VLMEVALKIT, "letter", True),
    "DynaMath in VLMEvalKit": Layout("index varid", _VLMEVALKIT, "letter", True),
    "WeMath in VLMEvalKit": Layout("index knowledgeconcept", _VLMEVALKIT, "letter"),
    "VLMEvalKit": Layout(
        "index image answer", {"hint": "hint", "imagepath": None}, lists_keys=True
    ),
    "VLMEvalKit without keys": Layout("index image", {"hint": "hint", "imagepath": None}),
    "VLMEvalKit without images": Layout("index", {"hint": "hint"}),
    "MathVista": Layout("pid questiontype", key_is="text"),
    "TabMWP": Layout("tableforpd", key_is="text", image="tables/{id}.png"),
    "MathVision": Layout("options solution level subject", key_is="letter"),
    "MathVerse": Layout("problemversion", key_is="letter", inline_choices=True),
    "WeMath": Layout("knowledgeconcept", {"key": None}, "letter"),
    "DynaMath": Layout("answertype subject level", key_is="letter", inline_choices=True),
    "ChartQA": Layout(
        "imgname query label",
        {"imgname": "image", "query": "question", "label": "key"},
        image="png/{image}",
    ),
    "Geometry3K": Layout(
        "annotattext problemtext", {"annotattext": "question", "problemtext": None}, "letter"
    ),
}
GEOMETRY3K_FILES = ("data.json", "img_diagram.png")
"""Each of its problems is a folder with these."""


def layout_of(columns: Collection[str]) -> Layout:
    fitting = (each for each in _LAYOUTS.values() if set(each.marks.split()) <= set(columns))
    return next(fitting, OWN)
