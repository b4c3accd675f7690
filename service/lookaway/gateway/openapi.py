"""Describes the endpoints whose bodies FastAPI does not parse."""

from typing import Any

from openai.types.chat import ChatCompletion
from openai.types.shared import ErrorObject
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from radix_ext.policy.report import Report

_REFERENCE = "#/components/schemas/{model}"


class ChatReply(ChatCompletion):
    vision: Report


class ErrorReply(BaseModel):
    error: ErrorObject


_MODELS: dict[type[BaseModel], None] = {ErrorReply: None}


def _json(model: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(model=model.__name__)}}}


def operation(request: type[BaseModel], reply: type[BaseModel]) -> dict[str, Any]:
    _MODELS.update(dict.fromkeys([request, reply]))
    return {
        "requestBody": {"required": True, "content": _json(request)},
        "responses": {
            "200": {"content": _json(reply)},
            "default": {"description": "The cause and the fix.", "content": _json(ErrorReply)},
        },
    }


def add_schemas(document: dict[str, Any]) -> None:
    """Of every `operation` so far."""
    _, found = models_json_schema([(m, "validation") for m in _MODELS], ref_template=_REFERENCE)
    components = document.setdefault("components", {})
    components.setdefault("schemas", {}).update(found["$defs"])
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{}, {"key": []}]
