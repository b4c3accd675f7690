"""`python -m lookaway.grading.process` answers a line of JSON for each that it reads.

A forked child does the work, and the kernel kills it at its limit of time, even inside a long
multiplication. The parent has the imports done, so the next child is ready at once.
"""

import json
import os
import resource
import signal
import sys
from typing import Any

import psutil

from lookaway.grading.grader import MEMORY_BYTES, SECONDS
from lookaway.grading.judge import grade
from lookaway.grading.leaks import gives_away
from lookaway.grading.schema import Grade, Rubric
from lookaway.system.processes import die_with_parent


def main() -> None:
    os.nice(5)
    # Loads the dictionaries and fills the caches, once for all children.
    grade(Rubric(key=r"\frac{x}{2} + 1"), "It is x/2 + sqrt(1)")
    grade(Rubric(key="2 m"), "So she has two hundred centimetres of ribbon")
    grade(Rubric(key="2 m"), "2 ribbons")
    while child := os.fork():
        if os.waitpid(child, 0)[1] == 0:
            return
        _reply(_undecided(f"The comparison takes over {SECONDS} s, or too much memory."))
    die_with_parent()
    limit = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin:
        # Processor time, so that a verdict does not depend on the machine's load.
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        result = _decide(json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        _reply(result)


def _decide(asked: dict[str, Any]) -> Grade:
    rubric = Rubric.model_construct(**asked.pop("rubric"))
    try:
        if "hint" not in asked:
            return grade(rubric, **asked)
        return Grade(verdict="correct" if gives_away(rubric, **asked) else "incorrect", reason="")
    except Exception:  # SymPy fails in many ways, and running out of memory is one.
        return _undecided("I could not compare the answer with the key.")


def _undecided(reason: str) -> Grade:
    return Grade(verdict="undecided", reason=reason)


def _reply(result: Grade) -> None:
    print(result.model_dump_json(ensure_ascii=True), flush=True)


if __name__ == "__main__":
    main()
