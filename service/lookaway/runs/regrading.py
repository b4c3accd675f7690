"""Grades again the stored results that an earlier grader marked. No model is asked."""

import asyncio

from lookaway.core.json_type import Json
from lookaway.grading.grader import Grader
from lookaway.tutor.schema import Problem
from lookaway.tutor.tutor import grade_answer, verdict_fields


def is_outdated(result: Json) -> bool:
    return result.get("verdict_by") == "grader" and "answer_read" not in result


def regraded(result: Json, fields: Json, grader: Grader) -> Json:
    """`fields` are the problem's."""
    problem = Problem.model_validate({k: v for k, v in fields.items() if k != "task"})
    answer = result.get("answer") or result.get("student_answer") or problem.work or ""
    grading = grade_answer(grader, problem, answer, is_copy=bool(result.get("student_answer")))
    return result | verdict_fields(asyncio.run(grading))
