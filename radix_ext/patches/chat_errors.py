"""Faults in one chat request, which SGLang would report as its own, or take long to find."""

import logging
from collections.abc import Callable
from typing import Any, Literal

import msgspec
from jsonschema import SchemaError  # type: ignore[import-untyped]

logger = logging.getLogger(__name__)

type _Type = Literal["array", "boolean", "integer", "null", "number", "object", "string"]


class _Schema(msgspec.Struct, rename="camel"):
    """The keywords that templates and tool parsers read. A grammar's compiler checks the rest."""

    type: _Type | list[_Type] = "object"
    description: str = ""
    enum: list[Any] = []
    required: list[str] = []
    properties: "dict[str, _Schema | bool]" = {}
    additional_properties: "_Schema | bool" = True
    items: "_Schema | bool" = True
    prefix_items: "list[_Schema | bool]" = []
    all_of: "list[_Schema | bool]" = []
    any_of: "list[_Schema | bool]" = []
    one_of: "list[_Schema | bool]" = []
    definitions: "dict[str, _Schema | bool]" = msgspec.field(default={}, name="$defs")


class ToolSchemas:
    """`jsonschema` takes seconds over large tools, in the loop that serves every stream."""

    @staticmethod
    def check_schema(schema: object) -> None:
        try:
            msgspec.convert(schema, _Schema | bool)
        except msgspec.ValidationError as error:
            raise SchemaError(f"{error}; correct it") from None


def blame_the_request(convert: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Making a prompt reads nothing but the request. SGLang answers a ValueError with a 400."""
    try:
        return convert(*args, **kwargs)
    except (ValueError, MemoryError, OSError):
        raise
    except Exception as error:
        logger.warning("A request could not be made into a prompt.")
        raise ValueError(
            f"the model's chat template cannot read this request ({type(error).__name__}); "
            "check the roles, order and fields of its messages and tools"
        ) from error
