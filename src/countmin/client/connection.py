"""Requests to one board of a service, the errors that they end in, and the loop that makes them again.

No redirect is followed and no proxy is asked, so the token goes to one host only.
"""

import json
import math
import os
import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from reprlib import repr as brief
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import urllib3

from countmin.server.boards.limits import check_name
from countmin.text.zones import zone_named

MOST_IDLE = 8  # connections that are kept open
FIRST_PAUSE = 0.05  # seconds between the first two tries of a request; each later pause is twice as long
LONGEST_PAUSE = 1.0  # seconds, unless the service asks for more
LONGEST_RETRY_AFTER = 30  # seconds, whatever it asks for
EXAMPLE = "give the service's address, such as http://localhost:8080"

_Answer = TypeVar("_Answer")


class ServiceError(OSError):
    """The service could not be reached, or refused a request.

    `status` is the HTTP status, or None without an answer. `lost` is the number of events that were given up.
    """

    def __init__(self, message: str, status: int | None = None, lost: int = 0) -> None:
        super().__init__(message)
        self.status = status
        self.lost = lost


class TemporaryError(ServiceError):
    """A request failed, and may succeed if it is made again."""

    retry_after = 0  # seconds for which the service has asked to be left alone


def keep_trying(
    request: Callable[[], _Answer],
    patience: float,
    *,
    pause: Callable[[TemporaryError, float], None] = lambda error, seconds: time.sleep(seconds),
    on_outage: Callable[[TemporaryError], None] = lambda error: None,
    on_recovery: Callable[[], None] = lambda: None,
    is_urgent: Callable[[], bool] = lambda: True,
) -> _Answer:
    """Make a request again after each TemporaryError, and return its answer. After `patience` seconds, raise the error.

    That time runs from the first try that fails while `is_urgent()`. Until then, there is no limit.

    `pause` is given the error and the seconds to wait before the next try, and may raise to end the tries.
    `on_outage` is called before the first pause, and `on_recovery` if a try succeeds after that.
    """
    deadline = math.inf
    backoff = FIRST_PAUSE
    has_failed = False
    while True:
        began = time.monotonic()
        try:
            answer = request()
            break
        except TemporaryError as error:
            if is_urgent():
                deadline = min(deadline, began + patience)
            if (time_left := deadline - time.monotonic()) <= 0:
                raise
            if not has_failed:
                on_outage(error)
            has_failed = True
            jittered = backoff * random.SystemRandom().uniform(0.5, 1)  # so that senders do not all return at once
            pause(error, max(min(jittered, time_left), error.retry_after))
            backoff = min(2 * backoff, LONGEST_PAUSE)
    if has_failed:
        on_recovery()
    return answer


@dataclass(frozen=True)
class Address:
    """The service that has a board, the board's name and the token for it. `url` has no slash at its end."""

    url: str
    board: str | None
    token: str = field(repr=False)

    @classmethod
    def checked(cls, url: str, board: str | None, token: str | None) -> Self:
        """Check what a user gave, and return it as an address. The token defaults to COUNTMIN_TOKEN."""
        if not isinstance(url, str):
            raise TypeError(f"the URL must be text, not {type(url).__name__}; {EXAMPLE}")
        if re.search("[@?#]", url):  # it may hold a secret, so it is not shown
            raise ValueError(f"the URL can have no user, query or fragment; {EXAMPLE}, and the token in COUNTMIN_TOKEN")
        if not _is_http_url(url):
            raise ValueError(f"{url[:200]!r} is no URL; {EXAMPLE}")
        if board is not None:
            check_name(board)
        token = (os.environ.get("COUNTMIN_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch("[ -~]*", token):
            raise ValueError("a token travels in a header, so it must be printable ASCII; give the service's own")
        return cls(url.rstrip("/"), board, token)


def _is_http_url(url: str) -> bool:
    if re.search(r"[\0- \x7f]", url):
        return False
    try:
        parts = urlsplit(url)
        host = (parts.hostname or "").encode("idna")
        return parts.scheme in ("http", "https") and bool(host) and parts.port != 0 and parts.path.isascii()
    except ValueError:
        return False


class Connections:
    """A pool of connections to one board, through which any number of threads may make requests at once.

    A request fails after `timeout` seconds of silence.
    """

    def __init__(self, address: Address, timeout: float) -> None:
        self.url = address.url
        self._board_url = f"{address.url}/boards/{address.board or 'default'}"
        self._headers = {"Authorization": f"Bearer {address.token}"} if address.token else {}
        self._pool = urllib3.PoolManager(maxsize=MOST_IDLE, timeout=timeout, retries=False)

    def close(self) -> None:
        self._pool.clear()

    def ask(self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> Any:
        """Make a request, and return the JSON of its answer."""
        answer = self.request(method, path, body, headers)
        try:
            return json.loads(answer)
        except ValueError:
            raise self.not_a_service(answer) from None

    def zone(self, patience: float = 0) -> tzinfo | None:
        """Return the board's time zone, which it has only with a history. Keep asking for `patience` seconds."""
        settings = keep_trying(lambda: self.ask("GET", ""), patience)
        return zone_named(settings["timezone"]) if isinstance(settings, dict) and "timezone" in settings else None

    @contextmanager
    def download(self, path: str) -> Iterator[urllib3.BaseHTTPResponse]:
        """Give the answer to a GET, to be read as it comes. `path` follows the service's address, not the board's."""
        try:
            reply = self._exchange("GET", self.url + path, headers=self._headers, redirect=False, preload_content=False)
            with closing(reply):
                if reply.status != 200:
                    raise self._refusal(reply)
                yield reply
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None

    def not_a_service(self, answer: object) -> ServiceError:
        """Return the error for an answer that a countmin service would not have given."""
        return ServiceError(f"{self.url} is no countmin service: it answered {brief(answer)}; check the URL", 200)

    def request(self, method: str, path: str, body: bytes | None = None, headers: Mapping[str, str] = {}) -> bytes:
        """Make a request, and return the body of its answer. `path` follows the board's address.

        The request must be one that can safely be made twice, as it is if a kept connection turns out to be closed.
        """
        content_type = {} if body is None else {"Content-Type": "application/json"}
        headers = {**self._headers, **content_type, **headers}
        try:
            reply = self._exchange(method, self._board_url + path, body=body, headers=headers, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise self._unreachable(error) from None
        if not 200 <= reply.status < 300:
            raise self._refusal(reply)
        return reply.data

    def _exchange(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:
        with suppress(urllib3.exceptions.ProtocolError):  # the other side closed an idle connection as it was used
            return self._pool.request(method, url, **options)
        return self._pool.request(method, url, **options)

    def _unreachable(self, error: BaseException) -> TemporaryError:
        """Return the error for a request without an answer. It names the first cause, which urllib3 wraps in others."""
        while earlier := error.__cause__ or error.__context__:
            error = earlier
        if isinstance(error, OSError) and error.strerror:
            cause = error.strerror
        else:
            cause = str(error).strip()[:200] or type(error).__name__
        return TemporaryError(f"cannot reach {self.url} ({cause})")

    def _refusal(self, reply: urllib3.BaseHTTPResponse) -> ServiceError:
        """Return the error for an answer that is no success. It is temporary for 408, 429 and 5xx."""
        status = reply.status
        message = f"{self.url} answered {status}: {_reason_of(reply)[:500]}"
        if status not in (408, 429) and status < 500:
            return ServiceError(message, status)
        error = TemporaryError(message, status)
        if re.fullmatch("[0-9]{1,6}", seconds := reply.headers.get("Retry-After", "")):
            error.retry_after = min(int(seconds), LONGEST_RETRY_AFTER)
        return error


def _reason_of(reply: urllib3.BaseHTTPResponse) -> str:
    """Return why a request was refused, with the way out where one is known."""
    reason = reply.reason or ""
    with suppress(ValueError, TypeError, KeyError):
        reason = str(json.loads(reply.data)["error"])
    if 300 <= reply.status < 400:
        return f"a redirect to {reply.headers.get('Location', '')!r}, which is not followed; give the final address"
    if reply.status == 401:
        return "the token is missing or wrong; set COUNTMIN_TOKEN to the service's own"
    if reply.status == 404 and reason == reply.reason:  # not the service's own words, as for a board that it lacks
        return f"{reason}; {EXAMPLE}, without the path of a board or a request"
    return reason
