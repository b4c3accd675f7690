"""A burst waits in its own line on its way to the scheduler."""

import asyncio
from types import SimpleNamespace

import pytest
from sglang.srt.entrypoints.openai.protocol import ChatCompletionRequest

from radix_ext.patches import preparation
from radix_ext.patches.preparation import end_turn, wait_for_turn
from radix_ext.settings import PRIVATE_VARIABLE

pytestmark = pytest.mark.anyio
CHAT, BATCH = 20, 0


class Server:
    """Each request stays in preparation until the test ends that."""

    tokenizer_manager = SimpleNamespace(mm_processor=SimpleNamespace(mm_processor_worker_num=1))

    def __init__(self):
        self.preparing, self.gone, self.tasks = {}, set(), {}

    def create_error_response(self, message):
        return message

    async def handle(self, chat, request, connection):
        self.preparing[request.rid] = prepared = asyncio.Future()
        try:
            await prepared
        finally:
            del self.preparing[request.rid]
        await end_turn(asyncio.sleep, 0)
        await asyncio.Future()  # The answer is long.

    async def receive(self, priority, *names):
        """A name's first letter is its tenant."""
        for name in names:

            async def is_disconnected(name=name):
                return name in self.gone

            request = ChatCompletionRequest(
                messages=[], rid=name, cache_salt=name[0], priority=priority
            )
            connection = SimpleNamespace(is_disconnected=is_disconnected)
            handling = wait_for_turn(self.handle, self, request, connection)
            self.tasks[name] = asyncio.create_task(handling)
        return await self.settled()

    async def settled(self):
        for _ in range(20):
            await asyncio.sleep(0)
        return sorted(self.preparing)


@pytest.fixture
async def server(monkeypatch):
    monkeypatch.setenv(PRIVATE_VARIABLE, "1")
    schedule = SimpleNamespace(default_priority_value=CHAT)
    monkeypatch.setattr(preparation, "get_schedule", lambda: schedule)
    monkeypatch.setattr(preparation, "_lines", {})  # Each test has its own event loop.
    yield (server := Server())
    for task in server.tasks.values():
        task.cancel()
    await asyncio.gather(*server.tasks.values(), return_exceptions=True)


async def test_a_chat_waits_neither_for_batches_nor_for_another_tenants_burst(server):
    assert await server.receive(BATCH, "a1", "b1", "c1", "a2") == ["a1", "b1"]
    assert await server.receive(CHAT, "a7", "a8", "a9", "b7") == ["a1", "a7", "a8", "b1", "b7"]


@pytest.mark.parametrize("end", ["sent", "refused", "cancelled"])
async def test_a_turn_passes_on_once_however_it_ends(server, end):
    await server.receive(CHAT, "a1", "a2", "a3", "a4")
    if end == "sent":
        server.preparing["a1"].set_result(None)
    elif end == "refused":
        server.preparing["a1"].set_exception(ValueError())
    else:
        server.tasks["a1"].cancel()
    assert await server.settled() == ["a2", "a3"]
    server.tasks["a1"].cancel()
    assert await server.settled() == ["a2", "a3"]


async def test_nothing_is_prepared_for_a_client_that_left_while_it_waited(server):
    await server.receive(CHAT, "a1", "a2", "a3", "a4")
    server.gone.add("a3")
    server.preparing["a1"].set_result(None)
    assert await server.settled() == ["a2", "a4"]


async def test_an_engine_outside_the_service_has_no_lines(server, monkeypatch):
    monkeypatch.delenv(PRIVATE_VARIABLE)
    assert await server.receive(CHAT, "a1", "a2", "a3") == ["a1", "a2", "a3"]
