"""One HTML file with each image beside its result."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from typing import TextIO

from lookaway.core.json_type import Json
from lookaway.problems.reader import Entry, ProblemSet
from lookaway.reports.html import render, thumbnail
from lookaway.reports.verdicts import VerdictKind, kind_of

_CARDS_A_STEP = 64
_NOTES = {
    "truncated": "The model reached its length limit. Nothing was read from what it wrote.",
    "unparsed": "The model did not write in the expected format, so no answer was read.",
    "pending": "Not answered yet. Run the same command again to continue.",
}
_NOT_A_MARK: dict[VerdictKind | None, str] = {
    VerdictKind.OPINION: "There is no key, so this is the model's opinion and not a mark.",
    VerdictKind.OWN_ANSWER: "The model solved this itself. No student's work was marked.",
}


def write_report(
    file: TextIO, title: str, summary: str, problems: ProblemSet, results: list[Json]
) -> None:
    entries = problems.entries
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), 8)) as pool:
        cards = zip(entries, results, _thumbnails(pool, entries, results), strict=True)
        helpers = {"note": _note, "wrong_step": wrong_step, "kind_of": kind_of}
        render(
            file,
            "tutor.html",
            title=title,
            summary=summary,
            notes=problems.notes,
            cards=cards,
            **helpers,
        )


def _thumbnails(pool: Executor, entries: list[Entry], results: list[Json]) -> Iterator[object]:
    """Each problem's, made a few problems ahead of the writing."""
    cached = lru_cache(maxsize=256)(thumbnail)

    def of(entry: Entry, result: Json) -> object:
        # Reading every photo again would make Ctrl-C slow.
        shown = [] if result["status"] == "pending" else entry.image + entry.work_image
        return list(map(cached, shown))

    for start in range(0, len(entries), _CARDS_A_STEP):
        some = slice(start, start + _CARDS_A_STEP)
        yield from pool.map(of, entries[some], results[some])


def wrong_step(result: Json) -> str:
    wrong = result.get("first_wrong_step") or {"number": None, "text": ""}
    return f"Step {wrong['number']}: {wrong['text']}" if wrong["number"] else wrong["text"]


def reading_notes(entry: Entry) -> str:
    return " ".join(
        f"{note}: {more}." if more else f"{note}." for note, more in entry.notes.items()
    )


def _note(entry: Entry, result: Json) -> str:
    notes = [_NOTES.get(result["status"]), _NOT_A_MARK.get(kind_of(result)), reading_notes(entry)]
    verdicts = {result.get("verdict"), result.get("model_verdict")}
    if verdicts == {"correct", "incorrect"}:
        notes.append("The model disagrees with the verdict, so its feedback may mislead.")
    if all_withheld := result.get("hints_note"):
        notes.append(all_withheld)
    elif withheld := result.get("hints_withheld"):
        notes.append(f"Hints left out because they state the answer: {withheld}.")
    if votes := result.get("votes"):
        notes.append(f"{votes[0]['count']} of {len(result['samples'])} samples agree.")
    return " ".join(filter(None, notes))
