"""OpenAI's Batches API, and the same for tutoring under /v1/tutor/batches."""

import hashlib
from contextlib import AsyncExitStack
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Request
from openai.types import Batch
from pydantic import Field, StringConstraints
from starlette.responses import Response

from lookaway.batches.ingest import LINES_A_STEP, Lines
from lookaway.batches.items import TUTOR
from lookaway.batches.records import WINDOW_PATTERN, Order
from lookaway.batches.system import Batches
from lookaway.completion.service import ChatService
from lookaway.core.errors import LookawayError, NotFound
from lookaway.core.json_type import Json
from lookaway.gateway.exchange import Exchange, Upload
from lookaway.gateway.openapi import operation
from lookaway.protocol.parsing import Closed, parse
from lookaway.tutor.schema import BatchItem

_Metadata = Annotated[
    dict[
        Annotated[str, StringConstraints(max_length=64)],
        Annotated[str, StringConstraints(max_length=512)],
    ],
    Field(max_length=16),
]
_Window = Annotated[str, StringConstraints(pattern=WINDOW_PATTERN)]
_LINES_BYTES = 1 << 20
_MOST_COMMAS = 4_000_000
"""Each may begin an item, and millions more would pause the gateway for seconds."""


class Expiry(Closed):
    anchor: Literal["created_at"]
    seconds: int = Field(ge=1, le=1 << 31)


class ChatBatchRequest(Closed):
    input_file_id: str
    endpoint: Literal["/v1/chat/completions"]
    completion_window: _Window = "24h"
    metadata: _Metadata | None = None
    output_expires_after: Expiry | None = None


class TutorBatchRequest(Closed):
    items: list[BatchItem] | None = None
    input_file_id: str | None = None
    """In place of `items`: a file with one on each line."""
    completion_window: _Window | None = None
    """Such as 24h. By default, half the time for which batches are kept."""
    metadata: _Metadata | None = None


class _Items(msgspec.Struct):
    items: msgspec.Raw = msgspec.Raw(b"null")


def batch_routes(service: ChatService, batches: Batches) -> APIRouter:
    router, records, turns = APIRouter(), batches.records, batches.contents.turns

    @router.post("/v1/batches", tags=["batches"], openapi_extra=operation(ChatBatchRequest, Batch))
    async def create_batch(request: Request) -> Response:
        async def create(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            held.enter_context(turns.transfer(tenant))
            body = b"".join([piece async for piece in upload])
            asked = parse(ChatBatchRequest, body)
            expiry = asked.output_expires_after
            order = _order(request, body, asked.endpoint, asked, expiry.seconds if expiry else None)
            return await batches.create(tenant, order)

        return Exchange(create, max_mib=1)

    @router.post(
        "/v1/tutor/batches", tags=["tutor"], openapi_extra=operation(TutorBatchRequest, Batch)
    )
    async def create_tutoring_batch(request: Request) -> Response:
        """The same `Idempotency-Key` header and body give the same batch again."""

        async def create(upload: Upload, tenant: str, held: AsyncExitStack) -> Json:
            held.enter_context(turns.transfer(tenant))
            body = await held.enter_context(service.limiter.admit(tenant)).read(upload)
            asked, items = await turns.in_thread(tenant, partial(_split_items, body))
            order = await turns.in_thread(tenant, partial(_order, request, body, TUTOR, asked))
            return await batches.create(tenant, order, None if items is None else _lines(items))

        return Exchange(create, service.settings.max_body_mib)

    @router.get("/v1/tutor/batches/{batch_id}/results", tags=["tutor"])
    async def list_results(
        request: Request,
        batch_id: str,
        offset: Annotated[int, Query(ge=0, le=1 << 31)] = 0,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    ) -> Response:
        """The results so far, in the order that they ended. Ask again from `next_offset`."""
        record = await records.record(request.state.tenant, batch_id)
        if record["endpoint"] != TUTOR:
            raise NotFound("that is a chat batch; read its output file")
        batch = records.shown(request.state.tenant, record)
        ended = batch["request_counts"]["completed"] + batch["request_counts"]["failed"]
        lines = await batches.files.pieces(request.state.tenant, record["output_id"], offset, limit)
        if offset < ended and not lines:
            raise NotFound("the batch's output file was deleted, and its results with it")
        following = offset + len(lines)
        page = {
            "object": "list",
            "data": [msgspec.Raw(line) for line in lines],
            "next_offset": following,
            "has_more": following < batch["request_counts"]["total"],
            "batch": batch,
        }
        return Response(msgspec.json.encode(page), media_type="application/json")

    router.include_router(_common_routes(batches, None), prefix="/v1/batches", tags=["batches"])
    router.include_router(
        _common_routes(batches, TUTOR), prefix="/v1/tutor/batches", tags=["tutor"]
    )
    return router


def _common_routes(batches: Batches, listed_endpoint: str | None) -> APIRouter:
    router, records = APIRouter(), batches.records

    @router.get("")
    async def list_batches(
        request: Request, after: str | None = None, limit: Annotated[int, Query(ge=1, le=100)] = 20
    ) -> Json:
        return await records.page(request.state.tenant, listed_endpoint, after, limit)

    @router.get("/{batch_id}")
    async def retrieve_batch(request: Request, batch_id: str) -> Json:
        return await records.retrieve(request.state.tenant, batch_id)

    @router.post("/{batch_id}/cancel")
    async def cancel_batch(request: Request, batch_id: str) -> Json:
        """Finished items keep their results, and each of the others gets an error."""
        return await records.cancel(request.state.tenant, batch_id)

    @router.delete("/{batch_id}")
    async def delete_batch(request: Request, batch_id: str) -> Json:
        """Stops it, and deletes its items and results."""
        await records.delete(request.state.tenant, batch_id)
        return {"id": batch_id, "object": "batch", "deleted": True}

    return router


def _order(
    request: Request,
    body: bytes | bytearray,
    endpoint: str,
    asked: ChatBatchRequest | TutorBatchRequest,
    output_seconds: int | None = None,
) -> Order:
    return Order(
        endpoint,
        asked.input_file_id,
        asked.completion_window,
        asked.metadata,
        request.headers.get("idempotency-key"),
        hashlib.sha256(body).hexdigest(),
        output_seconds,
    )


def _split_items(body: bytearray) -> tuple[TutorBatchRequest, list[msgspec.Raw] | None]:
    """The items stay unparsed: a bad one is to fail alone, when its turn comes."""
    if body.count(b",") > _MOST_COMMAS:
        raise LookawayError("items: there are too many for one request; upload a file", "items")
    try:
        if len(body) - len(msgspec.json.decode(body, type=_Items).items) > _LINES_BYTES:
            raise LookawayError("the body has over 1 MiB beside its `items`; shorten the rest")
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        items = msgspec.json.decode(fields.pop("items", b"null"), type=list[msgspec.Raw] | None)
    except (ValueError, RecursionError) as error:
        raise LookawayError(
            f"the body: {error!s:.200}; give an object with a list of `items`"
        ) from None
    asked = parse(TutorBatchRequest, msgspec.json.encode(fields))
    if (items is None) == (asked.input_file_id is None):
        raise LookawayError("give either `items` or `input_file_id`", "items")
    return asked, items


async def _lines(items: list[Any]) -> Lines:
    group, size = [], 0
    for item in items:
        group.append(bytes(item))
        if (size := size + len(item)) >= _LINES_BYTES or len(group) == LINES_A_STEP:
            yield group
            group, size = [], 0
    yield group
