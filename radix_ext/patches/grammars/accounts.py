"""Decides when a tenant's next grammar may start. Its grammars wait only for each other."""

import os
import time
from dataclasses import dataclass, field

from radix_ext.patches.grammars import limits
from radix_ext.patches.grammars.grammar import IsolatedGrammar

_CORES = len(os.sched_getaffinity(0))
COMPILES_AT_ONCE = max(_CORES // 4, 1)
_MOST_BYTES = 512 << 20
_SECONDS_A_STEP = _CORES * limits.TOKEN_SECONDS / 2
"""For all of a tenant's masks, while other tenants are about, since each step waits for them."""
_PAUSE_FOR_DEBT = 4
"""So grammars that keep running into their limit take a fifth of the scheduler's time at most."""


@dataclass
class Account:
    started: list[IsolatedGrammar] = field(default_factory=list)
    resumes_at: float = 0
    last_started_at: float | None = None

    def settle(self, now: float) -> None:
        """Drops the grammars that have ended, and shares the burst among the rest."""
        if debt := sum(grammar.debt for grammar in self.started if not grammar.is_running):
            self.resumes_at = max(self.resumes_at, now) + _PAUSE_FOR_DEBT * debt
        self.started = [grammar for grammar in self.started if grammar.is_running]
        for grammar in self.started:
            share = limits.BURST_SECONDS / len(self.started)
            grammar.burst = max(share, limits.LEAST_BURST_SECONDS)

    def start(self, grammar: IsolatedGrammar, now: float) -> None:
        grammar.start()
        self.started.append(grammar)
        self.last_started_at = now

    def has_room(self, now: float, is_alone: bool, until: float = 0) -> bool:
        """Waits `until` for a grammar that started `now`, or a burst would start one a step."""
        started = self.started
        if self.last_started_at == now and self._is_busy_compiling():
            started[-1].poll(max(until - time.monotonic(), 0))
        if self._is_busy_compiling():
            return False
        if sum(grammar.memory for grammar in started) >= _MOST_BYTES:
            return False
        seconds = sum(grammar.token_seconds for grammar in started)
        return is_alone or (now >= self.resumes_at and seconds < _SECONDS_A_STEP)

    def _is_busy_compiling(self) -> bool:
        return sum(grammar.is_compiling for grammar in self.started) >= COMPILES_AT_ONCE
