"""Reads a request's body into its schema, or says which field is wrong and why."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from lookaway.core.errors import LookawayError
from lookaway.protocol.json_size import require_few_values
from radix_ext.validation import explain

_Path = tuple[int | str, ...]
_MOST_ERRORS = 5000
"""Listing more would hold up the event loop."""


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


def parse[Schema: BaseModel](
    schema: type[Schema], body: bytes | bytearray | dict[str, Any]
) -> Schema:
    try:
        if isinstance(body, dict):
            return schema.model_validate(body)
        require_few_values(body)
        return schema.model_validate_json(body)
    except ValidationError as error:
        if (count := error.error_count()) > _MOST_ERRORS:
            raise LookawayError(f"the body has {count:,} faults; /docs lists its fields") from None
        problems = explain(
            error.errors(include_input=False, include_url=False, include_context=False),
            extra_forbidden="this field is not supported; remove it (/docs lists the fields)",
            union_tag_invalid="this type is not supported; send `text` or `image_url`",
        )
    # Of a union's complaints, the deepest is about the form that the client meant.
    problem = max(problems, key=lambda problem: len(problem.path))
    param = problem._replace(path=_without_union_names(problem.path)).field
    raise LookawayError(f"{param or 'the body'}: {problem.cause}", param or None)


def _without_union_names(path: _Path) -> _Path:
    """Pydantic adds a step for each union that it enters, which the client's JSON does not have."""

    def is_in_json(before: object, step: int | str) -> bool:
        if isinstance(step, int):
            return True
        is_part_tag = "content" in path and type(before) is int and step in ("text", "image_url")
        return step.isidentifier() and step not in ("str", "Tool") and not is_part_tag

    pairs = zip((None, *path), path, strict=False)
    return tuple(step for before, step in pairs if is_in_json(before, step))
