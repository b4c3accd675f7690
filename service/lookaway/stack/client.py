"""The calls that a stack makes to the service."""

import hashlib
import os
import time
from pathlib import Path
from typing import Any

import httpx

from lookaway.address import Address
from lookaway.errors import LookawayError, NotFound
from lookaway.json_type import Json

PATIENCE_SECONDS = 120


class Client:
    def __init__(self, address: Address, out: Path):
        self._run = hashlib.sha256(os.fsencode(out.resolve())).hexdigest()
        self._url = address.root
        self._http = httpx.Client(headers=address.headers, timeout=300, trust_env=False)

    def card(self, patience: float = 0) -> Json:
        return self._call("GET", "/v1/models/default", patience)

    def create(self, items: list[bytes]) -> str:
        """Sent again after a lost reply, or by a run that resumes, it makes no second batch."""
        body = b'{"items":[' + b",".join(items) + b"]}"
        key = f"{self._run} {hashlib.sha256(body).hexdigest()}"
        headers = {"Idempotency-Key": key, "Content-Type": "application/json"}
        return self._call("POST", "/v1/tutor/batches", content=body, headers=headers)["id"]

    def results(self, batch_id: str, offset: int) -> Json:
        query = {"offset": offset, "limit": 1000}
        return self._call("GET", f"/v1/tutor/batches/{batch_id}/results", params=query)

    def delete(self, batch_id: str) -> None:
        self._call("DELETE", f"/v1/tutor/batches/{batch_id}")

    def _call(
        self, method: str, path: str, patience: float = PATIENCE_SECONDS, **request: Any
    ) -> Json:
        """Waits out a restart or a full queue."""
        deadline = time.monotonic() + patience
        while True:
            try:
                response = self._http.request(method, self._url + path, **request)
                if response.is_success:
                    return response.json()
                cause = response.json()["error"]["message"]
                if response.status_code not in (429, 503):
                    kind = NotFound if response.status_code == 404 else LookawayError
                    raise kind(f"the service refuses: {cause}")
            except (httpx.TransportError, httpx.InvalidURL, ValueError, LookupError, TypeError):
                cause = f"no Lookaway service answers at {self._url}; start it, or correct --url"
            if time.monotonic() >= deadline:
                raise LookawayError(cause)
            time.sleep(1)
