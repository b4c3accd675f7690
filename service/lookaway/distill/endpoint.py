"""Any OpenAI-compatible endpoint, asked many things at a time. Its replies are journalled."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import openai

from lookaway.core.errors import EngineError, LookawayError
from lookaway.core.json_type import Json
from lookaway.core.terminal import Progress
from lookaway.runs.journal import Journal

_RETRIES = 6
_ANSWER_SECONDS = 3600


class Endpoint:
    """`role` names its flags, and the variable that holds its key."""

    def __init__(self, role: str, url: str, model: str | None, journal: Journal, concurrency: int):
        self._role, self._journal, self._concurrency = role, journal, concurrency
        self._variable = f"LOOKAWAY_{role.upper()}_KEY"
        # Never the client's default, which would send OpenAI's key to any address.
        key = os.environ.get(self._variable) or "none"
        self._options: Json = {"base_url": url, "api_key": key, "timeout": _ANSWER_SECONDS}
        self.model = model or self._only_model()

    def ask(self, stage: str, requests: Mapping[str, Callable[[], Json]]) -> list[Json]:
        """`requests` are by their digests. A reply is shaped like the tutor's verbatim result."""
        replies = {d: self._journal.results[d] for d in requests if d in self._journal.results}
        unsent = iter([digest for digest in requests if digest not in replies])

        async def work(client: openai.AsyncOpenAI) -> None:
            for digest in unsent:
                replies[digest] = await self._ask_one(client, digest, requests[digest])
                bar.advance()

        async def work_together() -> None:
            async with openai.AsyncOpenAI(**self._options, max_retries=_RETRIES) as client:
                await asyncio.gather(*(work(client) for _ in range(self._concurrency)))

        bar = Progress(stage, len(requests), len(replies))
        with bar, self._explained():
            asyncio.run(work_together())
        return [replies[digest] for digest in requests]

    async def _ask_one(
        self, client: openai.AsyncOpenAI, digest: str, request: Callable[[], Json]
    ) -> Json:
        try:
            fields = await asyncio.to_thread(request)
            reply = await client.chat.completions.create(
                model=self.model, messages=fields.pop("messages"), extra_body=fields
            )
        except LookawayError as error:
            return _fault(str(error))
        except openai.APIStatusError as error:
            if error.status_code not in (400, 413, 422):
                raise
            return _fault(f"the {self._role} refuses it: {_cause(error)}")
        if not (getattr(reply, "choices", None) and reply.usage):
            raise EngineError(f"--{self._role} sent no `choices` or `usage`; give its /v1 address")
        message = reply.choices[0].message.model_dump()
        result = {
            "status": "ok" if reply.choices[0].finish_reason == "stop" else "truncated",
            "reasoning": message.get("reasoning_content") or message.get("reasoning"),
            "text": message["content"],
            "usage": {"completion_tokens": reply.usage.completion_tokens},
        }
        self._journal.note_result(digest, result)
        return result

    def _only_model(self) -> str:
        with self._explained(), openai.OpenAI(**self._options) as client:
            names = [model.id for model in client.models.list().data or ()]
        if len(names) != 1:
            raise LookawayError(
                f"--{self._role} serves {len(names)} models; name one with --{self._role}-model"
            )
        return names[0]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError):
            raise EngineError(f"--{self._role} refuses the key; set {self._variable}") from None
        except openai.APIError as error:
            raise EngineError(
                f"--{self._role} failed: {_cause(error)}; check its address, which ends like /v1, "
                "and its model, and run the same command to continue"
            ) from None


def _cause(error: openai.APIError) -> str:
    body = error.body if isinstance(error.body, dict) else {}
    return " ".join(str(body.get("message", error.message)).split())[:200].rstrip(".")


def _fault(message: str) -> Json:
    return {"status": "error", "error": {"message": message}}
