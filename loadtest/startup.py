"""Seconds from typing `make run` to the first token, with the weights already downloaded."""

import statistics
import subprocess
import time

RUNS = 5


def measure() -> tuple[float, float]:
    """The seconds to the first token, and to the end."""
    started = time.perf_counter()
    command = ["make", "--silent", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        assert run.stdout
        run.stdout.read(1)
        first_token = time.perf_counter() - started
        run.stdout.read()
    assert run.returncode == 0, "`make run` failed"
    return first_token, time.perf_counter() - started


def main() -> None:
    for name, seconds in zip(
        ("first token", "end"), zip(*(measure() for _ in range(RUNS)), strict=True), strict=True
    ):
        spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
        print(f"{name}: {statistics.median(seconds):.1f} s ({spread})")


if __name__ == "__main__":
    main()
