"""Where a service or a replica listens, and its key."""

from typing import NamedTuple

import httpx


class Address(NamedTuple):
    url: str
    key: str

    @property
    def root(self) -> str:
        """Users often give the URL as OpenAI's clients take it."""
        return self.url.rstrip("/").removesuffix("/v1")

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}

    def client(self, timeout: float | None = None) -> httpx.Client:
        """No proxy from the environment gets to see the key."""
        return httpx.Client(
            base_url=self.root,
            headers=self.headers,
            timeout=timeout,
            limits=httpx.Limits(max_connections=None),
            trust_env=False,
        )
