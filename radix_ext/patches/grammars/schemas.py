"""Has llguidance read a JSON Schema as xgrammar does, which is what SGLang's clients expect."""

import copy
import json
from collections.abc import Iterator
from typing import Any

from referencing.jsonschema import DRAFT202012

_COMBINING = {"allOf", "anyOf", "oneOf", "$ref"}


def json_rule(schema: Any) -> str:
    """The body of a Lark rule for the values of `schema`."""
    schema = {} if schema in (True, None) else copy.deepcopy(schema)
    parts = list(_subschemas(schema))
    can_close = not any(map(_adds_to_another, parts))
    for part in parts:
        if can_close:
            _close(part)
        if (pattern := part.get("pattern")) and pattern[0] != "^" and pattern[-1] != "$":
            part["pattern"] = f"^(?:{pattern})$"
    return f"%json {json.dumps(schema | {'x-guidance': {'coerce_one_of': True}})}"


def refuse_unenforced(schema: Any) -> None:
    """What xgrammar would take as any value at all, beyond what SGLang's own check knows."""
    for part in _subschemas(schema):
        if len(part.get("allOf", ())) > 1:
            raise ValueError("its allOf is too involved to merge")
        if not part.get("$ref", "#").startswith("#"):
            raise ValueError("a $ref points outside the schema")


def _subschemas(schema: Any) -> Iterator[dict[str, Any]]:
    if isinstance(schema, dict):
        yield schema
        for child in DRAFT202012.subresources_of(schema):
            yield from _subschemas(child)


def _adds_to_another(schema: dict[str, Any]) -> bool:
    """Then each would shut out the other's properties, if both were closed."""
    is_mixed = "properties" in schema and not _COMBINING.isdisjoint(schema)
    return is_mixed or len(schema.get("allOf", ())) > 1


def _close(schema: dict[str, Any]) -> None:
    """The model invents no properties or items, unless the schema asks for more."""
    if "properties" in schema and set(schema.get("required", ())) <= set(schema["properties"]):
        schema.setdefault("additionalProperties", False)
    if "prefixItems" in schema and schema.get("minItems", 0) <= len(schema["prefixItems"]):
        schema.setdefault("items", False)
