"""`python -m lookaway.grading.process` forks a child for each socket that its input brings.

A child answers a line of JSON for each that it reads, and the kernel kills it at its limit of time,
even inside a long multiplication. The parent has the imports done, so a child is ready at once.
"""

import json
import os
import resource
import signal
import socket
import sys
from typing import Any

import psutil

from lookaway.grading.judge import grade
from lookaway.grading.leaks import gives_away
from lookaway.grading.process_pool import MEMORY_BYTES, RECEIVED, SECONDS
from lookaway.grading.schema import Grade, Rubric
from lookaway.system.processes import die_with_parent
from radix_ext.fork_server import fork_for_each_order


def main() -> None:
    os.nice(5)
    # Loads the dictionaries and fills the caches, once for all children.
    grade(Rubric(key=r"\frac{x}{2} + 1"), "It is x/2 + sqrt(1)")
    grade(Rubric(key="2 m"), "So she has two hundred centimetres of ribbon")
    grade(Rubric(key="2 m"), "2 ribbons")
    fork_for_each_order(socket.socket(fileno=sys.stdin.fileno()), _serve)


def _serve(descriptor: int) -> None:
    connection = socket.socket(fileno=descriptor)
    die_with_parent()
    limit = psutil.Process().memory_info().vms + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in connection.makefile("rb"):
        connection.sendall(RECEIVED)
        # Processor time, so that a verdict does not depend on the machine's load.
        signal.setitimer(signal.ITIMER_PROF, SECONDS)
        result = _decide(json.loads(line))
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.sendall(result.model_dump_json(ensure_ascii=True).encode() + b"\n")


def _decide(asked: dict[str, Any]) -> Grade:
    rubric = Rubric.model_construct(**asked.pop("rubric"))
    try:
        if "hint" not in asked:
            return grade(rubric, **asked)
        return Grade(verdict="correct" if gives_away(rubric, **asked) else "incorrect", reason="")
    except Exception:  # SymPy fails in many ways, and running out of memory is one.
        return Grade(verdict="undecided", reason="I could not compare the answer with the key.")


if __name__ == "__main__":
    main()
