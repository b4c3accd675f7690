"""Locust's process. It reads an address and then phases, a line each, and writes their outcomes."""

import sys

import msgspec
from locust.env import Environment

from loadtest.traffic.batch import input_file
from loadtest.traffic.outcomes import Outcome
from loadtest.traffic.plan import Phase
from loadtest.traffic.shared import Shared
from loadtest.traffic.users import BatchOwner, Crowd, Person, PhaseUser
from lookaway.protocol.address import Address


def run_phase(address: Address, phase: Phase) -> list[Outcome]:
    plan = phase.plan
    PhaseUser.shared = shared = Shared(address, phase)
    counts = {Crowd.__name__: 1} if phase.arrivals_per_second else {Person.__name__: plan.users}
    if plan.scenario.beside_batch:
        BatchOwner.file = input_file(shared)
        counts[BatchOwner.__name__] = 1

    environment = Environment(user_classes=[Person, Crowd, BatchOwner])
    runner = environment.create_local_runner()
    _wait_for_the_word()
    shared.start_clock()
    runner.spawn_users(counts)
    runner.user_greenlets.join(timeout=plan.seconds + plan.grace)
    runner.user_greenlets.kill()
    runner.quit()
    if shared.failure:
        raise shared.failure
    return shared.outcomes


def _wait_for_the_word() -> None:
    """So that the runner's samples and our outcomes count from the same moment."""
    print("ready", flush=True)
    sys.stdin.readline()


def main() -> None:
    address = msgspec.json.decode(sys.stdin.readline(), type=Address)
    for line in sys.stdin:
        outcomes = run_phase(address, msgspec.json.decode(line, type=Phase))
        print(msgspec.json.encode(outcomes).decode(), flush=True)


if __name__ == "__main__":
    main()
