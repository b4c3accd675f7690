"""Errors in OpenAI's shape."""

from typing import Any

from starlette.responses import JSONResponse

from lookaway.core.errors import LookawayError

RETRY_AFTER_SECONDS = 5
_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def error_body(status: int, code: str, message: str, param: str | None = None) -> dict[str, Any]:
    kind = "server_error" if status >= 500 else _TYPES.get(status, "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def body_of(error: LookawayError) -> dict[str, Any]:
    return error_body(error.status, error.code, str(error), error.param)


def error_reply(error: LookawayError) -> JSONResponse:
    passing = error.status in (429, 503)
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if passing else None
    return JSONResponse(body_of(error), error.status, headers)
