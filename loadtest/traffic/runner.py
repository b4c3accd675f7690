"""Runs a plan against a service, one policy after another."""

import json
import select
import subprocess
import sys
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import msgspec
import psutil

from loadtest.traffic.outcomes import Outcome
from loadtest.traffic.plan import Phase, Plan
from loadtest.traffic.plots import draw
from loadtest.traffic.summary import Measured, capacity, faults, summarise
from loadtest.traffic.watch import Watcher
from lookaway.client.api import Client
from lookaway.core.errors import LookawayError
from lookaway.core.json_type import Json
from lookaway.protocol.address import Address
from lookaway.system.processes import kill_group, start

_CHECKOUT = Path(__file__).parents[2]
_CAPACITY_SECONDS = 30
_CAPACITY_ROUNDS = 4


def run(
    plan: Plan, address: Address, out: Path | None = None, process: psutil.Process | None = None
) -> Json:
    """The summary, whose `faults` are empty if all went well.

    `out` gets it too, with the plots and all that was measured. `process` is the service's, if its
    memory is to be sampled.
    """
    with Client(address) as client:
        client.model_card()  # A wrong address or key fails here, before any load.
    with address.client(timeout=10) as http:
        swarm = _Swarm(address, Watcher(http, process))
        try:
            _warm_up(swarm, plan)
            rate = _arrivals_per_second(swarm, plan) if plan.scenario.open_loop else None
            phases = {policy: swarm.run(Phase(plan, policy, rate)) for policy in plan.policies}
        finally:
            swarm.stop()
    summary = {
        "plan": asdict(plan),
        "arrivals_per_second": rate,
        "policies": {policy: summarise(measured) for policy, measured in phases.items()},
        "faults": [f"{policy}: {fault}" for policy in phases for fault in faults(phases[policy])],
    }
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
        (out / "measured.json").write_bytes(msgspec.json.encode(phases))
        draw(plan.name, phases, out)
    return summary


class _Swarm:
    def __init__(self, address: Address, watcher: Watcher):
        self._watcher = watcher
        command = [sys.executable, "-m", "loadtest.traffic.swarm"]
        self._process = start(command, cwd=_CHECKOUT, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdin
        assert self._process.stdout
        self._orders, self._replies = self._process.stdin, self._process.stdout
        self._send(address)

    def run(self, phase: Phase) -> Measured:
        self._send(phase)
        self._receive()  # Its images are ready, and the load waits for our word.
        self._send("go")
        started, samples = time.monotonic(), []
        while not select.select([self._replies], [], [], phase.plan.sample_every)[0]:
            samples.append(self._watcher.sample(started))
        outcomes = msgspec.json.decode(self._receive(), type=list[Outcome])
        return Measured(outcomes, [*samples, self._watcher.sample_when_idle(started)])

    def stop(self) -> None:
        kill_group(self._process)

    def _send(self, message: Any) -> None:
        self._orders.write(msgspec.json.encode(message) + b"\n")
        self._orders.flush()

    def _receive(self) -> bytes:
        if not (line := self._replies.readline()):
            raise LookawayError("locust stopped; the lines above say why")
        return line


def _closed_loop(swarm: _Swarm, plan: Plan, **changes: Any) -> list[Outcome]:
    """Single questions about the plan's images, under its first policy. They must succeed."""
    size = plan.image_size or plan.scenario.image_size
    plain = replace(plan, name="photos", image_size=size, **changes)
    measured = swarm.run(Phase(plain, plan.policies[0]))
    if found := faults(measured):
        raise LookawayError(f"before the load, {found[0]}")
    return measured.outcomes


def _warm_up(swarm: _Swarm, plan: Plan) -> None:
    """Otherwise the first policy would pay for what the service does once."""
    _closed_loop(swarm, plan, users=1, requests=1, scale=0, seconds=_CAPACITY_SECONDS)


def _arrivals_per_second(swarm: _Swarm, plan: Plan) -> float:
    if plan.capacity:
        return plan.multiple * plan.capacity
    requests = min(plan.requests, _CAPACITY_ROUNDS * plan.users)
    outcomes = _closed_loop(swarm, plan, requests=requests, seconds=_CAPACITY_SECONDS)
    return plan.multiple * capacity(outcomes)
