"""Writes an evaluation: its rows, its summary and its report."""

import html
import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

import pybase64
from matplotlib.figure import Figure

from lookaway.evaluation import plots
from lookaway.evaluation.arms import NO_IMAGE, OFF
from lookaway.evaluation.calibration import Calibration
from lookaway.evaluation.diagnostics import Finding
from lookaway.evaluation.scores import Score, as_cells, is_right
from lookaway.evaluation.trials import Row, Table, Trials
from lookaway.marks import marks_in
from lookaway.markup import to_html
from lookaway.stack.html_parts import HEAD, as_math, mathml, picture_html, section
from lookaway.stack.outputs import replacing
from lookaway.stack.problems import Item

FORMAT = 1
REPORT, SUMMARY, ROWS, PROFILE = OUTPUTS = (
    "report.html",
    "summary.json",
    "rows.jsonl",
    "profile.toml",
)
_MOST_FLIPS = 1000


@dataclass
class Evaluation:
    title: str
    trials: Trials
    items: list[Item]
    table: Table
    scores: dict[str, Score]
    bound: float
    calibration: Calibration | None = None
    findings: dict[str, Finding] = field(default_factory=dict)

    def write(self, out: Path) -> list[Path]:
        with replacing(out / ROWS, "utf-8") as file:
            for name, rows in self.table.items():
                for id, row in rows.items():
                    print(
                        json.dumps({"id": id, "policy": name, **row}, ensure_ascii=False), file=file
                    )
        with replacing(out / SUMMARY, "utf-8") as file:
            json.dump(self._summary(), file, indent=1, ensure_ascii=False)
        with replacing(out / REPORT, "utf-8") as file:
            self._report(file)
        written = [out / REPORT, out / SUMMARY, out / ROWS]
        if self.calibration and self.calibration.confirmed:
            with replacing(out / PROFILE, "utf-8") as file:
                file.write(self.calibration.profile_text(self.trials.profile))
            written.append(out / PROFILE)
        elif self.calibration and (out / PROFILE).exists():  # A service may still name it.
            print(f"{out / PROFILE} is from an earlier run, and this one does not confirm it.")
        return written

    def _summary(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "model": self.trials.model,
            "sampling": self.trials.sampling,
            "bound": self.bound,
            "policies": {name: score.as_json() for name, score in self.scores.items()},
            "left_out": self.trials.faults,
            "calibration": self.calibration and self.calibration.as_json(),
            "diagnostics": {name: finding.figures for name, finding in self.findings.items()},
        }

    def _report(self, file: TextIO) -> None:
        title, faults = html.escape(self.title), self.trials.faults
        about = (
            f"{self.trials.model} on {self.scores[OFF.name].problems:,} problems. Brackets hold "
            "95% intervals. A truncated or undecided answer counts as wrong."
        )
        file.write(f"{HEAD}<title>{title}</title><h1>{title}</h1><p>{html.escape(about)}</p>")
        file.write(
            _table(as_cells(self.scores)) + _image(plots.accuracy_against_savings(self.scores))
        )
        if calibration := self.calibration:
            file.write(f"<h2>Calibration</h2><p>{html.escape(calibration.describe())}</p>")
            file.write(_table(as_cells(calibration.candidates)))
        for name, finding in self.findings.items():
            file.write(
                f"<h2>Diagnostic: {name}</h2><p>{html.escape(finding.text)}</p>"
                + _image(finding.plot)
            )
        if faults:
            file.write(
                "<h2>Left out</h2>" + _table([["place", "cause"], *map(list, faults.items())])
            )

        flipped = [(item, names) for item in self.items if (names := self._flipped(item))]
        file.write(f"<h1>Problems whose verdict flipped: {len(flipped):,}</h1>")
        if len(flipped) > _MOST_FLIPS:
            file.write(f"<p>The first {_MOST_FLIPS:,} are shown. {ROWS} has all.</p>")
        file.writelines(self._card(item, names) for item, names in flipped[:_MOST_FLIPS])

    def _flipped(self, item: Item) -> list[str]:
        kept = self.table[OFF.name].get(item.id)
        others = {name: rows for name, rows in self.table.items() if name != NO_IMAGE.name}
        return [
            name
            for name, rows in others.items()
            if kept and is_right(rows[item.id]) != is_right(kept)
        ]

    def _card(self, item: Item, names: list[str]) -> str:
        problem = (
            section("Question", item.problem.question)
            + section("Choices", item.problem.choices, "A")
            + "".join(map(picture_html, item.pictures))
            + section("Key", as_math(item.problem.key))
        )
        answers = "".join(_answer(name, self.table[name][item.id]) for name in (OFF.name, *names))
        name = html.escape(item.id)
        return f"<article><h2>{name}</h2><div>{problem}</div><div>{answers}</div></article>\n"


def _answer(name: str, row: Row) -> str:
    reasoning, text = (
        to_html(row[part], marks_in(part, row["vision"]["events"]), mathml)
        for part in ("reasoning", "text")
    )
    folded = (
        f"<details><summary>Reasoning</summary>{reasoning}</details>" if row["reasoning"] else ""
    )
    verdict = html.escape(row["verdict"])
    return f'<h3>{html.escape(name)} <mark class="{verdict}">{verdict}</mark></h3>{folded}{text}'


def _table(cells: list[list[str]]) -> str:
    rows = (
        "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th"] + ["td"] * len(cells), cells, strict=False)
    )
    return f"<table><tr>{'</tr><tr>'.join(rows)}</tr></table>"


def _image(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    content = pybase64.b64encode_as_string(buffer.getvalue())
    return f'<p><img alt="a plot" src="data:image/png;base64,{content}"></p>'
