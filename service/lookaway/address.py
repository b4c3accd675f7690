"""Where a service or a replica listens, and its key."""

from typing import NamedTuple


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
