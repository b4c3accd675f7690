"""One batch, from its upload to its results."""

import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import gevent  # type: ignore[import-untyped]
from locust.clients import HttpSession

from loadtest.traffic.client import Client
from loadtest.traffic.outcomes import CANCELLED, FINISHED, Answer, Outcome
from loadtest.traffic.work import batch_items
from lookaway.batches.items import CHAT

_POLL_SECONDS = 0.25


def input_file(client: Client) -> bytes:
    request = {"method": "POST", "url": CHAT}
    lines = (
        request | {"custom_id": str(item.image), "body": client.bodies.of(item)}
        for item in batch_items(client.plan)
    )
    return "\n".join(map(json.dumps, lines)).encode()


def run_batch(client: Client, session: HttpSession, file: bytes) -> None:
    """Cancels what is left when the time is up, and leaves nothing on the service."""

    def call(method: str, path: str, **options: Any) -> Any:
        response = session.request(method, path, **options)
        response.raise_for_status()
        return response

    sent = client.now()
    with ExitStack() as stored:
        upload = call("POST", "/v1/files", data={"purpose": "batch"}, files={"file": ("in", file)})
        file_id = upload.json()["id"]
        stored.callback(call, "DELETE", f"/v1/files/{file_id}")
        order = {"input_file_id": file_id, "endpoint": CHAT}
        batch = call("POST", "/v1/batches", json=order).json()
        path = f"/v1/batches/{batch['id']}"
        stored.callback(call, "DELETE", path)
        while batch["status"] in ("in_progress", "cancelling"):
            gevent.sleep(_POLL_SECONDS)
            batch = call("GET", path).json()
            if batch["status"] == "in_progress" and not client.has_time():
                session.post(f"{path}/cancel")  # A 409 if it has just ended.
        assert batch["status"] != "failed", batch["errors"]
        ended = client.now()
        for results in filter(None, (batch["output_file_id"], batch["error_file_id"])):
            lines = call("GET", f"/v1/files/{results}/content").content.splitlines()
            client.outcomes += _outcomes(lines, sent, ended)


def _outcomes(lines: list[bytes], sent: float, ended: float) -> Iterator[Outcome]:
    for result in map(json.loads, lines):
        outcome = Outcome(int(result["custom_id"]), sent, ended, in_batch=True)
        if response := result["response"]:
            outcome.status = str(response["status_code"])
        else:
            outcome.status = result["error"]["code"].replace("batch_cancelled", CANCELLED)
        if outcome.status == FINISHED:
            outcome.answer = Answer.of(response["body"])
        else:
            outcome.error = json.dumps(result["error"] or response["body"])
        yield outcome
