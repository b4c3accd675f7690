"""Tutoring for one item, and the grader."""

from contextlib import AsyncExitStack
from functools import partial
from typing import get_args

from fastapi import APIRouter
from starlette.responses import Response

from lookaway.completion.service import ChatService
from lookaway.core.json_type import Json
from lookaway.gateway.exchange import Exchange, Upload
from lookaway.gateway.openapi import operation
from lookaway.grading.grader import Grader
from lookaway.grading.schema import Grade, Rubric, load_units_for
from lookaway.tutor.schema import GradeRequest, Problem, Task, TutorResult
from lookaway.tutor.tutor import Tutor

_SUMMARIES = {
    "solve": "Numbered steps and a final answer",
    "hint": "Hints of rising strength that do not give the answer away",
    "check": "A verdict on a student's work, its first wrong step, and feedback",
}


def tutor_routes(service: ChatService) -> APIRouter:
    router, grader = APIRouter(prefix="/v1/tutor", tags=["tutor"]), Grader()
    tutor, max_mib = Tutor(service.model.profile, grader), service.settings.max_body_mib

    async def read[Asked: Rubric](schema: type[Asked], body: bytearray, tenant: str) -> Asked:
        await load_units_for(body)
        return await service.parse(schema, body, tenant)

    def add_task(task: Task) -> None:
        async def answer(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            service.require_ready()
            reservation = held.enter_context(service.limiter.admit(tenant))
            problem = await read(Problem, await reservation.read(upload), tenant)
            complete = partial(
                service.complete, tenant=tenant, lane=service.chat, reservation=reservation
            )
            return await tutor.for_tenant(tenant).answer(task, problem, complete)

        @router.post(
            f"/{task}", summary=_SUMMARIES[task], openapi_extra=operation(Problem, TutorResult)
        )
        async def tutor_one() -> Response:
            return Exchange(answer, max_mib)

    for task in get_args(Task):
        add_task(task)

    @router.post("/grade", openapi_extra=operation(GradeRequest, Grade))
    async def grade() -> Response:
        """Whether an answer equals a key. No model is involved."""

        async def answer(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            reservation = held.enter_context(service.limiter.admit(tenant))
            asked = await read(GradeRequest, await reservation.read(upload), tenant)
            graded = await grader.for_tenant(tenant).grade(asked, asked.answer)
            return graded.model_dump()

        return Exchange(answer, max_mib)

    return router
