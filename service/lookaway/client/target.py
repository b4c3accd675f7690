"""The service that a command uses: a running one, or else its own."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lookaway.client.api import Client
from lookaway.core.errors import LookawayError
from lookaway.core.terminal import tell
from lookaway.models.model import default_model
from lookaway.protocol.address import Address

_USUAL_URL = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class Target:
    url: str | None
    model: str | None = None
    profile: Path | None = None
    trust_remote_code: bool = False

    def named_service(self) -> Address | None:
        """The one at `--url`, or else at LOOKAWAY_URL unless the command names a model."""
        if self.url and self._wants_its_own:
            raise LookawayError(
                "--url names a running service, which has its own model; leave out --url, or "
                "leave out --model, --profile and --trust-remote-code"
            )
        url = None if self._wants_its_own else self.url or os.environ.get("LOOKAWAY_URL")
        return _with_key(url) if url else None

    def running(self) -> Address | None:
        """The named service, or else one that answers on the usual port."""
        if (named := self.named_service()) or self._wants_its_own:
            return named
        with suppress(LookawayError), Client(address := _with_key(_USUAL_URL)) as client:
            client.model_card()
            tell(f"Using the service at {_USUAL_URL}.")
            return address
        return None

    @property
    def own_model(self) -> str:
        return self.model or os.environ.get("LOOKAWAY_MODEL") or default_model()

    @property
    def own_flags(self) -> list[str]:
        profile = [f"--profile={self.profile}"] if self.profile else []
        return [
            f"--model={self.own_model}",
            *profile,
            *["--trust-remote-code"] * self.trust_remote_code,
        ]

    @property
    def _wants_its_own(self) -> bool:
        return bool(self.model or self.profile or self.trust_remote_code)


def _with_key(url: str) -> Address:
    return Address(url, os.environ.get("LOOKAWAY_API_KEY") or "none")
