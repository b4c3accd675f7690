"""Describes the chat endpoint, whose body FastAPI does not parse."""

from typing import Any

from openai.types.chat import ChatCompletion
from openai.types.shared import ErrorObject
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from lookaway.gateway.schema import ChatRequest
from radix_ext.report import Report

_REFERENCE = "#/components/schemas/{model}"


class ChatReply(ChatCompletion):
    vision: Report


class ErrorReply(BaseModel):
    error: ErrorObject


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}


CHAT_OPERATION = {
    "requestBody": {"required": True, "content": _json(ChatRequest)},
    "responses": {
        "200": {"content": _json(ChatReply) | {"text/event-stream": {}}},
        "default": {"description": "The cause and the fix.", "content": _json(ErrorReply)},
    },
}


def add_schemas(document: dict[str, Any]) -> None:
    models = (ChatRequest, ChatReply, ErrorReply)
    _, found = models_json_schema([(m, "validation") for m in models], ref_template=_REFERENCE)
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(found["$defs"])
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
