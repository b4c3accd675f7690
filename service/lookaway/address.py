"""Where a service or a replica listens, and its key."""

from typing import NamedTuple


class Address(NamedTuple):
    url: str
    key: str

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}"}
