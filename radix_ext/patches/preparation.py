"""Keeps a burst of chat requests from holding up others on their way to the scheduler.

SGLang renders templates, tokenises and processes images in thread pools, in order of arrival. So
each tenant may have only a few requests there, and batch items together as many.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest
from sglang.srt.entrypoints.openai.serving_chat import OpenAIServingChat
from sglang.srt.runtime_context import get_schedule
from starlette.requests import Request

from radix_ext.settings import PRIVATE_VARIABLE

_lines = WeakValueDictionary[tuple[int | None, str | None], asyncio.Semaphore]()
_turn = ContextVar[AsyncExitStack | None]("turn", default=None)


async def wait_for_turn(
    handle: Callable[..., Awaitable[Any]],
    chat: OpenAIServingChat,
    request: ChatCompletionRequest,
    connection: Request,
) -> Any:
    # Any other engine may be sent addresses of images, and a download would hold a turn.
    if os.environ.get(PRIVATE_VARIABLE) != "1":
        return await handle(chat, request, connection)
    async with AsyncExitStack() as turn:
        await turn.enter_async_context(_line_of(request, chat))
        if await connection.is_disconnected():
            return chat.create_error_response("the client has left")
        _turn.set(turn)
        return await handle(chat, request, connection)


async def end_turn(send: Callable[..., Awaitable[None]], *args: Any) -> None:
    """The turn ends once the request has gone to the scheduler, or its first choice has."""
    await send(*args)
    if turn := _turn.get():
        await turn.aclose()


def _line_of(request: ChatCompletionRequest, chat: OpenAIServingChat) -> asyncio.Semaphore:
    is_batch_item = request.priority not in (None, get_schedule().default_priority_value)
    key = (request.priority, None) if is_batch_item else (None, request.cache_salt)
    # One more than the threads, so that the next image is decoded while they work.
    turns = chat.tokenizer_manager.mm_processor.mm_processor_worker_num + 1
    return _lines.setdefault(key, asyncio.Semaphore(turns))
