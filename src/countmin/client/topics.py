"""A topic to a board, each message once.

Every post names the offsets before and after its events, and the board takes it only if it is at the first. So nothing
waits here to be lost: after any failure, the sender reads on from the board's offsets.
"""

import contextlib
import time
from collections.abc import Callable
from typing import Any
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
        due, unsent = 0.0, None
        try:
            with contextlib.closing(self._posts.of_topic(self._fetch_offsets, PIECE)) as pieces:
                for piece in pieces:
                    unsent = piece or unsent
                    if piece and (piece.events or time.monotonic() >= due):
                        self._post(piece)
                        due, unsent = time.monotonic() + REPORT_EVERY, None
                    self._meanwhile()
            if unsent:
                self._post(unsent)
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

    def _post(self, piece: TopicPiece) -> None:
        """No offset moves before a row has been counted, so that wrong options pass over no message for good."""
        after, lag = piece.progress
        if not self._rows.counted:
            after = self._stored or msgspec.structs.replace(after, next={})
        body = b"\n".join([msgspec.json.encode({"before": self._stored, "after": after, "lag": lag}), piece.lines])
        answer = self._ask("POST", "/offsets", body, once(JSON_LINES))
        self._outbox.add_to_tally(tally_of(answer, piece.events, self._connections))
        self._stored = after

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
