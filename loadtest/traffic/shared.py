"""What the users of one phase share, and how they stream an answer."""

import time
from collections.abc import Iterator
from contextlib import closing

import gevent  # type: ignore[import-untyped]

from loadtest.traffic.bodies import Bodies
from loadtest.traffic.outcomes import BROKEN, FINISHED, LEFT_BEFORE, LEFT_DURING, Answer, Outcome
from loadtest.traffic.plan import Phase
from loadtest.traffic.work import Turn, Visit, visits
from lookaway.client.api import Client, streamed
from lookaway.client.errors import BrokenStream, ErrorEvent, Unreachable
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.address import Address
from lookaway.protocol.chat import CHAT


class Shared:
    def __init__(self, address: Address, phase: Phase):
        self.phase, self.plan = phase, phase.plan
        self.visits = visits(phase.plan)
        self.bodies = Bodies(phase)
        self.outcomes: list[Outcome] = []
        self.failure: Exception | None = None
        # Each request has a connection of its own, as it would from a person of its own.
        self.client = Client(address, keep_alive=False)
        self.start_clock()

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._started

    def has_time(self) -> bool:
        return self.now() < self.plan.seconds

    def ask(self, visit: Visit, place: int = 0) -> Outcome:
        # Encoding a photo here would hold up the clocks of the other streams.
        body = gevent.get_hub().threadpool.apply(self.bodies.of, (visit, place))
        turn, outcome = visit.turns[place], Outcome(visit.image, sent=self.now())
        self.outcomes.append(outcome)
        try:
            with (
                gevent.Timeout(turn.leave_after_seconds),
                closing(self.client.events(CHAT, streamed(body))) as chunks,
            ):
                outcome.status = self._read(chunks, turn, outcome)
        except gevent.Timeout:
            outcome.status = LEFT_BEFORE
        except (Unreachable, BrokenStream, ErrorEvent) as error:
            outcome.status, outcome.error = BROKEN, str(error)
        except LookawayError as error:
            outcome.status, outcome.error = str(error.status), str(error)
        finally:
            outcome.ended = self.now()
        return outcome

    def _read(self, chunks: Iterator[Json], turn: Turn, outcome: Outcome) -> str:
        """Returns the status."""
        for count, chunk in enumerate(chunks):
            if count == turn.leave_after_chunks:
                return LEFT_DURING if count else LEFT_BEFORE
            outcome.first_token = outcome.first_token or self.now()
            if chunk.get("usage"):
                outcome.answer = Answer.of(chunk)
        return FINISHED if outcome.answer else BROKEN
