"""A topic to a board, each message once.

Every post names the offsets before and after its events, and the board takes it only if it is at the first. So nothing
waits here to be lost: after any failure, the sender reads on from the board's offsets.

The next post travels while the board counts one. If it fails, or overtakes that one, it is made again in its turn.

No offset moves until the board has counted an event of this run, so that wrong options pass over no message for good.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from countmin.client.connection import ServiceError, TemporaryError, keep_trying
from countmin.client.outbox import JSON_LINES, Outbox, once, tally_of
from countmin.client.posts import Posts, TopicPiece
from countmin.errors import InputError
from countmin.pipeline.rows import Rows
from countmin.storage.offsets import Offsets

MOVED = 412
UNDER_WAY = 2  # posts
PIECE = 896 << 10  # bytes of events and offsets; with its last event, a post is then within the 1 MiB that nginx takes
REPORT_EVERY = 2  # seconds between two posts while there are no events, which bring the offsets and the lag
STAND_BY = 3  # seconds for which another sender must have moved no offset
TICK = 0.1  # seconds between two looks at whether the rows have been stopped
LAST_WAIT = 2  # seconds for the answer to a post, once the rows have been stopped


class _StoppedError(Exception):
    pass


class _Post(NamedTuple):
    request: tuple[str, str, bytes, dict[str, str]]
    piece: TopicPiece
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
        self._source, self._has_said_moved, self._has_counted = "", False, False
        self._stored: Offsets | None = None
        self._to_try: SimpleQueue[_Post | None] = SimpleQueue()

    def run(self) -> None:
        """Until the rows end or are stopped."""
        for _ in range(UNDER_WAY):  # daemons, since a post that is given up loses nothing
            threading.Thread(target=self._try_posts, name="countmin topic", daemon=True).start()
        try:
            with contextlib.suppress(_StoppedError):
                while not self._send():
                    self._stand_by()
        finally:
            for _ in range(UNDER_WAY):
                self._to_try.put(None)

    def _try_posts(self) -> None:
        while post := self._to_try.get():
            try:
                post.first_try.set_result(self._connections.ask(*post.request))
            except Exception as error:
                post.first_try.set_exception(error)

    def _send(self) -> bool:
        """Return False if the board has other offsets than this sender left it with."""
        try:
            with contextlib.closing(self._posts.of_topic(self._fetch_offsets, PIECE)) as pieces:
                self._post_all(pieces)
        except ServiceError as error:
            if error.status != MOVED:
                raise
            return False
        return True

    def _post_all(self, pieces: Iterable[TopicPiece | None]) -> None:
        due, unsent, under_way, fault = 0.0, None, deque[_Post](), None
        try:
            for piece in pieces:
                unsent = piece or unsent
                if piece and (piece.events or time.monotonic() >= due):
                    under_way.append(self._begin(piece))
                    due, unsent = time.monotonic() + REPORT_EVERY, None
                most = UNDER_WAY if self._has_counted else 1
                while under_way and (len(under_way) >= most or under_way[0].first_try.done()):
                    self._finish(under_way.popleft())
                self._meanwhile()
        except InputError as error:
            fault = error
        while under_way:
            self._finish(under_way.popleft())
        if unsent:
            self._finish(self._begin(unsent))
        if fault:
            raise fault

    def _fetch_offsets(self, source: str) -> Offsets | None:
        path = f"/offsets?{urlencode({'source': source})}"
        answer = self._ask(lambda: self._connections.ask("GET", path))  # no `meanwhile`: the reading thread may be here
        try:
            self._source, self._stored = source, msgspec.convert(answer["offsets"], Offsets | None, str_keys=True)
        except (KeyError, TypeError, msgspec.ValidationError):
            raise self._connections.not_a_service(answer) from None
        return self._stored

    def _begin(self, piece: TopicPiece) -> _Post:
        after, lag, lag_as_of = piece.progress
        before = self._stored and self._stored.without_marks()
        advance = {
            "before": before,
            "after": after,
            "lag": lag,
            "lag_age": time.monotonic() - lag_as_of,
            "if_counted": not self._has_counted,
        }
        request = "POST", "/offsets", b"\n".join([msgspec.json.encode(advance), piece.lines]), once(JSON_LINES)
        self._to_try.put(post := _Post(request, piece, Future()))
        self._stored = after if self._has_counted else self._stored
        return post

    def _finish(self, post: _Post) -> None:
        while not post.first_try.done() and wait([post.first_try], TICK).not_done:
            if self._rows.stopped and wait([post.first_try], LAST_WAIT).not_done:
                raise _StoppedError
            self._meanwhile()
        try:
            answer = post.first_try.result()
        except ServiceError:
            answer = self._ask(lambda: self._connections.ask(*post.request), self._meanwhile)
        tally = tally_of(answer, post.piece.events, self._connections)
        self._outbox.add_to_tally(tally)
        if not self._has_counted and (tally.accepted or tally.repeats):
            self._has_counted, self._stored = True, post.piece.progress.offsets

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

    def _ask(self, request: Callable[[], Any], meanwhile: Callable[[], None] = lambda: None) -> Any:
        """Make a request through any outage that the sender has the patience for, unless the rows are stopped."""

        def pause(error: TemporaryError, seconds: float) -> None:
            end = time.monotonic() + seconds
            while not self._rows.stopped:
                meanwhile()
                if (left := end - time.monotonic()) <= 0:
                    return
                time.sleep(min(left, TICK))
            raise _StoppedError

        return keep_trying(
            request,
            self._patience,
            pause=pause,
            on_outage=lambda error: self._say(f"{error}; trying again"),
            on_recovery=lambda: self._say(f"{self._connections.url} takes events again"),
        )
