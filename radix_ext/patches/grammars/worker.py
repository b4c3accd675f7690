"""The life of the process that follows one grammar. The kernel ends it at any of its limits."""

import fcntl
import os
import resource
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import Connection
from random import Random

import numpy as np
import psutil

from radix_ext.patches.grammars import limits
from radix_ext.patches.grammars.matchers import Compiler, Matcher, Refused
from radix_ext.patches.grammars.messages import Move, Position, Source

_TRIAL_TOKENS = 16
_COMPILING_NICENESS = 5


def serve(compiler: Compiler, source: Source, scheduler: Connection) -> None:
    """Returns, or raises EOFError, when the request is over."""
    try:
        with _dying_if_closed(scheduler), ThreadPoolExecutor(1) as thread:
            walk, first = thread.submit(_prepare, compiler, source).result()
        scheduler.send(first)
        while True:
            move: Move = scheduler.recv()
            _allow_time(move.seconds)
            scheduler.send(walk.follow(move))
    except Refused as refusal:
        scheduler.send(str(refusal))


def _prepare(compiler: Compiler, source: Source) -> "tuple[_Walk, Position]":
    """It gives way to the engine. On Linux that lowers this thread alone, and not later steps."""
    os.nice(_COMPILING_NICENESS)
    before = _allow_memory(limits.COMPILE_BYTES)
    _allow_time(limits.COMPILE_SECONDS)
    walk = _Walk(compiler.compile(source.kind, source.text), compiler, source.ignore_eos)
    _allow_time(limits.BURST_SECONDS + _TRIAL_TOKENS * limits.TOKEN_SECONDS)
    seconds = walk.trial()
    return walk, walk.position(seconds, _allow_memory(limits.GROWTH_BYTES) - before)


class _Walk:
    def __init__(self, matcher: Matcher, compiler: Compiler, ignore_eos: bool):
        self._matcher, self._ignore_eos = matcher, ignore_eos
        self._size, self._end_tokens = compiler.size, compiler.end_tokens

    def trial(self) -> float:
        """Writes some tokens by chance, and takes them back. Returns the time for one.

        Most costly grammars show it here, where the scheduler does not wait for them.
        """
        random, start, taken = Random(0), time.process_time(), 0
        while taken < _TRIAL_TOKENS:
            allowed = self._allowed()
            allowed[self._end_tokens] = False
            if not allowed.any():
                break
            choices = allowed.nonzero()[0]
            self._accept(int(choices[random.randrange(len(choices))]))
            taken += 1
        self._matcher.rollback(taken)
        return (time.process_time() - start) / _TRIAL_TOKENS

    def follow(self, move: Move) -> Position:
        start = time.process_time()
        if move.rollback:
            self._matcher.rollback(move.rollback)
        for token in move.tokens:
            self._accept(token)
        return self.position()._replace(seconds=time.process_time() - start)

    def position(self, seconds: float = 0, memory: int = 0) -> Position:
        allowed = self._allowed()
        can_end = allowed[self._end_tokens].any()
        allowed[self._end_tokens] = False
        must_end = not allowed.any()
        if must_end and not can_end:
            raise Refused(limits.NO_WAY_OUT)
        allowed[self._end_tokens] = must_end or (can_end and not self._ignore_eos)
        mask = np.packbits(allowed, bitorder="little").tobytes()
        return Position(mask, must_end, seconds, memory)

    def _allowed(self) -> np.ndarray:
        bits = self._matcher.mask().view(np.uint8)
        return np.unpackbits(bits, count=self._size, bitorder="little").view(bool)

    def _accept(self, token: int) -> None:
        if not self._matcher.accept(token):
            raise Refused(limits.NO_WAY_OUT)


def _allow_time(seconds: float) -> None:
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _allow_memory(more: int) -> int:
    """Returns the present size."""
    size = psutil.Process().memory_info().vms
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    limit = size + more if most == resource.RLIM_INFINITY else min(size + more, most)
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    return size


@contextmanager
def _dying_if_closed(scheduler: Connection) -> Iterator[None]:
    """By SIGIO. Nothing else arrives before our first answer."""
    fcntl.fcntl(scheduler, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(scheduler, fcntl.F_SETFL, os.O_ASYNC)
    if scheduler.poll():
        raise EOFError
    yield
    fcntl.fcntl(scheduler, fcntl.F_SETFL, 0)
