"""Sends problems through the service in batches, and gathers the results."""

import json
import os
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache, partial

from lookaway.client.api import Client, ModelCard
from lookaway.core.digests import digest_of
from lookaway.core.errors import ImageError, LookawayError, NotFound
from lookaway.core.json_type import Json
from lookaway.grading.grader import Grader
from lookaway.problems.image_sources import ImageSource
from lookaway.problems.reader import Entry
from lookaway.runs.journal import Journal
from lookaway.runs.regrading import is_outdated, regraded

PATIENCE_SECONDS = 120
"""How long a run waits for a service that is restarting or full."""
_BATCH_BYTES = 16 << 20
_BATCH_ITEMS = 1000
_FIRST_BATCH_ITEMS = 4
"""Batches double from this, so that the engine starts before all photos have been read."""
_OPEN_BATCHES = 32
_POLL_SECONDS = 0.3
_PASSING_FAULTS = ("batch_cancelled", "batch_expired", "too_many_attempts")
"""Not the item's doing, so the next run tries it again."""


class Run:
    def __init__(self, entries: list[Entry], journal: Journal, model: str):
        self._entries, self._journal = entries, journal
        self._digests = [_digest(entry, model) for entry in entries]
        self._by_digest = dict(zip(self._digests, entries, strict=True))
        self._results = {d: journal.results[d] for d in self._by_digest if d in journal.results}
        self.waiting: str | None = None
        """Why the service is not running the batches, while that lasts."""
        self._model = model
        self._fingerprint: str | None = None
        grader = Grader(1)
        for digest, entry in self._by_digest.items():
            if entry.fault:
                self._results[digest] = _error("invalid_row", entry.fault)
            elif is_outdated(self._results.get(digest, {})):
                self._results[digest] = regraded(self._results[digest], entry.fields, grader)
                journal.note_result(digest, self._results[digest])

    @property
    def done(self) -> int:
        return len(self._results)

    @property
    def total(self) -> int:
        return len(self._by_digest)

    def results(self) -> list[Json]:
        """In the problems' order."""
        pending = {"status": "pending"}
        return [
            {"id": entry.id, "task": entry.fields["task"]}
            | self._results.get(digest, pending)
            | {"id": entry.id, "index": index}
            for index, (entry, digest) in enumerate(zip(self._entries, self._digests, strict=True))
        ]

    def steps(self, client: Client, card: ModelCard) -> Iterator[None]:
        """Yields now and then, until every problem has its result."""
        journal, offsets = self._journal, dict[str, int]()
        for batch_id, digests in list(journal.batches.items()):
            wanted = any(d in self._by_digest and d not in self._results for d in digests)
            if wanted:
                offsets[batch_id] = 0
            else:
                self._end(client, batch_id)

        unsent = self._batches(card)
        while self.done < self.total or offsets:
            # An open batch is looked at first, because it names the weights that began the run.
            self.waiting = None
            for batch_id in list(offsets):
                if not self._collect(client, batch_id, offsets):
                    del offsets[batch_id]
                    self._end(client, batch_id)
            has_room = len(offsets) < _OPEN_BATCHES and not self.waiting
            if batch := next(unsent, None) if has_room else None:
                offsets[self._send(client, batch)] = 0
            yield
            if not batch:
                time.sleep(_POLL_SECONDS * bool(offsets))
                unsent = unsent if offsets else self._batches(card)  # For any that were lost.

    def cancel(self, client: Client) -> None:
        """Takes the unfinished batches off the service, with the results that they have so far."""
        for batch_id in list(self._journal.batches):
            self._collect(client, batch_id, {batch_id: 0})
            self._end(client, batch_id)

    def _send(self, client: Client, items: dict[str, bytes]) -> str:
        batch = client.create_tutoring_batch(list(items.values()), self._journal.name)
        if not self._is_same_model(batch):
            client.delete_batch(batch["id"])
            raise LookawayError(
                f"the service changed its model during the run, to {batch['model']}; serve the "
                "first one again and run the same command, or choose another --out"
            )
        self._journal.note_batch(batch["id"], list(items))
        return str(batch["id"])

    def _is_same_model(self, batch: Json) -> bool:
        """The first batch that names its weights sets those of the run."""
        self._fingerprint = self._fingerprint or batch.get("model_fingerprint")
        return (batch["model"], batch.get("model_fingerprint")) == (self._model, self._fingerprint)

    def _collect(self, client: Client, batch_id: str, offsets: dict[str, int]) -> bool:
        """Whether the batch has more to come."""
        try:
            page = client.tutoring_results(batch_id, offsets[batch_id])
        except NotFound:
            return False
        offsets[batch_id], batch = page["next_offset"], page["batch"]
        self._fingerprint = self._fingerprint or batch.get("model_fingerprint")
        if waiting := batch.get("waiting"):
            self.waiting = f"A batch is not running: {waiting['message']}."
        for result in page["data"]:
            if (digest := result["id"]) in self._by_digest and digest not in self._results:
                self._results[digest] = result
                if result["status"] != "error" or result["error"]["code"] not in _PASSING_FAULTS:
                    self._journal.note_result(digest, result)
        return bool(page["has_more"])

    def _end(self, client: Client, batch_id: str) -> None:
        """The students' work leaves the service as soon as we have its results."""
        with suppress(NotFound):
            client.delete_batch(batch_id)
        self._journal.end_batch(batch_id)

    def _batches(self, card: ModelCard) -> Iterator[dict[str, bytes]]:
        sent = {digest for digests in self._journal.batches.values() for digest in digests}
        # Problems that share an image go together.
        groups: dict[tuple[ImageSource, ...], list[str]] = {}
        for digest, entry in self._by_digest.items():
            if digest not in self._results and digest not in sent:
                groups.setdefault(tuple(entry.image), []).append(digest)

        largest = card.max_body_bytes - 100
        batch: dict[str, bytes] = {}
        size, most = 0, _FIRST_BATCH_ITEMS
        for digest, item in self._encoded([d for g in groups.values() for d in g], card.max_pixels):
            if len(item) > largest:
                message = "its images are too large for one request; use fewer"
                self._results[digest] = _error("request_too_large", message)
                continue
            if batch and (len(batch) == most or size + len(item) > min(_BATCH_BYTES, largest)):
                yield batch
                batch, size, most = {}, 0, min(2 * most, _BATCH_ITEMS)
            batch[digest], size = item, size + len(item) + 1
        if batch:
            yield batch

    def _encoded(self, digests: list[str], max_pixels: int) -> Iterator[tuple[str, bytes]]:
        url_of = lru_cache(maxsize=16)(partial(ImageSource.url, max_pixels=max_pixels))

        def encode(digest: str) -> bytes:
            entry = self._by_digest[digest]
            urls = {
                name: list(map(url_of, getattr(entry, name))) for name in ("image", "work_image")
            }
            return json.dumps({"id": digest, **entry.fields, **urls}).encode()

        threads = min(len(os.sched_getaffinity(0)), 8)
        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[bytes]] = deque(pool.submit(encode, d) for d in digests[:threads])
            for index, digest in enumerate(digests):
                ahead += [
                    pool.submit(encode, d) for d in digests[index + threads : index + threads + 1]
                ]
                try:
                    yield digest, ahead.popleft().result()
                except ImageError as error:
                    self._results[digest] = _error(error.code, str(error))


def _digest(entry: Entry, model: str) -> str:
    images = [[source.identity() for source in part] for part in (entry.image, entry.work_image)]
    return digest_of(model, entry.id, entry.fields, images)


def _error(code: str, message: str) -> Json:
    return {"status": "error", "error": {"code": code, "message": message, "param": None}}
