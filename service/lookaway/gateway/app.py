"""The gateway's routes."""

import time
from collections.abc import Awaitable, Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse, RedirectResponse, Response

from lookaway.batches.system import Batches
from lookaway.completion.service import ChatService
from lookaway.core.errors import LookawayError
from lookaway.gateway.batch_routes import batch_routes
from lookaway.gateway.exchange import Exchange
from lookaway.gateway.file_routes import file_routes
from lookaway.gateway.openapi import ChatReply, add_schemas, operation
from lookaway.gateway.tutor_routes import tutor_routes
from lookaway.protocol.access import Guard
from lookaway.protocol.chat import ChatRequest
from lookaway.protocol.error_replies import error_body, error_reply
from lookaway.protocol.prometheus import Exposition, as_text
from radix_ext.validation import explain

_OPEN_PATHS = ("/", "/health", "/ready", "/docs", "/openapi.json")


def create_app(
    service: ChatService,
    batches: Batches,
    metrics: Callable[[], Awaitable[Exposition]],
    page_port: int | None,
) -> FastAPI:
    settings = service.settings
    app = FastAPI(
        title="Lookaway",
        version=version("lookaway"),
        summary="Chat, batches and math tutoring, on models that let go of the image.",
        redoc_url=None,
        exception_handlers={
            LookawayError: _refused,
            RequestValidationError: _bad_parameter,
            HTTPException: _no_route,
            Exception: _failed,
        },
    )
    app.add_middleware(Guard, keys=settings.api_keys, open_paths=_OPEN_PATHS)
    created = int(time.time())

    def model_card() -> dict[str, Any]:
        profile, capacity = service.model.profile, service.engines.capacity
        return {
            "id": service.model.name,
            "object": "model",
            "created": created,
            "owned_by": "lookaway",
            "reasons": profile.markers is not None,
            "default_after": profile.default_after,
            "max_body_bytes": settings.max_body_bytes,
            "profile": profile.model_dump(mode="json", exclude_defaults=True),
            "max_pixels": profile.max_pixels,
            "max_model_len": capacity and capacity.context_tokens,
            "kv_token_bytes": capacity and capacity.kv_token_bytes,
        }

    @app.post("/v1/chat/completions", openapi_extra=operation(ChatRequest, ChatReply))
    async def create_chat_completion() -> Response:
        """OpenAI's endpoint. The reply, or a stream's last chunk, has a report under `vision`."""
        return Exchange(service.answer, settings.max_body_mib)

    app.include_router(tutor_routes(service))
    app.include_router(file_routes(batches, settings))
    app.include_router(batch_routes(service, batches))

    @app.get("/v1/models")
    async def list_models() -> dict[str, Any]:
        return {"object": "list", "data": [model_card()]}

    @app.get("/v1/models/{name:path}")
    async def retrieve_model(name: str) -> dict[str, Any]:
        service.chat.translator.require_model(name)
        return model_card()

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process lives."""
        return {"status": "alive"}

    @app.get("/ready")
    async def ready() -> dict[str, str]:
        """It can answer. 503 while the engine starts, and while the service drains."""
        service.require_ready()
        return {"status": "ready"}

    @app.get("/metrics", response_class=Response)
    async def read_metrics() -> Response:
        """Savings and service metrics, and SGLang's own, for Prometheus."""
        return Response(as_text(await metrics()), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/", include_in_schema=False)
    async def home(request: Request) -> Response:
        return RedirectResponse(request.url.replace(port=page_port) if page_port else "/docs")

    add_schemas(app.openapi())
    return app


async def _refused(request: Request, error: LookawayError) -> Response:
    return error_reply(error)


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    path, cause = explain(error.errors())[0]
    return error_reply(LookawayError(f"{path[-1]}: {cause}", str(path[-1])))


async def _no_route(request: Request, error: HTTPException) -> Response:
    body = error_body(
        error.status_code, "unknown_url", f"{error.detail}; /docs lists the endpoints"
    )
    return JSONResponse(body, error.status_code, error.headers)


async def _failed(request: Request, error: Exception) -> Response:
    message = "the gateway failed on this request; its log has the cause"
    return JSONResponse(error_body(500, "internal_error", message), 500)
