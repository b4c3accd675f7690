"""Who may call the API or open the page."""

import base64
import hashlib
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send
from yarl import URL

from lookaway.core.errors import BadKey, ForeignSite
from lookaway.core.settings import is_loopback
from lookaway.protocol.error_replies import error_reply


class Guard:
    """Refuses other sites, and callers without a key. Sets `request.state.tenant`.

    With no keys the service is on loopback, where a `Host` that is not is a rebound domain.
    """

    def __init__(
        self,
        app: ASGIApp,
        keys: Collection[str],
        open_paths: Collection[str] = (),
        challenge: str = "Bearer",
    ):
        self._app, self._open_paths, self._challenge = app, open_paths, challenge
        self._tenants = {tenant_of(key) for key in keys}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] != "lifespan":
            try:
                tenant = self._check(Headers(scope=scope), scope["path"])
                scope.setdefault("state", {})["tenant"] = tenant
            except (BadKey, ForeignSite) as error:
                app = reply = error_reply(error)
                if isinstance(error, BadKey):
                    reply.headers["WWW-Authenticate"] = self._challenge
        await app(scope, receive, send)

    def _check(self, headers: Headers, path: str) -> str:
        host, origin = headers.get("host", ""), headers.get("origin")
        if origin is not None and origin.partition("://")[2] != host:
            raise ForeignSite("pages of other sites may not call this service; call from a server")
        if not self._tenants:
            if not _names_loopback(host):
                raise ForeignSite(
                    "the Host header is not loopback; use localhost, or set LOOKAWAY_API_KEYS"
                )
            return ""
        if path in self._open_paths:
            return ""
        if (tenant := tenant_of(presented_key(headers.get("authorization", "")))) in self._tenants:
            return tenant
        raise BadKey("the API key is missing or wrong; send `Authorization: Bearer KEY`")


def presented_key(authorization: str) -> str:
    """A bearer token, or the password that a browser asked for."""
    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() != "basic":
        return credentials.strip()
    try:
        return base64.b64decode(credentials).decode().partition(":")[2]
    except ValueError:
        return ""


def tenant_of(key: str) -> str:
    """Comparing digests takes no time that depends on the key."""
    return hashlib.sha256(key.encode()).hexdigest()


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(URL(f"http://{host}").host or "")
    except ValueError:
        return False
