"""One HTML file with each picture beside its result."""

import html
import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TextIO

from lookaway.json_type import Json
from lookaway.stack.html_parts import HEAD, as_math, picture_html, section
from lookaway.stack.reader import Entry

_CARDS_A_STEP = 64
_NOTES = {
    "truncated": "The model reached its length limit. Nothing was read from what it wrote.",
    "unparsed": "The model did not keep to the form. Nothing was read from what it wrote.",
    "pending": "Not answered yet. Run the same command again to go on.",
}


def write_report(
    file: TextIO, title: str, summary: str, entries: list[Entry], results: list[Json]
) -> None:
    title = html.escape(title)
    file.write(f"{HEAD}<title>{title}</title><h1>{title}</h1><p>{html.escape(summary)}</p>\n")
    picture = lru_cache(maxsize=256)(picture_html)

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
        section("Question", fields.get("question"))
        + section("Choices", fields.get("choices"), "A")
        + pictures
        + section("Student's work", fields.get("work"))
    )
    steps = [step["text"] for step in result.get("steps") or ()]
    outcome = (
        section("Error", result.get("error", {}).get("message"))
        + section("Note", _note(result))
        + section("Solution", steps)
        + section("Answer", as_math(result.get("answer")))
        + section("Hints", result.get("hints"))
        + section("Student's answer, as the model read it", as_math(result.get("student_answer")))
        + section("First wrong step", wrong_step(result))
        + section("Feedback", result.get("feedback"))
        + section("Key", None if result["task"] == "hint" else as_math(fields.get("key")))
        + section("What the model wrote", result.get("text"))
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
