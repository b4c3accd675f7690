"""One request's grammar, as SGLang sees it. Only its masks come from the worker."""

from http import HTTPStatus
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
import torch
from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammar

from radix_ext.patches.grammars import limits
from radix_ext.patches.grammars.messages import Move, Position, Source
from radix_ext.patches.grammars.process import Spawner

_WORKER_BYTES = 2 << 20
_LONGEST_WAIT_SECONDS = 10
"""By the clock, for a worker that has been stopped, and so uses none of its time."""


class Failure(NamedTuple):
    message: str
    status: HTTPStatus = HTTPStatus.BAD_REQUEST


_NOT_STARTED = Failure("no process could start for the grammar", HTTPStatus.SERVICE_UNAVAILABLE)


class IsolatedGrammar(XGrammarGrammar):
    """Never raises. Once it has failed it masks nothing, and the next token ends the request."""

    def __init__(self, source: Source, spawner: Spawner, end_tokens: frozenset[int]):
        BaseGrammarObject.__init__(self)
        self.source, self.end_tokens = source, end_tokens
        self.failure: Failure | None = None
        self.burst = limits.BURST_SECONDS
        self.debt = 0.0
        """The seconds by which it is ahead of `TOKEN_SECONDS` a token."""
        self.token_seconds = 0.0
        """What its latest tokens took, on average."""
        self.memory = _WORKER_BYTES

        self._spawner = spawner
        self._worker: Connection | None = None
        self._tokens: list[int] = []
        self._sent = self._agreed = 0
        """How many tokens the worker has, and how many of those are still ours."""
        self._is_waiting = False
        self._position: Position | None = None
        self._ends: set[int] = set()
        """The lengths at which the last mask that was used allowed only an end."""

    @property
    def is_running(self) -> bool:
        return self._worker is not None

    @property
    def is_compiling(self) -> bool:
        return self.is_running and self._position is None

    @property
    def is_ready(self) -> bool:
        return bool(self._position or self.failure)

    @property
    def must_end(self) -> bool:
        return len(self._tokens) in self._ends

    def start(self) -> None:
        try:
            self._worker, self._is_waiting = self._spawner.start_worker(self.source), True
        except OSError:
            self.fail(_NOT_STARTED)

    def poll(self, seconds: float = 0) -> None:
        if self._worker and self._worker.poll(seconds):
            self._receive()

    def ask(self) -> None:
        """Has the worker begin on the next mask, so that a batch's workers run side by side."""
        is_current = self._sent == self._agreed == len(self._tokens)
        if not self._worker or self._is_waiting or is_current or self.is_terminated():
            return
        tokens = self._tokens[self._agreed :]
        seconds = max(self.burst - self.debt, 0) + limits.TOKEN_SECONDS * max(len(tokens), 1)
        try:
            self._worker.send(Move(self._sent - self._agreed, tokens, seconds))
        except OSError:
            return self.fail(Failure(limits.TOO_COSTLY))
        self._sent = self._agreed = len(self._tokens)
        self._is_waiting = True

    def fail(self, failure: Failure) -> None:
        self.failure = failure
        self.close()

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._is_waiting = None, False

    def _receive(self) -> None:
        assert self._worker
        answer: Position | str = limits.TOO_COSTLY
        try:
            if self._worker.poll(_LONGEST_WAIT_SECONDS):
                answer = self._worker.recv()
        except (EOFError, OSError):
            if self._position:
                self.debt = self.burst
            elif not self._spawner.is_alive:
                return self.fail(_NOT_STARTED)
        if isinstance(answer, str):
            return self.fail(Failure(answer))
        weight = 0.25 if self._position else 1
        self.token_seconds += weight * (answer.seconds - self.token_seconds)
        self.debt = max(self.debt + answer.seconds - limits.TOKEN_SECONDS, 0)
        self.memory += answer.memory
        self._position, self._is_waiting = answer, False

    def fill_vocab_mask(self, vocab_mask: torch.Tensor, idx: int) -> None:
        self.ask()
        while self._is_waiting:
            self._receive()
            self.ask()
        if self._worker and self._position and not self.is_terminated():
            row = vocab_mask[idx].numpy().view(np.uint8)
            row[: len(self._position.mask)] = np.frombuffer(self._position.mask, np.uint8)
            (self._ends.add if self._position.must_end else self._ends.discard)(len(self._tokens))

    def apply_vocab_mask(self, logits: torch.Tensor, vocab_mask: torch.Tensor) -> None:
        """`min_tokens` may forbid the only token left, and a row with none would crash the sampler.

        So that row gets one, which ends its request with an error.
        """
        super().apply_vocab_mask(logits, vocab_mask)
        logits[:, 0].masked_fill_(logits.amax(1).isneginf(), 0)

    def accept_token(self, token: int) -> None:
        self.current_token = token
        self._tokens.append(token)

    def rollback(self, k: int) -> None:
        del self._tokens[len(self._tokens) - k :]
        self._agreed = min(self._agreed, len(self._tokens))

    def is_terminated(self) -> bool:
        if self.failure:
            return True
        last = len(self._tokens) - 1
        return last >= 0 and (self._tokens[last] in self.end_tokens or last in self._ends)

    def copy(self) -> "IsolatedGrammar":
        """For SGLang's cache, which the manager empties."""
        return self

    def try_jump_forward(self, tokenizer: object) -> None:
        return None

    def __repr__(self) -> str:
        return f"IsolatedGrammar({self.source.kind})"


def isolated(grammar: object) -> IsolatedGrammar | None:
    """Looks inside the wrapper that holds a grammar back until the reasoning has ended."""
    inner = getattr(grammar, "grammar", grammar)
    return inner if isinstance(inner, IsolatedGrammar) else None
