"""The page's calls to the API, each with the key of the user who is looking."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

import gradio as gr

from lookaway.client.answer import Answer
from lookaway.client.api import COUNT_EACH_CHUNK, Client, ModelCard
from lookaway.core.json_type import Json
from lookaway.protocol.access import presented_key
from lookaway.protocol.address import Address
from lookaway_ui.owner import Owner

_REFRESH_SECONDS = 0.1


def address_for(api_url: str, request: gr.Request) -> Address:
    return Address(api_url, presented_key(request.headers.get("authorization", "")) or "none")


def model_card(address: Address) -> ModelCard:
    with Client(address) as client:
        return client.model_card()


async def token_bytes(owner: Owner, address: Address) -> int:
    """Not known when the page starts, since the engine may not be ready by then."""
    return (await owner.in_thread(model_card, address)).kv_token_bytes or 0


async def stream(address: Address, request: Json, answer: Answer) -> AsyncGenerator[None, None]:
    """Fills `answer`, and yields when it is worth showing again."""
    shown, clock = 0.0, asyncio.get_running_loop().time
    async with (
        Client(address) as client,
        aclosing(client.chat_async(request | COUNT_EACH_CHUNK, answer)) as chunks,
    ):
        async for _ in chunks:
            if clock() - shown >= _REFRESH_SECONDS:
                yield
                shown = clock()
