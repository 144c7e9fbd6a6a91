"""Who may ask. Without a token, only programs on this machine, and not the pages of other sites in its browsers."""

import hmac
import ipaddress
import re
from collections.abc import Callable
from reprlib import repr as brief

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PUBLIC = re.compile(r"/(healthz|openapi\.json|static/[\w.-]+)?")  # these hold no data
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d*)?")
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    """Whether this name or address can only ever mean the machine that uses it.

    >>> [is_loopback(host) for host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "127.0.0.1.example.com")]
    [True, True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, refuse: Callable[[HTTPException], ASGIApp]) -> None:
        self._app, self._token, self._refuse = app, token, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope))
        await (self._refuse(refusal) if refusal else self._app)(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> HTTPException | None:
        host = headers.get("host", "localhost")  # a browser always sends one
        # A page whose own name was rebound to this machine counts as the same origin, but it has no token.
        if not self._token and not ((name := _HOST.fullmatch(host)) and is_loopback(name[1] or name[2] or "")):
            reason = f"without a token this server answers to localhost only, not {brief(host)}; set COUNTMIN_TOKEN"
            return HTTPException(403, reason)
        if _PUBLIC.fullmatch(path):
            return None
        foreign_origin = headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}")
        if foreign_origin or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return HTTPException(403, "a page of another origin may not use this server; call it from your back end")
        if self._token and not self._has_token(headers.get("authorization", ""), self._token):
            reason = "the token is missing or wrong; send the server's COUNTMIN_TOKEN as 'Authorization: Bearer TOKEN'"
            return HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        return None

    @staticmethod
    def _has_token(authorization: str, token: str) -> bool:
        scheme, _, given = authorization.partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
