"""Seconds from typing `lookaway ask` to the first token, with the weights already downloaded."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lookaway.examples import draw_bar_chart

RUNS = 5


def measure(image: Path) -> tuple[float, float]:
    """The seconds to the first token, and to the end."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "lookaway", "ask", str(image), "Describe this chart."]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert run.stdout
        run.stdout.read(1)
        first_token = time.perf_counter() - started
        run.stdout.read()
    assert run.returncode == 0, "`lookaway ask` failed"
    return first_token, time.perf_counter() - started


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    with tempfile.NamedTemporaryFile(suffix=".png") as file:
        draw_bar_chart().save(file.name)
        runs = [measure(Path(file.name)) for _ in range(RUNS)]
    for name, seconds in zip(("first token", "end"), zip(*runs, strict=True), strict=True):
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"{name}: {statistics.median(seconds):.1f} s ({spread})")
