"""Locust's users. Each stops when the phase's work or time is used up."""

import gevent  # type: ignore[import-untyped]
from gevent.pool import Group  # type: ignore[import-untyped]
from locust import User, task
from locust.exception import StopUser

from loadtest.traffic.batch import run_batch
from loadtest.traffic.outcomes import FINISHED
from loadtest.traffic.shared import Shared
from loadtest.traffic.work import arrival_times

_PAUSE_AFTER_ERROR_SECONDS = 1


class PhaseUser(User):
    abstract = True
    shared: Shared

    @task
    def work_once(self) -> None:
        try:
            self.work()
        except Exception as error:  # Locust would log it, and run the task again.
            self.shared.failure = error
        raise StopUser

    def work(self) -> None:
        raise NotImplementedError


class Person(PhaseUser):
    """Waits for each answer, and then takes the next turn or the next visit."""

    def work(self) -> None:
        shared = self.shared
        for visit in shared.visits:
            for place, turn in enumerate(visit.turns):
                gevent.sleep(turn.think_seconds)
                if not shared.has_time():
                    return
                outcome = shared.ask(visit, place)
                if outcome.error:
                    gevent.sleep(_PAUSE_AFTER_ERROR_SECONDS)
                if outcome.status != FINISHED:
                    break


class Crowd(PhaseUser):
    """Arrivals that wait for nobody, so that a slow service gets no less load."""

    def work(self) -> None:
        shared, asking = self.shared, Group()
        assert shared.phase.arrivals_per_second
        times = arrival_times(shared.plan.seed, shared.phase.arrivals_per_second)
        try:
            for visit, due in zip(shared.visits, times, strict=False):
                if due >= shared.plan.seconds:
                    break
                gevent.sleep(due - shared.now())
                asking.spawn(shared.ask, visit)
            asking.join(raise_error=True)
        finally:
            asking.kill()


class BatchOwner(PhaseUser):
    file: bytes

    def work(self) -> None:
        run_batch(self.shared, self.file)
