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
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec

from countmin.client.connection import ServiceError, keep_trying
from countmin.client.outbox import JSON_LINES, Outbox, once, tally_of
from countmin.client.row_encoder import RowEncoder
from countmin.client.topic_pieces import TopicPiece
from countmin.errors import InputError
from countmin.pipeline.rows import Rows
from countmin.storage.offsets import Offsets

OFFSETS_MOVED = 412  # the status with which a board refuses a post that begins at other offsets than it has
MOST_UNDER_WAY = 2  # posts
PIECE_BYTES = 896 << 10  # of events and offsets; with its last event, a post is then within the 1 MiB that nginx takes
REPORT_EVERY = 2  # seconds between two posts while there are no events, which bring the offsets and the lag
STAND_BY = 3  # seconds for which another sender must have moved no offset
STAND_BY_POLL = 0.25  # seconds between two looks at those offsets
TICK = 0.1  # seconds between two looks at whether the rows have been stopped
LAST_WAIT = 2  # seconds for the answer to a post, once the rows have been stopped

_MOVED = "another sender or a restore has moved the board's offsets; going on from them once they rest"


class _StoppedError(Exception):
    """The rows were stopped while the sender was waiting for the service."""


class _Post(NamedTuple):
    request: Callable[[], Any]  # makes the post, and returns its answer
    piece: TopicPiece
    first_try: Future[Any]  # which another thread makes


class TopicSender:
    """Posts the rows of a topic to a board, and adds the answers to the tally of an outbox.

    It tries each request for `patience` seconds, tells `say` of outages, and calls `meanwhile` while it waits.
    """

    def __init__(
        self,
        rows: Rows,
        encoder: RowEncoder,
        outbox: Outbox,
        patience: float,
        say: Callable[[str], None],
        meanwhile: Callable[[], None] = lambda: None,
    ) -> None:
        self._rows = rows
        self._encoder = encoder
        self._outbox = outbox
        self._connections = outbox.connections
        self._patience = patience
        self._say = say
        self._meanwhile = meanwhile
        self._source = ""  # the name under which the board stores the topic's offsets
        self._board_offsets: Offsets | None = None  # those that it will have after the posts that are under way
        self._has_counted = False  # whether it has counted an event of this run
        self._to_try: SimpleQueue[_Post | None] = SimpleQueue()  # None ends a thread

    def run(self) -> None:
        """Post the rows until they end or are stopped."""
        for _ in range(MOST_UNDER_WAY):  # daemons, since a post that is given up loses nothing
            threading.Thread(target=self._make_first_tries, name="countmin topic", daemon=True).start()
        try:
            with contextlib.suppress(_StoppedError):
                if self._send():
                    return
                self._say(_MOVED)
                self._stand_by()
                while not self._send():
                    self._stand_by()
        finally:
            for _ in range(MOST_UNDER_WAY):
                self._to_try.put(None)

    def _make_first_tries(self) -> None:
        while post := self._to_try.get():
            try:
                post.first_try.set_result(post.request())
            except Exception as error:
                post.first_try.set_exception(error)

    def _send(self) -> bool:
        """Post the rows from the board's offsets on. Return False as soon as something else has moved those."""
        try:
            with contextlib.closing(self._encoder.of_topic(self._fetch_offsets, PIECE_BYTES)) as pieces:
                self._post_all(pieces)
        except ServiceError as error:
            if error.status != OFFSETS_MOVED:
                raise
            return False
        return True

    def _post_all(self, pieces: Iterable[TopicPiece | None]) -> None:
        """Post each piece with events, and now and then one without. A fault in the input is raised after the rest."""
        under_way: deque[_Post] = deque()
        report_due = 0.0
        unreported: TopicPiece | None = None  # the last piece, if it had no events and was not posted
        fault = None
        try:
            for piece in pieces:
                if piece and (piece.events or time.monotonic() >= report_due):
                    under_way.append(self._begin(piece))
                    report_due = time.monotonic() + REPORT_EVERY
                    unreported = None
                elif piece:
                    unreported = piece
                most = MOST_UNDER_WAY if self._has_counted else 1  # until then, only the answer tells the next offsets
                while under_way and (len(under_way) >= most or under_way[0].first_try.done()):
                    self._finish(under_way.popleft())
                self._meanwhile()
        except InputError as error:
            fault = error
        while under_way:
            self._finish(under_way.popleft())
        if unreported:
            self._finish(self._begin(unreported))
        if fault:
            raise fault

    def _fetch_offsets(self, source: str) -> Offsets | None:
        """Ask the board how far it has counted a source, and remember that for the next post."""
        path = f"/offsets?{urlencode({'source': source})}"
        answer = self._ask(partial(self._connections.ask, "GET", path))  # no `meanwhile`: a reading thread may be here
        try:
            self._board_offsets = msgspec.convert(answer["offsets"], Offsets | None, str_keys=True)
        except (KeyError, TypeError, msgspec.ValidationError):
            raise self._connections.not_a_service(answer) from None
        self._source = source
        return self._board_offsets

    def _begin(self, piece: TopicPiece) -> _Post:
        """Hand the post of a piece to a thread, for its first try."""
        advance = {
            "before": self._board_offsets and self._board_offsets.without_marks(),
            "after": piece.progress.offsets,
            "lag": piece.progress.lag,
            "lag_age": time.monotonic() - piece.progress.lag_as_of,
            "if_counted": not self._has_counted,
        }
        body = b"\n".join([msgspec.json.encode(advance), piece.lines])
        post = _Post(partial(self._connections.ask, "POST", "/offsets", body, once(JSON_LINES)), piece, Future())
        self._to_try.put(post)
        if self._has_counted:
            self._board_offsets = piece.progress.offsets
        return post

    def _finish(self, post: _Post) -> None:
        """Wait for a post's first try, make the post again if that failed, and take note of the answer."""
        while not post.first_try.done() and wait([post.first_try], TICK).not_done:
            if self._rows.stopped and wait([post.first_try], LAST_WAIT).not_done:
                raise _StoppedError
            self._meanwhile()
        try:
            answer = post.first_try.result()
        except ServiceError:
            answer = self._ask(post.request, self._meanwhile)
        tally = tally_of(answer, post.piece.events, self._connections)
        self._outbox.add_to_tally(tally)
        if not self._has_counted and (tally.accepted or tally.repeats):
            self._has_counted = True
            self._board_offsets = post.piece.progress.offsets

    def _stand_by(self) -> None:
        """Wait until the board's offsets have not moved for STAND_BY seconds."""
        seen = self._fetch_offsets(self._source)
        resting_since = time.monotonic()
        while time.monotonic() < resting_since + STAND_BY:
            self._sleep(STAND_BY_POLL, self._meanwhile)
            if (offsets := self._fetch_offsets(self._source)) != seen:
                seen = offsets
                resting_since = time.monotonic()

    def _sleep(self, seconds: float, meanwhile: Callable[[], None]) -> None:
        """Wait for so long, unless the rows are stopped."""
        end = time.monotonic() + seconds
        while not self._rows.stopped:
            meanwhile()
            if (left := end - time.monotonic()) <= 0:
                return
            time.sleep(min(left, TICK))
        raise _StoppedError

    def _ask(self, request: Callable[[], Any], meanwhile: Callable[[], None] = lambda: None) -> Any:
        """Make a request through any outage that the sender has the patience for, unless the rows are stopped."""
        return keep_trying(
            request,
            self._patience,
            pause=lambda error, seconds: self._sleep(seconds, meanwhile),
            on_outage=lambda error: self._say(f"{error}; trying again"),
            on_recovery=lambda: self._say(f"{self._connections.url} takes events again"),
        )
