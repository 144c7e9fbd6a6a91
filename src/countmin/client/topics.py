"""A topic to a board, each message once.

Every post names the offsets before and after its events, and the board takes it only if it is at the first. So nothing
waits here to be lost: after any failure, the sender reads on from the board's offsets.

The next post travels while the board counts one. If it fails, or overtakes that one, it is made again in its turn.
"""

import contextlib
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from countmin.client.connection import ServiceError, TemporaryError
from countmin.client.outbox import JSON_LINES, Outbox, once, tally_of
from countmin.offsets import Offsets
from countmin.pipeline.posts import Posts, TopicPiece
from countmin.pipeline.rows import Rows

MOVED = 412
PIECE = 896 << 10  # bytes; with its offsets and its last event, a post is then within the 1 MiB that nginx takes
REPORT_EVERY = 2  # seconds between two posts while there are no events, which bring the offsets and the lag
STAND_BY = 3  # seconds for which another sender must have moved no offset


class _StoppedError(Exception):
    pass


class _Post(NamedTuple):
    request: tuple[str, str, bytes, dict[str, str]]
    events: int
    first_try: Future[Any]


class TopicSender:
    """It tells `say` of outages, calls `meanwhile` while it waits, and adds to the tally of the outbox."""

    def __init__(
        self,
        rows: Rows,
        posts: Posts,
        outbox: Outbox,
        patience: float,
        say: Callable[[str], None],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        self._rows, self._posts, self._outbox, self._connections = rows, posts, outbox, outbox.connections
        self._patience, self._say, self._meanwhile = patience, say, meanwhile
        self._source, self._has_said_moved = "", False
        self._stored: Offsets | None = None

    def run(self) -> None:
        """Until the rows end or are stopped."""
        with contextlib.suppress(_StoppedError):
            while not self._send():
                self._stand_by()

    def _send(self) -> bool:
        """Return False if the board has other offsets than this sender left it with."""
        due, unsent, under_way = 0.0, None, deque[_Post]()
        pieces = self._posts.of_topic(self._fetch_offsets, PIECE)
        try:
            with ThreadPoolExecutor(2, "countmin topic") as first_tries, contextlib.closing(pieces):
                for piece in pieces:
                    unsent = piece or unsent
                    if piece and (piece.events or time.monotonic() >= due):
                        under_way.append(self._begin(piece, first_tries))
                        due, unsent = time.monotonic() + REPORT_EVERY, None
                    while under_way and (len(under_way) > 1 or under_way[0].first_try.done()):
                        self._finish(under_way.popleft())
                    self._meanwhile()
                while under_way:
                    self._finish(under_way.popleft())
                if unsent:
                    self._finish(self._begin(unsent, first_tries))
        except ServiceError as error:
            if error.status != MOVED:
                raise
            return False
        return True

    def _fetch_offsets(self, source: str) -> Offsets | None:
        answer = self._ask("GET", f"/offsets?{urlencode({'source': source})}")
        try:
            self._source, self._stored = source, msgspec.convert(answer["offsets"], Offsets | None, str_keys=True)
        except (KeyError, TypeError, msgspec.ValidationError):
            raise self._connections.not_a_service(answer) from None
        return self._stored

    def _begin(self, piece: TopicPiece, first_tries: ThreadPoolExecutor) -> _Post:
        """No offset moves before a row has been counted, so that wrong options pass over no message for good."""
        before, (after, lag) = self._stored, piece.progress
        self._stored = after if self._rows.counted else before or msgspec.structs.replace(after, next={})
        body = b"\n".join([msgspec.json.encode({"before": before, "after": self._stored, "lag": lag}), piece.lines])
        request = "POST", "/offsets", body, once(JSON_LINES)
        return _Post(request, piece.events, first_tries.submit(self._connections.ask, *request))

    def _finish(self, post: _Post) -> None:
        try:
            answer = post.first_try.result()
        except ServiceError:
            answer = self._ask(*post.request)
        self._outbox.add_to_tally(tally_of(answer, post.events, self._connections))

    def _stand_by(self) -> None:
        if not self._has_said_moved:
            self._say("another sender or a restore has moved the board's offsets; going on from them once they rest")
        self._has_said_moved = True
        seen, resting_since = self._fetch_offsets(self._source), time.monotonic()
        while time.monotonic() < resting_since + STAND_BY:
            self._check_stop()
            time.sleep(0.25)
            if self._fetch_offsets(self._source) != seen:
                seen, resting_since = self._stored, time.monotonic()

    def _check_stop(self) -> None:
        self._meanwhile()
        if self._rows.stopped:
            raise _StoppedError

    def _ask(self, method: str, path: str, body: bytes | None = None, headers: dict[str, str] | None = None) -> Any:
        has_failed = False

        def on_failure(error: TemporaryError) -> None:
            nonlocal has_failed
            if not has_failed:
                self._say(f"{error}; trying again")
            has_failed = True
            if self._rows.stopped:
                raise _StoppedError
            if body is not None:  # the offsets are asked for by the thread that reads
                self._meanwhile()

        deadline = time.monotonic() + self._patience
        answer = self._connections.ask_until(deadline, method, path, body, headers or {}, on_failure)
        if has_failed:
            self._say(f"{self._connections.url} takes events again")
        return answer
