"""Writes an evaluation: its results, its summary and its report."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from matplotlib.figure import Figure

from lookaway.core.files import replacing
from lookaway.evaluation import plots
from lookaway.evaluation.arms import NO_IMAGE, OFF
from lookaway.evaluation.calibration import Calibration
from lookaway.evaluation.diagnostics import Finding
from lookaway.evaluation.scores import Score, as_cells, is_right
from lookaway.evaluation.trials import Table, Trial, Trials
from lookaway.images.data_urls import encode_data_url
from lookaway.problems.keyed import KeyedProblem
from lookaway.reports.html import render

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
    items: list[KeyedProblem]
    table: Table
    scores: dict[str, Score]
    bound: float
    calibration: Calibration | None = None
    findings: dict[str, Finding] = field(default_factory=dict)

    def write(self, out: Path) -> list[Path]:
        with replacing(out / ROWS, "utf-8") as file:
            for name, results in self.table.items():
                for id, trial in results.items():
                    print(
                        json.dumps({"id": id, "policy": name, **trial}, ensure_ascii=False),
                        file=file,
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
            print(f"{out / PROFILE} is from an earlier run. This run did not confirm its setting.")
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
        render(
            file,
            "evaluation.html",
            title=self.title,
            model=self.trials.model,
            problems=self.scores[OFF.name].problems,
            scores=as_cells(self.scores),
            scores_plot=_as_url(plots.accuracy_against_savings(self.scores)),
            calibration=self.calibration,
            as_cells=as_cells,
            findings=[(name, f.text, _as_url(f.plot)) for name, f in self.findings.items()],
            faults=list(self.trials.faults.items()),
            flips=[(item, answers) for item in self.items if (answers := self._flipped(item))],
            most_flips=_MOST_FLIPS,
            all_answers=ROWS,
        )

    def _flipped(self, item: KeyedProblem) -> dict[str, Trial]:
        """The answer under `off` and those with another verdict. Empty if there are none."""
        if not (kept := self.table[OFF.name].get(item.id)):
            return {}
        flipped = {
            name: results[item.id]
            for name, results in self.table.items()
            if name != NO_IMAGE.name and is_right(results[item.id]) != is_right(kept)
        }
        return {OFF.name: kept, **flipped} if flipped else {}


def _as_url(figure: Figure) -> str:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return encode_data_url(buffer.getvalue(), "PNG")
