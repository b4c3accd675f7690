"""OpenAI's Files API."""

from contextlib import AsyncExitStack
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from pydantic import Field
from python_multipart.exceptions import FormParserError
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.responses import Response, StreamingResponse

from lookaway.batches.system import Batches
from lookaway.core.errors import LookawayError, StoreError
from lookaway.core.json_type import Json
from lookaway.core.settings import Settings
from lookaway.gateway.exchange import Exchange, Upload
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


def file_routes(batches: Batches, settings: Settings) -> APIRouter:
    router, files = APIRouter(prefix="/v1/files", tags=["files"]), batches.files
    form_body = {"requestBody": {"content": {"multipart/form-data": {"schema": _UPLOAD_SCHEMA}}}}

    @router.post("", openapi_extra=form_body)
    async def create_file(request: Request) -> Response:
        """A JSONL file of chat requests or of tutoring items."""

        async def store(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            await batches.require_room(int(request.headers.get("content-length", 0)))
            try:
                parser = MultiPartParser(request.headers, upload, max_files=1, max_fields=8)
                form = await parser.parse()
            except (MultiPartException, FormParserError, KeyError):
                raise LookawayError("send a multipart form with `file` and `purpose`") from None
            except OSError:
                raise StoreError("the disk for temporary files is full; free some space") from None
            held.push_async_callback(form.close)
            fields = dict(form)
            if not isinstance(file := fields.pop("file", None), UploadFile):
                raise LookawayError("file: attach a JSONL file", "file")
            wanted = parse(_Fields, fields).seconds or settings.retention_seconds
            await batches.require_room(file.size or 0)
            lifetime = min(wanted, settings.retention_seconds)
            return await files.create(tenant, f"{file.filename!s:.255}", file.read, lifetime)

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
        size = (await files.retrieve(request.state.tenant, file_id))["bytes"]
        # With its length stated, a download that breaks off cannot pass for the whole.
        headers = {"Content-Length": str(size), "X-Content-Type-Options": "nosniff"}
        content = files.content(request.state.tenant, file_id)
        return StreamingResponse(content, headers=headers, media_type="application/octet-stream")

    @router.delete("/{file_id}")
    async def delete_file(request: Request, file_id: str) -> Json:
        await files.delete(request.state.tenant, file_id)
        return {"id": file_id, "object": "file", "deleted": True}

    return router
