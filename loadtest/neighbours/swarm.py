"""Locust's process. It reads the plan and both addresses, and writes each phase's outcomes."""

import itertools
import resource
import sys
import time

import gevent  # type: ignore[import-untyped]
import msgspec
from gevent.pool import Group  # type: ignore[import-untyped]
from locust import User, task
from locust.env import Environment
from locust.exception import StopUser

from loadtest.neighbours.habits import Act, chat, habits
from loadtest.neighbours.plan import ALONE, MISBEHAVING, SMALL_CHATS, WELL_BEHAVED, Plan
from loadtest.traffic.caller import Caller
from loadtest.traffic.outcomes import Outcome
from loadtest.traffic.watch import Watcher
from loadtest.traffic.work import arrival_times
from lookaway.protocol.address import Address

_SMALL_CHAT_TOKENS = 8
_BATCH_CLEAN_UP_SECONDS = 15


class Neighbour(User):
    """One of the users who have a habit."""

    abstract = True
    caller: Caller
    act: Act
    period: float
    starts: list[float]

    @task
    def keep_acting(self) -> None:
        caller = self.caller
        gevent.sleep(self.starts.pop())
        while caller.has_time():
            due = caller.now() + self.period
            type(self).act(caller)
            gevent.sleep(max(min(due, caller.seconds) - caller.now(), 0))
        raise StopUser


def run_phase(plan: Plan, phase: str, ours: Address, theirs: Address) -> dict[str, list[Outcome]]:
    """The outcomes of the small chats, and of each of the neighbour's habits."""
    lead, seconds = (0, plan.seconds / 3) if phase == ALONE else (plan.lead_seconds, plan.seconds)
    kinds: list[type[Neighbour]] = []
    counts = {}
    for name, habit in habits(plan).items():
        if phase != ALONE and name in plan.habits:
            counts[name] = count = plan.scaled(habit.users)
            fields = {
                "caller": Caller(theirs, lead + seconds + plan.grace),
                "act": habit.badly if phase == MISBEHAVING else habit.well,
                "period": habit.period,
                # Spread over a third of the lead, so that they do not all act in step.
                "starts": [lead / 3 * (habit.starts_late + n / count) for n in range(count)],
            }
            kinds.append(type(name, (Neighbour,), fields))
    runner = Environment(user_classes=list(kinds)).create_local_runner()
    runner.spawn_users(counts)
    gevent.sleep(lead)
    outcomes = {SMALL_CHATS: _small_chats(plan, Caller(ours, seconds))}
    _stop(runner.user_greenlets, {kind.__name__: kind.caller for kind in kinds})
    runner.quit()
    if runner.exceptions:
        sys.exit(1)  # Locust has logged them.
    return outcomes | {kind.__name__: kind.caller.outcomes for kind in kinds}


def _small_chats(plan: Plan, caller: Caller) -> list[Outcome]:
    """They wait for nobody, so a stall delays every chat that arrives in it, and not just one."""
    asking = Group()
    for due in itertools.chain([0], arrival_times(plan.seed, plan.chats_per_second)):
        if due >= caller.seconds:
            break
        gevent.sleep(max(due - caller.now(), 0))
        asking.spawn(caller.stream, chat(_SMALL_CHAT_TOKENS, ignore_eos=True))
    asking.join(timeout=caller.seconds + plan.grace - caller.now(), raise_error=True)
    asking.kill()
    return caller.outcomes


def _stop(users: Group, callers: dict[str, Caller]) -> None:
    """All hang up at once, but the batch's owner gets time to cancel it and read its results."""
    for caller in callers.values():
        caller.seconds = 0
    gevent.killall([user for user in users if user.args[0].caller is not callers.get("batch")])
    users.join(timeout=_BATCH_CLEAN_UP_SECONDS)


def main() -> None:
    plan, ours, theirs = msgspec.json.decode(sys.stdin.read(), type=tuple[Plan, Address, Address])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    Caller(ours, 0).stream(chat(_SMALL_CHAT_TOKENS))  # For what the service does only once.
    phases = {}
    with ours.client(timeout=10) as http:
        # The misbehaving one comes last, since the harm that it does may outlast it.
        for phase in (ALONE, WELL_BEHAVED, MISBEHAVING):
            Watcher(http, None).sample_when_idle(time.monotonic())
            phases[phase] = run_phase(plan, phase, ours, theirs)
    sys.stdout.buffer.write(msgspec.json.encode(phases))


if __name__ == "__main__":
    main()
