"""One key's calls, and what became of them."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

import gevent  # type: ignore[import-untyped]

from loadtest.traffic.outcomes import BROKEN, FINISHED, LEFT_BEFORE, LEFT_DURING, Answer, Outcome
from lookaway.client.api import Client, streamed
from lookaway.client.errors import BrokenStream, ErrorEvent, Unreachable
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.address import Address
from lookaway.protocol.chat import CHAT


class Caller:
    def __init__(self, address: Address, seconds: float):
        self.address, self.seconds = address, seconds
        self.outcomes: list[Outcome] = []
        # Each request has a connection of its own, as it would from a person of its own.
        self.client = Client(address, keep_alive=False)
        self.start_clock()

    def start_clock(self) -> None:
        self._started = time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._started

    def has_time(self) -> bool:
        return self.now() < self.seconds

    @contextmanager
    def recording(self, image: int = 0) -> Iterator[Outcome]:
        """An error of the call inside becomes the outcome's status."""
        outcome = Outcome(image, sent=self.now())
        self.outcomes.append(outcome)
        try:
            yield outcome
        except gevent.Timeout:
            outcome.status = LEFT_BEFORE
        except (Unreachable, BrokenStream, ErrorEvent, OSError) as error:
            outcome.status, outcome.error = BROKEN, str(error)
        except LookawayError as error:
            outcome.status, outcome.error = str(error.status), str(error)
        finally:
            outcome.ended = self.now()

    def stream(
        self,
        body: Json,
        image: int = 0,
        leave_after_seconds: float | None = None,
        leave_after_chunks: int | None = None,
    ) -> Outcome:
        with (
            self.recording(image) as outcome,
            gevent.Timeout(leave_after_seconds),
            closing(self.client.events(CHAT, streamed(body))) as chunks,
        ):
            outcome.status = self._read(chunks, leave_after_chunks, outcome)
        return outcome

    def _read(self, chunks: Iterator[Json], leave_after: int | None, outcome: Outcome) -> str:
        """Returns the status."""
        for count, chunk in enumerate(chunks):
            if count == leave_after:
                return LEFT_DURING if count else LEFT_BEFORE
            outcome.first_token = outcome.first_token or self.now()
            if chunk.get("usage"):
                outcome.answer = Answer.of(chunk)
        return FINISHED if outcome.answer else BROKEN
