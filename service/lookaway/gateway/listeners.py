"""The sockets of the API and the page."""

import contextlib
import json
import socket
import tempfile
import textwrap
from pathlib import Path

from lookaway.core.errors import LookawayError
from lookaway.core.files import replacing
from lookaway.core.settings import Settings
from lookaway.models.model import Model
from lookaway.reports.policy_words import describe_policy
from lookaway.system.ports import reserve_port, url_of
from radix_ext.policy.option import parse_option


class Listeners:
    """Holds the ports from its creation. Until it listens, another process can take them over."""

    def __init__(self, settings: Settings):
        self._host, self._ready_file = settings.host, settings.ready_file
        self._policy = settings.policy
        self.api = self._reserve(settings.port, "--port")
        self.port: int = self.api.getsockname()[1]
        self.page = self._reserve_for_page(settings.page_port) if settings.page else None
        self.page_port: int | None = self.page.getsockname()[1] if self.page else None
        if path := self._ready_file:
            _clear_ready_file(path)

    def listen(self) -> None:
        for reserved in filter(None, (self.api, self.page)):
            reserved.listen(2048)

    def announce(self, model: Model, device: str) -> None:
        api = url_of(self.api)
        print(f"API:      {api}/v1 (reference at /docs)\nMetrics:  {api}/metrics")
        if self.page:
            print(f"Page:     {url_of(self.page)}")
        option = model.default_option(self._policy)
        policy = f"{parse_option(option).as_text()}. {describe_policy(option, model.profile)}"
        print(textwrap.fill(policy, 100, initial_indent="Policy:   ", subsequent_indent=" " * 10))
        print(f"Model:    {model.name}, on the {device}", flush=True)

    def announce_ready(self, last_line: str) -> None:
        if self._ready_file:
            with replacing(self._ready_file, "utf-8") as file:
                json.dump({"api": url_of(self.api), "page": self.page and url_of(self.page)}, file)
        print(f"{last_line}\nReady.", flush=True)

    def _reserve_for_page(self, port: int | None) -> socket.socket:
        if port is None:
            with contextlib.suppress(LookawayError):
                return self._reserve(self.port + 1, "--page-port")
        return self._reserve(port or 0, "--page-port")

    def _reserve(self, port: int, flag: str) -> socket.socket:
        try:
            return reserve_port(self._host, port)
        except (OSError, OverflowError) as error:
            raise LookawayError(
                f"cannot listen on {self._host} port {port} ({error}); "
                f"choose another {flag} or --host"
            ) from None


def _clear_ready_file(path: Path) -> None:
    """An earlier service's file would say that this one is ready."""
    try:
        path.unlink(missing_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise LookawayError(
            f"cannot write {path}: {error.strerror}; choose another --ready-file"
        ) from None
