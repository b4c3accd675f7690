"""One HTML file with each picture beside its result. It runs no script and loads nothing."""

import html
import io
import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from typing import Any, TextIO
from xml.etree import ElementTree

import pybase64
from latex2mathml.converter import convert_to_element

from lookaway.errors import ImageError
from lookaway.markup import to_html
from lookaway.stack.pictures import Source
from lookaway.stack.reader import Entry

Json = dict[str, Any]
_PICTURE_PIXELS = 800 * 600
_CARDS_A_STEP = 64
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 70rem; margin: auto; padding: 1rem; }
article { border-top: 1px solid #ccc; padding: 1rem 0; display: grid; gap: 0 2rem;
  grid-template-columns: 1fr 1fr; break-inside: avoid;
  content-visibility: auto; contain-intrinsic-size: auto 24rem; }
@media (max-width: 40rem) { article { display: block; } }
article > div { min-width: 0; overflow: auto; overflow-wrap: anywhere; }
h2 { grid-column: 1 / -1; margin: 0; font-size: 1.1rem; overflow-wrap: anywhere; }
h3 { margin: .8rem 0 0; font-size: .8rem; text-transform: uppercase; color: #555; }
p, ol { margin: .3rem 0; } img { max-width: 100%; max-height: 30rem; margin-top: .5rem; }
mark { padding: .1em .6em; border-radius: 1em; font-size: .85rem; background: #fef3c7; }
.correct { background: #d1fae5; } .incorrect, .error { background: #fee2e2; }
</style>"""
_NOTES = {
    "truncated": "The model reached its length limit. Nothing was read from what it wrote.",
    "unparsed": "The model did not keep to the form. Nothing was read from what it wrote.",
    "pending": "Not answered yet. Run the same command again to go on.",
}


def write_report(
    file: TextIO, title: str, summary: str, entries: list[Entry], results: list[Json]
) -> None:
    title = html.escape(title)
    file.write(f"{_HEAD}<title>{title}</title><h1>{title}</h1><p>{html.escape(summary)}</p>\n")
    picture = lru_cache(maxsize=256)(_picture)

    def card(entry: Entry, result: Json) -> str:
        # Reading every photo again would make Ctrl-C slow.
        shown = [] if result["status"] == "pending" else entry.image + entry.work_image
        return _card(entry, result, "".join(map(picture, shown)))

    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        for start in range(0, len(entries), _CARDS_A_STEP):
            some = slice(start, start + _CARDS_A_STEP)
            file.writelines(pool.map(card, entries[some], results[some]))


def _card(entry: Entry, result: Json, pictures: str) -> str:
    fields = entry.fields
    labels = [result.get("verdict"), None if result["status"] == "ok" else result["status"]]
    marks = " ".join(f'<mark class="{html.escape(x)}">{html.escape(x)}</mark>' for x in labels if x)
    problem = (
        _section("Question", fields.get("question"))
        + _section("Choices", fields.get("choices"), "A")
        + pictures
        + _section("Student's work", fields.get("work"))
    )
    steps = [step["text"] for step in result.get("steps") or ()]
    outcome = (
        _section("Error", result.get("error", {}).get("message"))
        + _section("Note", _note(result))
        + _section("Solution", steps)
        + _section("Answer", _as_math(result.get("answer")))
        + _section("Hints", result.get("hints"))
        + _section("Student's answer, as the model read it", _as_math(result.get("student_answer")))
        + _section("First wrong step", wrong_step(result))
        + _section("Feedback", result.get("feedback"))
        + _section("Key", None if result["task"] == "hint" else _as_math(fields.get("key")))
        + _section("What the model wrote", result.get("text"))
    )
    name = html.escape(" · ".join(filter(None, [entry.id, entry.student])))
    return f"<article><h2>{name} {marks}</h2><div>{problem}</div><div>{outcome}</div></article>\n"


def wrong_step(result: Json) -> str:
    wrong = result.get("first_wrong_step") or {"number": None, "text": ""}
    return f"Step {wrong['number']}: {wrong['text']}" if wrong["number"] else wrong["text"]


def _note(result: Json) -> str:
    notes = [_NOTES.get(result["status"])]
    if result.get("verdict_by") == "model":
        notes.append("There is no key, so the verdict is the model's.")
    if reason := result.get("verdict_reason"):
        notes.append(f"Undecided: {reason}.")
    elif result.get("model_verdict") not in (None, result.get("verdict")):
        notes.append("The model took the other view than the key, so its feedback may mislead.")
    if withheld := result.get("hints_withheld"):
        notes.append(f"Hints left out because they state the answer: {withheld}.")
    if votes := result.get("votes"):
        notes.append(f"{votes[0]['count']} of {len(result['samples'])} samples agree.")
    return " ".join(filter(None, notes))


def _section(heading: str, content: object, numbering: str = "1") -> str:
    if not content:
        return ""
    if isinstance(content, list):
        items = "".join(
            f"<li>{to_html(str(text), formula=_mathml, blocks=False)}</li>" for text in content
        )
        return f'<h3>{heading}</h3><ol type="{numbering}">{items}</ol>'
    return f"<h3>{heading}</h3>{to_html(str(content), formula=_mathml, blocks=False)}"


def _as_math(answer: object) -> object:
    """An answer is often LaTeX with no delimiters."""
    bare = isinstance(answer, str) and "\\" in answer and not re.search(r"\$|\\[(\[]", answer)
    return f"\\({answer}\\)" if bare else answer


def _mathml(latex: str, display: bool) -> str:
    """Serialised here, because the converter's own output leaves `\\text{<b>}` unescaped."""
    try:
        root = convert_to_element(latex, display="block" if display else "inline")
    except Exception:  # Its errors have no common base.
        return f"<code>{html.escape(latex)}</code>"
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        for name in ("href", "style", "class", "id"):
            element.attrib.pop(name, None)
    return ElementTree.tostring(root, encoding="unicode")


def _picture(source: Source) -> str:
    name, buffer = html.escape(source.name), io.BytesIO()
    with suppress(ImageError):
        if picture := source.read():
            picture.as_shown(_PICTURE_PIXELS).save(buffer, "JPEG", quality=80)
            content = pybase64.b64encode_as_string(buffer.getvalue())
            return f'<img alt="{name}" src="data:image/jpeg;base64,{content}">'
    return f"<p>{name}</p>"
