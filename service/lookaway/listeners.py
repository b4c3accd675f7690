"""The sockets of the API and the page."""

import contextlib
import socket

from lookaway.errors import LookawayError
from lookaway.ports import reserve_port, url_of
from lookaway.settings import Settings


class Listeners:
    """Holds the ports from its creation. Until it listens, another process can take them over."""

    def __init__(self, settings: Settings):
        self._host = settings.host
        self.api = self._reserve(settings.port, "--port")
        self.port: int = self.api.getsockname()[1]
        self.page = self._reserve_for_page(settings.page_port) if settings.page else None
        self.page_port: int | None = self.page.getsockname()[1] if self.page else None

    def listen(self) -> None:
        for reserved in filter(None, (self.api, self.page)):
            reserved.listen(2048)

    def announce(self, model: str, device: str) -> None:
        api = url_of(self.api)
        print(f"API:      {api}/v1 (reference at /docs)\nMetrics:  {api}/metrics")
        if self.page:
            print(f"Page:     {url_of(self.page)}")
        print(f"Model:    {model}, on the {device}", flush=True)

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
