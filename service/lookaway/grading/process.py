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

from lookaway.grading import Undecided
from lookaway.grading.grader import MEMORY_BYTES, SECONDS
from lookaway.grading.judge import is_correct, reveals
from lookaway.system.processes import die_with_parent


def main() -> None:
    os.nice(5)
    is_correct(r"\frac{x}{2} + 1", "x/2 + sqrt(1)", (), None)  # Fills the parser's caches.
    while child := os.fork():
        if os.waitpid(child, 0)[1] == 0:
            return
        _reply("undecided", f"the comparison takes over {SECONDS} s, or too much memory")
    die_with_parent()
    limit = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin:
        # Processor time, so that a verdict does not depend on the machine's load.
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        verdict, reason = _decide(json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        _reply(verdict, reason)


def _decide(question: dict[str, Any]) -> tuple[str, str | None]:
    try:
        holds = reveals(**question) if "text" in question else is_correct(**question)
    except Undecided as undecided:
        return "undecided", str(undecided)
    except Exception:  # SymPy fails in many ways, and running out of memory is one.
        return "undecided", "I could not compare the answer with the key"
    return "correct" if holds else "incorrect", None


def _reply(verdict: str, reason: str | None) -> None:
    print(json.dumps({"verdict": verdict, "reason": reason}), flush=True)


if __name__ == "__main__":
    main()
