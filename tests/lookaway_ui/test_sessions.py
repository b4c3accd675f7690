"""One key's share of Gradio's queue and memory, with events that never end by themselves."""

import asyncio
import json

import gradio as gr
import pytest
from fastapi import FastAPI
from starlette.testclient import TestClient

from lookaway.protocol.access import Guard
from lookaway_ui import sessions
from lookaway_ui.gate import Gate

WAIT, COUNT = range(2)


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    monkeypatch.setenv("UPLOADS_SALT", "salt")

    async def wait():
        await asyncio.Event().wait()

    with gr.Blocks(analytics_enabled=False) as blocks:
        state, number = gr.State(0), gr.Number()
        gr.Button().click(wait)
        gr.Button().click(lambda count: (count + 1, count + 1), state, [state, number])
    sessions.set_up_queue(blocks)
    app = gr.mount_gradio_app(FastAPI(), blocks, "", ssr_mode=False)
    with TestClient(Guard(Gate(app, blocks), ["greedy", "modest"])) as client:
        yield client


def post(page, key, route, session, **fields):
    body = {"session_hash": session, **fields}
    return page.post(f"/gradio_api/{route}", json=body, auth=("", key))


def count(page, key, session):
    """How often the session has been asked, as far as the page remembers."""
    post(page, key, "queue/join", session, fn_index=COUNT, data=[None]).raise_for_status()
    stream = page.get("/gradio_api/queue/data", params={"session_hash": session}, auth=("", key))
    return json.loads(stream.text.split("data: ")[-2])["output"]["data"][1]


def test_a_key_with_all_its_events_running_holds_up_only_itself(page):
    def start():
        return post(page, "greedy", "queue/join", "a<gradio-sep>b", fn_index=WAIT, data=[])

    events = [start().json()["event_id"] for _ in range(sessions.EVENTS_AT_ONCE)]
    assert start().status_code == 429
    assert count(page, "modest", "tab") == 1
    for key, session in (("modest", "tab"), ("greedy", "a<gradio-sep>b")):
        assert post(page, key, "cancel", session, fn_index=WAIT, event_id=events[0]).is_success
    assert start().is_success


def test_a_key_with_too_many_tabs_loses_its_own_oldest(page, monkeypatch):
    monkeypatch.setattr(sessions, "_MOST_BYTES", 4 * sessions._SESSION_BYTES)
    assert (count(page, "modest", "old"), count(page, "greedy", "old")) == (1, 1)
    post(page, "greedy", "queue/join", "running", fn_index=WAIT, data=[])
    for number in range(4):
        assert count(page, "greedy", "in use") == number + 1
        assert count(page, "greedy", f"tab {number}") == 1
    assert (count(page, "modest", "old"), count(page, "greedy", "old")) == (2, 1)
