"""Takes the place of SGLang's queue of compiling grammars, and of the back end beneath it."""

import sys
import time
import weakref
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from sglang.srt.constrained.base_grammar_backend import BaseGrammarObject
from sglang.srt.constrained.grammar_manager import GrammarManager
from sglang.srt.constrained.xgrammar_backend import XGrammarGrammarBackend
from sglang.srt.managers.io_struct import AbortReq
from sglang.srt.managers.schedule_batch import Req
from sglang.srt.managers.scheduler import Scheduler
from sglang.srt.runtime_context import get_exec, get_parallel

from radix_ext.patches.grammars.accounts import Account
from radix_ext.patches.grammars.failures import agree_on_failures
from radix_ext.patches.grammars.grammar import IsolatedGrammar, isolated
from radix_ext.patches.grammars.messages import Source
from radix_ext.patches.grammars.process import Spawner

_ALONE_AFTER_SECONDS = 60
_STARTING_SECONDS = 0.05
"""How long one step may wait for grammars that it has just started."""
_IDLE_POLL_SECONDS, _BUSY_POLL_SECONDS = 0.002, 0.0001


def isolate_grammars(create: Callable[[Scheduler], None], scheduler: Scheduler) -> None:
    """Speculative decoding and pipeline stages move a grammar in ways that we do not follow."""
    is_default = scheduler.tokenizer and get_exec().kernel.grammar_backend == "xgrammar"
    if is_default and scheduler.spec_algorithm.is_none() and get_parallel().pp_size == 1:
        scheduler.grammar_manager = IsolatingManager(scheduler)
    else:
        create(scheduler)


class IsolatingBackend(XGrammarGrammarBackend):
    def __init__(self, stock: XGrammarGrammarBackend):
        self.__dict__.update(vars(stock))
        self._end_tokens = self.override_stop_tokens or self._tokenizer_info.stop_token_ids
        self._spawner = Spawner(self._vocabulary)

    def _vocabulary(self) -> tuple[Any, ...]:
        whitespace = {
            "any_whitespace": self.any_whitespace,
            "max_whitespace_cnt": self.max_whitespace_cnt,
        }
        is_default = self.any_whitespace and self.max_whitespace_cnt is None
        tokens = self._tokenizer_info.decoded_vocab
        tokens += [b""] * (self.vocab_size - len(tokens))
        return tokens, self._end_tokens, {} if is_default else whitespace

    def _init_value_dispatch(self, key: tuple[str, str], reasoning: bool) -> IsolatedGrammar:
        """Returns at once. The manager starts it."""
        return IsolatedGrammar(Source(*key), self._spawner, frozenset(self._end_tokens))

    def compile_framed_grammar(self, grammar: object, frame: object) -> None:
        return None


class _Entry(NamedTuple):
    req: "weakref.ref[Req]"
    """Weak, because SGLang drops a waiting request in several ways, without finishing it."""
    account: tuple[str | None, int | None]
    """By priority too, so that a tenant's chat does not wait for its batch."""
    wrapped: BaseGrammarObject


class IsolatingManager(GrammarManager):
    grammar_backend: Any

    def __init__(self, scheduler: Scheduler):
        super().__init__(scheduler)
        self.SGLANG_GRAMMAR_MAX_POLL_ITERATIONS = sys.maxsize
        self._entries: dict[IsolatedGrammar, _Entry] = {}
        self._accounts: dict[object, Account] = defaultdict(Account)
        self._last_seen: dict[str, float] = {}
        # The back end may stand inside the one that waits for the reasoning.
        holder = self.grammar_backend if hasattr(self.grammar_backend, "grammar_backend") else self
        if holder.grammar_backend:
            holder.grammar_backend = IsolatingBackend(holder.grammar_backend)

    def process_req_with_grammar(self, req: Req) -> bool:
        if req.cache_salt:
            self._last_seen[req.cache_salt] = time.monotonic()
        if not super().process_req_with_grammar(req):
            return False
        wrapped, req.grammar = req.grammar.result(), Future()
        grammar = isolated(wrapped)
        assert grammar
        grammar.source = grammar.source._replace(ignore_eos=req.sampling_params.ignore_eos)
        self._entries[grammar] = _Entry(weakref.ref(req), (req.cache_salt, req.priority), wrapped)
        return True

    def get_ready_grammar_requests(self) -> list[Req]:
        # SGLang sleeps this long in each step while any grammar is not ready.
        is_idle = self.scheduler.running_batch.is_empty() and not self.scheduler.waiting_queue
        self.SGLANG_GRAMMAR_POLL_INTERVAL = _IDLE_POLL_SECONDS if is_idle else _BUSY_POLL_SECONDS
        reqs = super().get_ready_grammar_requests()
        self.grammar_backend.cache.clear()
        ready = {req: grammar for req in reqs if (grammar := isolated(req.grammar))}
        agree_on_failures(list(ready.values()))
        for req, grammar in ready.items():
            if grammar.failure:
                req.set_finish_with_abort(*grammar.failure)
        return reqs

    def abort_requests(self, recv_req: AbortReq) -> None:
        super().abort_requests(recv_req)
        for grammar, entry in self._entries.items():
            req = entry.req()
            if req and (recv_req.abort_all or req.rid.startswith(recv_req.rid)):
                grammar.close()

    def tend(self) -> None:
        """Ends the workers of requests that are over, and starts those that now have room."""
        for grammar, entry in list(self._entries.items()):
            req = entry.req()
            if req is None or req.grammar is None or req.finished():
                grammar.close()
                del self._entries[grammar]
        now = time.monotonic()
        for key, account in list(self._accounts.items()):
            account.settle(now)
            if not account.started and account.resumes_at <= now:
                del self._accounts[key]
        since = now - _ALONE_AFTER_SECONDS
        self._last_seen = {tenant: at for tenant, at in self._last_seen.items() if at > since}
        self._start_and_poll(now)

    def _start_and_poll(self, now: float) -> None:
        full, deadline = set(), now + _STARTING_SECONDS
        waiting = {
            grammar: (entry, req.grammar)
            for grammar, entry in self._entries.items()
            if (req := entry.req()) and isinstance(req.grammar, Future) and not req.grammar.done()
        }
        for grammar, (entry, _) in waiting.items():
            grammar.poll()
            if grammar.is_ready or grammar.is_running or entry.account in full:
                continue
            account, tenant = self._accounts[entry.account], entry.account[0]
            if account.has_room(now, is_alone=self._last_seen.keys() <= {tenant}, until=deadline):
                account.start(grammar, now)
            else:
                full.add(entry.account)
        for grammar, (entry, future) in waiting.items():
            if grammar.is_ready:
                future.set_result(entry.wrapped)


def tend_grammars(scheduler: Scheduler, *args: Any, **kwargs: Any) -> None:
    """Runs in each round of the scheduler's loop."""
    if isinstance(scheduler.grammar_manager, IsolatingManager):
        scheduler.grammar_manager.tend()
