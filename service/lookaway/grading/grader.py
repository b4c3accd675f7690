"""Asks the grading processes, from an event loop."""

import asyncio
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from lookaway.grading.schema import Grade, Rubric
from lookaway.system.processes import kill_group, start_python

SECONDS = 3
MEMORY_BYTES = 512 << 20


class Grader:
    """Each thread has a process of its own, started on first use, which ends with the thread."""

    def __init__(self, processes: int = 2):
        self._threads = ThreadPoolExecutor(processes, "grader")
        self._local = threading.local()

    async def grade(self, rubric: Rubric, answer: str) -> Grade:
        return await self._ask(rubric, answer=answer)

    async def may_reveal(self, rubric: Rubric, own_answer: str, hint: str) -> bool:
        """Whether the hint states any part of a key, or of the answer that its writer found."""
        answers = [*rubric.keys, own_answer]
        return (await self._ask(rubric, answers=answers, hint=hint)).verdict != "incorrect"

    async def _ask(self, rubric: Rubric, **asked: Any) -> Grade:
        fields = rubric.model_dump(include=set(Rubric.model_fields))
        line = json.dumps({"rubric": fields, **asked}).encode() + b"\n"
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._exchange, line)

    def _exchange(self, line: bytes) -> Grade:
        for _ in range(2):  # The process may have been killed while it was idle.
            process = getattr(self._local, "process", None) or start_python(
                ["-m", "lookaway.grading.process"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            assert process.stdin
            assert process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(line)
                process.stdin.flush()
                if reply := process.stdout.readline():
                    self._local.process = process
                    return Grade.model_validate_json(reply)
            kill_group(process)
            self._local.process = None
        return Grade(verdict="undecided", reason="The grader's process stopped. Try again.")
