"""Writes an evaluation: its answers, its summary and its report."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lookaway.core.files import replacing
from lookaway.evaluation import plots
from lookaway.evaluation.arms import NO_IMAGE, OFF
from lookaway.evaluation.calibration import Calibration
from lookaway.evaluation.diagnostics import Finding
from lookaway.evaluation.effects import Effect, as_cells, is_same
from lookaway.evaluation.scores import Score, is_right
from lookaway.evaluation.trials import Item, Table, Trial, Trials
from lookaway.reports.html import render

FORMAT = 1
REPORT, SUMMARY, ROWS, PROFILE = OUTPUTS = (
    "report.html",
    "summary.json",
    "rows.jsonl",
    "profile.toml",
)
_MOST_SHOWN = 1000


@dataclass
class Run:
    """What every evaluation has."""

    title: str
    trials: Trials
    items: Sequence[Item]
    table: Table
    notes: list[str]
    """Sentences that go under the figures."""

    def _write(
        self, out: Path, summary: dict[str, Any], template: str, **values: Any
    ) -> list[Path]:
        trials = self.trials
        with replacing(out / ROWS, "utf-8") as file:
            for name, results in self.table.items():
                for id, trial in results.items():
                    row = {"id": id, "policy": name, **trial}
                    print(json.dumps(row, ensure_ascii=False), file=file)
        with replacing(out / SUMMARY, "utf-8") as file:
            fields = {"format": FORMAT, "model": trials.model, "sampling": trials.sampling}
            fields |= summary | {"notes": self.notes, "left_out": trials.faults}
            json.dump(fields, file, indent=1, ensure_ascii=False)
        with replacing(out / REPORT, "utf-8") as file:
            render(
                file,
                template,
                title=self.title,
                model=trials.model,
                count=len(self.table[OFF.name]),
                notes=self.notes,
                as_cells=as_cells,
                as_url=plots.as_url,
                faults=list(trials.faults.items()),
                most_shown=_MOST_SHOWN,
                all_answers=ROWS,
                **values,
            )
        return [out / REPORT, out / SUMMARY, out / ROWS]

    def _differing(
        self, alike: Callable[[Trial, Trial], bool]
    ) -> list[tuple[Item, dict[str, Trial]]]:
        """The items with answers that differ from `off`'s, each with those and with `off`'s."""
        found = []
        for item in self.items:
            kept = self.table[OFF.name][item.id]
            others = {
                name: results[item.id]
                for name, results in self.table.items()
                if name != NO_IMAGE.name and not alike(results[item.id], kept)
            }
            if others:
                found.append((item, {OFF.name: kept, **others}))
        return found


@dataclass
class Evaluation(Run):
    """Of problems that have keys."""

    scores: dict[str, Score]
    bound: float
    calibration: Calibration | None = None
    findings: dict[str, Finding] = field(default_factory=dict)

    def write(self, out: Path) -> list[Path]:
        summary = {
            "bound": self.bound,
            "policies": {name: score.as_json() for name, score in self.scores.items()},
            "calibration": self.calibration and self.calibration.as_json(),
            "diagnostics": {name: finding.figures for name, finding in self.findings.items()},
        }
        points = {name: (each.kv_reads_saved, each.accuracy) for name, each in self.scores.items()}
        written = self._write(
            out,
            summary,
            "evaluation.html",
            figures=self.scores,
            figures_plot=plots.against_savings("accuracy, %", points),
            calibration=self.calibration,
            findings=self.findings,
            differing=self._differing(lambda trial, kept: is_right(trial) == is_right(kept)),
        )
        if self.calibration and self.calibration.confirmed:
            with replacing(out / PROFILE, "utf-8") as file:
                file.write(self.calibration.profile_text(self.trials.profile))
            written.append(out / PROFILE)
        elif self.calibration and (out / PROFILE).exists():  # A service may still name it.
            print(f"{out / PROFILE} is from an earlier run. This run did not confirm its setting.")
        return written


@dataclass
class TrafficEvaluation(Run):
    """Of requests that have none."""

    effects: dict[str, Effect]

    def write(self, out: Path) -> list[Path]:
        effects = self.effects.items()
        points = {name: (e.kv_reads_saved, e.agreement) for name, e in effects if e.agreement}
        return self._write(
            out,
            {"traffic": True, "policies": {name: effect.as_json() for name, effect in effects}},
            "traffic.html",
            figures=self.effects,
            figures_plot=points and plots.against_savings("same answer as off, %", points),
            differing=self._differing(is_same),
        )
