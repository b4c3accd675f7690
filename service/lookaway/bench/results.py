"""What a case found, as JSON, a table and a plot."""

import json
import os
import platform
import re
import subprocess
from collections import defaultdict
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure

from lookaway.bench.figures import Run, Spread, ratio
from lookaway.bench.rounds import Case
from lookaway.models.model import has_gpu

FORMAT = 1
_RATIOS = {
    "whole run": "answers_per_second",
    "decode": "decode_tokens_per_second",
    "at once": "most_at_once",
}
_TAILS = ("first_token", "token", "longest_pause", "answer")


class Results:
    def __init__(self, name: str, case: Case):
        self._name, self._case, self._machine = name, case, _machine()
        self.runs: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
        """By point and contender."""

    def ratios(self, point: str, of: str | None = None) -> dict[str, dict[str, Spread]]:
        """Of one contender, by default the first, to each other one."""
        others = dict(self.runs[point])
        ours = others.pop(of or next(iter(others)))
        return {
            name: {
                label: ratio(ours, runs, key) for label, key in _RATIOS.items() if key in ours[0]
            }
            for name, runs in others.items()
        }

    def save(self, folder: Path) -> None:
        contenders = {
            c.name: {"policy": c.policy, "rejections": c.rejections, **c.engine.settings}
            for c in self._case.contenders
        }
        points = {
            point: {
                "work": asdict(self._case.points[point]),
                "ratios": {
                    name: {label: spread._asdict() for label, spread in ratios.items()}
                    for name, ratios in self.ratios(point).items()
                },
                "runs": runs,
            }
            for point, runs in self.runs.items()
        }
        whole = {
            "format": FORMAT,
            "machine": self._machine,
            "contenders": contenders,
            "points": points,
        }
        (folder / f"{self._name}.json").write_text(json.dumps(whole, indent=1))

    def tables(self) -> list[list[list[str]]]:
        """The runs, and the ratios between contenders. Each begins with its header."""
        tails = [f"p99 {name.replace('_', ' ')}, s" for name in _TAILS]
        runs_table = [
            ["point", "contender", "seconds", "at once", "retractions", "rejections in 100"]
        ]
        runs_table[0] += tails
        ratio_table = [["point", "ratio", *_RATIOS]]
        for point, by_name in self.runs.items():
            for name, runs in by_name.items():
                of = {key: Spread.of([run[key] for run in runs]) for key in runs[0]}
                counts = (f"{of[key]:.0f}" for key in ("most_at_once", "retractions"))
                rate = f"{of['rejections_in_100'].median:.2f}"
                slowest = (f"{of[f'{tail}_seconds_p99'].median:.3g}" for tail in _TAILS)
                runs_table.append([point, name, f"{of['seconds']:.2f}", *counts, rate, *slowest])
            for ours, name in self._pairs(list(by_name)):
                ratios = self.ratios(point, ours)[name]
                shown = (f"{ratios[label]:.3f}" if label in ratios else "-" for label in _RATIOS)
                ratio_table.append([point, f"{ours} against {name}", *shown])
        return [table for table in (runs_table, ratio_table) if len(table) > 1]

    def _pairs(self, names: list[str]) -> list[tuple[str, str]]:
        (first, *others), baseline = names, self._case.baseline
        pairs = [(first, name) for name in others]
        if baseline in others:
            pairs += [(name, baseline) for name in others if name != baseline]
        return pairs

    def plot(self, folder: Path) -> None:
        """A bar is the median, and a dot is one run."""
        rows = [
            (p, name, runs) for p, by_name in self.runs.items() for name, runs in by_name.items()
        ]
        figure = Figure(figsize=(7, 1.3 + 0.35 * len(rows)), layout="constrained")
        axes = figure.subplots()
        for place, (_, name, runs) in enumerate(rows):
            rates = [60 * run["answers_per_second"] for run in runs]
            colour = "#2563eb" if name == rows[0][1] else "#a1a1aa"
            axes.barh(place, Spread.of(rates).median, color=colour)
            axes.plot(rates, [place] * len(rates), "k.", markersize=4)
        labels = [name if len(self.runs) == 1 else f"{point}: {name}" for point, name, _ in rows]
        axes.set_yticks(range(len(rows)), labels)
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("finished answers a minute (bar: median; dot: one run)")
        figure.suptitle(
            f"{self._case.summary.replace('`', '')}\n{self._machine['device']}", size=10
        )
        figure.savefig(folder / f"{self._name}.png", dpi=110)


def _machine() -> dict[str, str]:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    device = f"{len(os.sched_getaffinity(0))} cores of {named[1] if named else platform.machine()}"
    if has_gpu():
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        device = f"{subprocess.check_output(query, text=True).splitlines()[0]}, {device}"
    packages = ("lookaway", "sglang", "torch", "transformers")
    return {"device": device, **{name: version(name) for name in packages}}
