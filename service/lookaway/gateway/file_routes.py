"""OpenAI's Files API."""

from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import Field
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from lookaway.batches.contents import STEP_BYTES
from lookaway.batches.system import Batches
from lookaway.core.json_type import Json
from lookaway.core.settings import Settings
from lookaway.gateway.exchange import Exchange, Upload
from lookaway.gateway.upload_form import UploadForm
from lookaway.protocol.parsing import Closed, parse

_UPLOAD_SCHEMA = {
    "type": "object",
    "required": ["file", "purpose"],
    "properties": {"file": {"type": "string", "format": "binary"}, "purpose": {"const": "batch"}},
}


class _Fields(Closed):
    purpose: Literal["batch"]
    anchor: Literal["created_at"] = Field("created_at", alias="expires_after[anchor]")
    seconds: int | None = Field(None, ge=1, alias="expires_after[seconds]")


class _Download(StreamingResponse):
    def __init__(
        self, content: AsyncIterator[bytes], size: str, transfer: AbstractContextManager[None]
    ):
        # With its length stated, a download that breaks off cannot pass for the whole.
        headers = {"Content-Length": size, "X-Content-Type-Options": "nosniff"}
        super().__init__(content, headers=headers, media_type="application/octet-stream")
        self._transfer = transfer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._transfer:
            await super().__call__(scope, receive, send)


async def _in_steps(upload: Upload) -> AsyncIterator[bytes]:
    step = bytearray()
    async for piece in upload:
        step += piece
        if len(step) >= STEP_BYTES:
            yield bytes(step)
            step.clear()
    yield bytes(step)


def file_routes(batches: Batches, settings: Settings) -> APIRouter:
    router, files = APIRouter(prefix="/v1/files", tags=["files"]), batches.files
    contents, turns = batches.contents, batches.contents.turns
    form_body = {"requestBody": {"content": {"multipart/form-data": {"schema": _UPLOAD_SCHEMA}}}}

    @router.post("", openapi_extra=form_body)
    async def create_file(request: Request) -> Response:
        """A JSONL file of chat requests or of tutoring items."""

        async def store(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            held.enter_context(turns.transfer(tenant))
            # Room is taken as the bytes arrive, so an idle upload holds none.
            stated = int(request.headers.get("content-length", 0))
            if stated <= settings.max_file_mib << 20:  # Or else reading it gives a 413.
                await contents.room.require(tenant, content=stated)
            content = await held.enter_async_context(contents.writing(tenant))
            form = UploadForm(request.headers.get("content-type", ""), content.add)
            async for step in _in_steps(upload):
                await turns.in_thread(tenant, partial(form.feed, step))
                await content.flush()
            wanted = parse(_Fields, form.fields()).seconds or settings.retention_seconds
            lifetime = min(wanted, settings.retention_seconds)
            return await files.create(tenant, f"{form.filename!s:.255}", content, lifetime)

        return Exchange(store, settings.max_file_mib)

    @router.get("")
    async def list_files(
        request: Request,
        purpose: str | None = None,
        after: str | None = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 10_000,
        order: Literal["asc", "desc"] = "desc",
    ) -> Json:
        return await files.page(request.state.tenant, purpose, after, limit, order == "desc")

    @router.get("/{file_id}")
    async def retrieve_file(request: Request, file_id: str) -> Json:
        return await files.retrieve(request.state.tenant, file_id)

    @router.get("/{file_id}/content", response_class=Response)
    async def download_file(request: Request, file_id: str) -> Response:
        record = await files.record(tenant := request.state.tenant, file_id)
        return _Download(files.content(tenant, record), record["bytes"], turns.transfer(tenant))

    @router.delete("/{file_id}")
    async def delete_file(request: Request, file_id: str) -> Json:
        await files.delete(request.state.tenant, file_id)
        return {"id": file_id, "object": "file", "deleted": True}

    return router
