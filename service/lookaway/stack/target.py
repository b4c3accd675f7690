"""The service that a command over a file uses: a running one, or else its own."""

import argparse
import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lookaway.address import Address
from lookaway.errors import LookawayError
from lookaway.models import default_model
from lookaway.stack.client import Client

_USUAL_URL = "http://127.0.0.1:8000"


@dataclass(frozen=True)
class Target:
    url: str | None
    model: str | None
    profile: Path | None
    trust_remote_code: bool

    @classmethod
    def from_args(cls, args: argparse.Namespace) -> Self:
        target = cls(args.url, args.model, args.profile, args.trust_remote_code)
        if target.url and target._wants_its_own:
            raise LookawayError("a running service has its own model; leave out --url or the model")
        return target

    def running(self) -> Address | None:
        address = Address(self.url or _USUAL_URL, os.environ.get("LOOKAWAY_API_KEY") or "none")
        if self.url or self._wants_its_own:
            return address if self.url else None
        with suppress(LookawayError):
            if Client(address, Path()).card().get("owned_by") == "lookaway":
                print(f"Using the service at {_USUAL_URL}.", file=sys.stderr)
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
