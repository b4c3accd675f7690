"""Keeps a streamed tool call whole when many of its tokens come at once, as after a check."""

import re
from collections.abc import AsyncIterator, Callable
from typing import Any

_TOKEN_LIKE = re.compile(r"<[^<>\s]*>|\s*\w+|\s*[^<]|<")


async def parse_in_pieces(
    parse: Callable[..., AsyncIterator[str]],
    serving: object,
    index: int,
    delta: str,
    *args: Any,
    flush: bool = False,
    **kwargs: Any,
) -> AsyncIterator[str]:
    """SGLang's parsers take one step for each chunk, so they would send a name and no arguments."""
    pieces = _TOKEN_LIKE.findall(delta) or [""]
    for count, piece in enumerate(pieces, 1):
        is_last = count == len(pieces)
        async for chunk in parse(serving, index, piece, *args, flush=flush and is_last, **kwargs):
            yield chunk
