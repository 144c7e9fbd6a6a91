"""Who may ask. Without a token, only programs on this machine, and not the pages of other sites in its browsers.

With tokens, one may do everything and the other may only read. Only the second is of use to a page of another origin,
since whatever a page holds, its visitors have. A board's public list needs neither.
"""

import enum
import hmac
import ipaddress
import re
from collections.abc import Callable
from reprlib import repr as brief
from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_WITHOUT_DATA = re.compile(r"/(healthz|openapi\.json|static/[\w.-]+)?")
_PUBLIC_LIST = re.compile(r"(/boards/[^/]+)?/public")
_SENT_UNASKED = ("GET", "HEAD", "POST")  # another origin's page needs leave for other methods, and gets none
_HOST = re.compile(r"(?:\[(.*)\]|([^:]*))(?::\d*)?")
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
    (b"cache-control", b"no-store"),
]
_ANY_ORIGIN = (b"access-control-allow-origin", b"*")
_PUBLIC_HEADERS = [
    *(header for header in _HEADERS if header[0] not in (b"cross-origin-resource-policy", b"cache-control")),
    (b"cache-control", b"max-age=1"),
    _ANY_ORIGIN,
]
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET",
    "Access-Control-Allow-Headers": "Authorization",
    "Access-Control-Max-Age": "7200",
}


class Right(enum.IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


class Tokens(NamedTuple):
    """There is a `read` token only beside a `write` one."""

    write: str | None = None
    read: str | None = None

    def right_of(self, authorization: str) -> Right:
        if not self.write:
            return Right.WRITE
        scheme, _, given = authorization.partition(" ")
        for right, token in ((Right.WRITE, self.write), (Right.READ, self.read)):
            if token and scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()):
                return right
        return Right.NONE


def is_loopback(host: str) -> bool:
    """Whether this name or address can only ever mean the machine that uses it.

    >>> [is_loopback(host) for host in ("localhost", "127.0.0.1", "::1", "0.0.0.0", "127.0.0.1.example.com")]
    [True, True, True, False, False]
    """
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class AccessCheck:
    """Lets a request through with its Right in `scope["right"]`, or answers it with `refuse`."""

    def __init__(self, app: ASGIApp, tokens: Tokens, refuse: Callable[[HTTPException], ASGIApp]) -> None:
        self._app, self._tokens, self._refuse = app, tokens, refuse
        self._headers = [*_HEADERS, _ANY_ORIGIN] if tokens.read else _HEADERS

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
            await send(message)

        if scope["method"] in ("GET", "HEAD") and _PUBLIC_LIST.fullmatch(scope["path"]):
            scope["right"], added = Right.NONE, _PUBLIC_HEADERS
            await self._app(scope, receive, send_with_headers)
            return
        headers, app, added = Headers(scope=scope), self._app, self._headers
        scope["right"] = self._tokens.right_of(headers.get("authorization", ""))
        if self._tokens.read and scope["method"] == "OPTIONS" and "access-control-request-method" in headers:
            app = Response(None, 204, _PREFLIGHT)
        elif refusal := self._refusal(scope["method"], scope["path"], headers, scope["right"]):
            app = self._refuse(refusal)
        await app(scope, receive, send_with_headers)

    def _refusal(self, method: str, path: str, headers: Headers, right: Right) -> HTTPException | None:
        host = headers.get("host", "localhost")  # a browser always sends one
        # A page whose own name was rebound to this machine counts as the same origin, but it has no token.
        if not self._tokens.write and not ((name := _HOST.fullmatch(host)) and is_loopback(name[1] or name[2] or "")):
            reason = f"without a token this server answers to localhost only, not {brief(host)}; set COUNTMIN_TOKEN"
            return HTTPException(403, reason)
        if _WITHOUT_DATA.fullmatch(path) or right is Right.READ:
            return None
        # A proxy may have changed the host, so the origin is compared only where a browser says and enforces nothing.
        is_checked_by_browser = "sec-fetch-site" in headers or method not in _SENT_UNASKED
        is_own = is_checked_by_browser or headers.get("origin", f"http://{host}") in (
            f"http://{host}",
            f"https://{host}",
        )
        if not is_own or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            reason = "a page of another origin may only read: the public list, or with COUNTMIN_READ_TOKEN"
            return HTTPException(403, reason)
        if right is Right.NONE:
            reason = "the token is missing or wrong; send the server's COUNTMIN_TOKEN as 'Authorization: Bearer TOKEN'"
            return HTTPException(401, reason, {"WWW-Authenticate": "Bearer"})
        return None
