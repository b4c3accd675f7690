"""What the users of one phase share, and how they stream an answer."""

import json
import time
from contextlib import closing
from typing import Any

import gevent  # type: ignore[import-untyped]
from locust import User
from locust.clients import HttpSession
from requests import RequestException, Response

from loadtest.traffic.bodies import Bodies
from loadtest.traffic.outcomes import BROKEN, FINISHED, LEFT_BEFORE, LEFT_DURING, Answer, Outcome
from loadtest.traffic.plan import Phase
from loadtest.traffic.work import Turn, Visit, visits
from lookaway.address import Address
from lookaway.batches.items import CHAT

_STREAMED = {"stream": True, "stream_options": {"include_usage": True}}


class Client:
    def __init__(self, address: Address, phase: Phase):
        self.phase, self.plan = phase, phase.plan
        self.visits = visits(phase.plan)
        self.bodies = Bodies(phase)
        self.outcomes: list[Outcome] = []
        self.failure: Exception | None = None
        self._address = address
        self.start_clock()

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._started

    def has_time(self) -> bool:
        return self.now() < self.plan.seconds

    def connect(self, user: User) -> HttpSession:
        """Each request has a connection of its own, as it would from a person of its own."""
        session = HttpSession(self._address.url, user.environment.events.request, user)
        session.trust_env = False
        session.headers.update(self._address.headers)
        return session

    def ask(self, user: User, visit: Visit, place: int = 0) -> Outcome:
        # Encoding a photo here would hold up the clocks of the other streams.
        body = gevent.get_hub().threadpool.apply(self.bodies.of, (visit, place))
        turn, outcome = visit.turns[place], Outcome(visit.image, sent=self.now())
        self.outcomes.append(outcome)
        patience = gevent.Timeout(turn.leave_after_seconds)
        try:
            with self.connect(user) as session, patience:
                response = session.post(CHAT, json=body | _STREAMED, stream=True)
                if not response.status_code:  # Locust keeps a connection's error for this call.
                    response.raise_for_status()
                with closing(response):
                    outcome.status = self._read(response, turn, outcome)
        except gevent.Timeout:
            outcome.status = LEFT_BEFORE
        except RequestException as error:
            outcome.status, outcome.error = BROKEN, str(error)
        finally:
            outcome.ended = self.now()
        return outcome

    def _read(self, response: Response, turn: Turn, outcome: Outcome) -> str:
        """The status. Closing a response that is left unread closes its connection."""
        if not response.ok:
            outcome.error = response.text
            return str(response.status_code)
        chunks = 0
        for line in response.iter_lines():
            if not line.startswith(b"data: {"):
                continue
            if chunks == turn.leave_after_chunks:
                return LEFT_DURING if chunks else LEFT_BEFORE
            chunks += 1
            chunk: dict[str, Any] = json.loads(line.removeprefix(b"data: "))
            if "error" in chunk:
                outcome.error = chunk["error"]["message"]
                return BROKEN
            outcome.first_token = outcome.first_token or self.now()
            if chunk.get("usage"):
                outcome.answer = Answer.of(chunk)
        return FINISHED if outcome.answer else BROKEN
