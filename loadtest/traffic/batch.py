"""One batch, from its upload to its results."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import gevent  # type: ignore[import-untyped]

from loadtest.traffic.caller import Caller
from loadtest.traffic.outcomes import CANCELLED, FINISHED, Answer, Outcome
from loadtest.traffic.shared import Shared
from loadtest.traffic.work import batch_items
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.chat import CHAT

_POLL_SECONDS = 0.25


def input_file(shared: Shared) -> bytes:
    return file_of({item.image: shared.bodies.of(item) for item in batch_items(shared.plan)})


def file_of(bodies: dict[int, Json]) -> bytes:
    request = {"method": "POST", "url": CHAT}
    lines = (request | {"custom_id": str(number), "body": body} for number, body in bodies.items())
    return "\n".join(map(json.dumps, lines)).encode()


def run_batch(caller: Caller, file: bytes) -> None:
    """Cancels what is left when the time is up, and leaves nothing on the service."""
    client, sent = caller.client, caller.now()
    with ExitStack() as stored:
        batch = client.create_chat_batch(file)
        stored.callback(client.delete_file, batch["input_file_id"])
        stored.callback(client.delete_batch, batch["id"])
        while batch["status"] in ("in_progress", "cancelling"):
            gevent.sleep(_POLL_SECONDS)
            batch = client.batch(batch["id"])
            if batch["status"] == "in_progress" and not caller.has_time():
                with suppress(LookawayError):  # A 409 if it has just ended.
                    client.cancel_batch(batch["id"])
        assert batch["status"] != "failed", batch["errors"]
        ended = caller.now()
        for results in filter(None, (batch["output_file_id"], batch["error_file_id"])):
            caller.outcomes += _outcomes(client.file_content(results).splitlines(), sent, ended)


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
