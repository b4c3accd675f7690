"""Runs the three phases against a service, in Locust's own process."""

import subprocess
import sys
from pathlib import Path

import msgspec

from loadtest.neighbours.plan import Plan
from loadtest.neighbours.summary import Phases
from lookaway.core.errors import LookawayError
from lookaway.protocol.address import Address
from lookaway.system.processes import kill_group, start

_CHECKOUT = Path(__file__).parents[2]


def run(plan: Plan, ours: Address, theirs: Address) -> Phases:
    """`ours` has the key of the small chats, and `theirs` the neighbour's."""
    command = [sys.executable, "-m", "loadtest.neighbours.swarm"]
    swarm = start(command, cwd=_CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    try:
        phases, _ = swarm.communicate(msgspec.json.encode((plan, ours, theirs)))
    finally:
        kill_group(swarm)
    if swarm.returncode:
        raise LookawayError("locust stopped; the lines above say why")
    return msgspec.json.decode(phases, type=Phases)
