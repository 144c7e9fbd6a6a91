"""Posts a message to the operator's address when a surge begins in a board's shortest window, and one when it ends.

One thread looks for surges and queues their messages on disk, and another delivers them. Neither is in the way of
a post. A message is sent again until it is taken, so a receiver may get one twice, with the same `id`.
"""

import contextlib
import dataclasses
import http.client
import json
import logging
import math
import re
import sqlite3
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

import countmin
from countmin import Alarms
from countmin.server.boards.alarm_messages import Content, Storm, beginning, ending
from countmin.server.boards.alarm_queue import AlarmQueue, QueuedAlarm
from countmin.server.boards.board import Board
from countmin.server.boards.errors import UnknownBoardError
from countmin.server.boards.registry import Boards
from countmin.server.boards.window import BoardWindow
from countmin.text import report
from countmin.text.units import HOUR, MINUTE
from countmin.trending.surges import CALM

PAUSE = 0.5  # seconds between two looks
PACE = 1.0  # the least seconds between two requests, which is what Slack allows
LONGEST_PAUSE = MINUTE  # seconds between two tries, unless the receiver asks for more
LONGEST_RETRY_AFTER = HOUR  # seconds
PATIENCE = 10  # seconds for the receiver to answer
REASON_LENGTH = 200  # characters of a refusal in the log
_REASON_BYTES = 64 * REASON_LENGTH  # that are read of one, since secrets are taken out before it is cut

log = logging.getLogger("countmin")


@contextlib.contextmanager
def announcing(boards: Boards, url: str, total: bool = True) -> Iterator[None]:
    """Send the boards' alarms to this address until the block ends. Without `total`, all traffic raises none."""
    stop = threading.Event()
    with contextlib.closing(AlarmQueue(boards.path)) as queue:
        watcher = _Watcher(boards, queue, total)
        sender = _Sender(boards, queue, url)
        threads = [threading.Thread(target=each.run, args=(stop,), daemon=True) for each in (watcher, sender)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(2)  # a delivery that takes longer is made again at the next start


class _Watch:
    """Looks for one board's surges, and makes their messages.

    `record` is what it needs to carry on after a restart, as JSON: the surges whose messages `take` has given, and
    those that are held for a summary. It is None for a board that has not been watched before, whose earlier surges
    are no news.
    """

    def __init__(self, board: Board, record: str | None, total: bool) -> None:
        self.record = record
        self._board = board
        self._total = total
        self._window: BoardWindow | None = None  # the one for which the record has been loaded
        self._looked_at = -math.inf  # where the newest bucket began at the last look
        self._look: Future[tuple[list[str], str]] | None = None
        self._has_failed = False

    def ask(self) -> Future[tuple[list[str], str]]:
        """Have the board's answering thread look for news, unless an earlier look has not been taken yet."""
        self._look = self._look or self._board.ask(self._messages)
        return self._look

    def take(self) -> list[str]:
        """Return the new messages, if the look has ended. After an error, the next look finds them again."""
        if not (self._look and self._look.done()):
            return []
        look, self._look = self._look, None
        if error := look.exception():
            if not self._has_failed:
                log.error("board %s: cannot look for surges; trying again", self._board.name, exc_info=error)
            self._has_failed = True
            self._window = None
            return []
        self._has_failed = False
        bodies, self.record = look.result()
        return bodies

    def _load_record(self, window: BoardWindow) -> None:
        """Carry on from the record. One that cannot be read is dropped, so that the next look begins afresh."""
        try:
            saved = json.loads(self.record or "{}")
            if isinstance(saved, list):  # as release 0.2 wrote it
                saved = {"raised": saved}
            self._storms = {event: Storm(**saved.get(event, {})) for event in ("began", "ended")}
            self._alarms = Alarms(window, total=self._total, raised=saved.get("raised"))
        except (ValueError, TypeError, AttributeError):
            self.record = None
            raise
        self._window = window

    def _messages(self) -> tuple[list[str], str]:
        """Return the bodies of the messages that are due, and the record that includes them."""
        news = [each for each in self._news() if not _hides(self._board, each["key"])]
        now = self._board.clock()
        bodies: list[str] = []
        for event, storm in self._storms.items():
            contents = [each for each in news if each["event"] == event]
            bodies += map(report.dumps, storm.messages(contents, now))
        storms = {event: dataclasses.asdict(storm) for event, storm in self._storms.items()}
        return bodies, json.dumps({"raised": self._alarms.raised} | storms)

    def _news(self) -> list[Content]:
        """Return what to say of the surges that have begun or ended since the last look.

        A surge that a backfill shows to have been over by the last look is no news.
        """
        window = self._board.windows[0]
        with window.held():
            if window is not self._window:
                self._load_record(window)
            fresh, ended = self._alarms.fresh(), self._alarms.ended()
            over_by = self._looked_at - (CALM - 0.5) * window.bucket  # the half keeps it clear of any rounding
            self._looked_at = window.newest_start
        long_over = {(each.key, each.since) for each in ended if each.end < over_by}
        stale = long_over & {(each.key, each.since) for each in fresh}

        name = self._board.name
        news = [beginning(name, spike, window.bucket) for spike in fresh if (spike.key, spike.since) not in stale]
        for surge in ended:
            is_wanted = self._total or surge.key is not None
            if is_wanted and (surge.key, surge.since) not in stale:
                news.append(ending(name, surge, window.bucket))
        return news


class _Watcher:
    """Has every board look for surges, and puts their messages in the queue.

    A board that is slow to look is passed over until it has, so that it holds up no other's alarms.
    """

    def __init__(self, boards: Boards, queue: AlarmQueue, total: bool) -> None:
        self._boards = boards
        self._queue = queue
        self._total = total
        self._stored_records = queue.raised()
        self._unstored_bodies: list[str] = []
        self._watches = {board: _Watch(board, self._stored_records.get(board.name), total) for board in boards}

    def run(self, stop: threading.Event) -> None:
        while True:
            with contextlib.suppress(sqlite3.Error):  # the disk is full, which the boards report
                self._look()
            if stop.wait(PAUSE):
                return

    def _look(self) -> None:
        self._watches = {board: self._watches.get(board) or _Watch(board, None, self._total) for board in self._boards}
        looks = []
        for watch in self._watches.values():
            with contextlib.suppress(UnknownBoardError):
                looks.append(watch.ask())
        wait(looks, PAUSE)
        for watch in self._watches.values():
            self._unstored_bodies += watch.take()
        records = {board.name: watch.record for board, watch in self._watches.items() if watch.record}
        if self._unstored_bodies or records != self._stored_records:
            self._queue.add(self._unstored_bodies, records, time.time())
            self._unstored_bodies = []
            self._stored_records = records


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """Follow no redirect, since that would turn the POST into a GET and lose the message."""


class _Sender:
    """Delivers the queue's messages one at a time, and pauses for longer while the receiver fails."""

    def __init__(self, boards: Boards, queue: AlarmQueue, url: str) -> None:
        self._boards = boards
        self._queue = queue
        self._url = url
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._failures = 0  # in a row
        self._logged: set[int | None] = set()  # the statuses of those failures, with None for no answer

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            pause = PAUSE
            with contextlib.suppress(sqlite3.Error):
                if waiting := self._queue.next(time.time()):
                    pause = self._deliver_or_log(waiting)

    def _deliver_or_log(self, waiting: QueuedAlarm) -> float:
        """Deliver a message. If it raises an error of its own, log that and put the message behind the others."""
        try:
            return self._deliver(waiting)
        except sqlite3.Error:
            raise
        except Exception:
            if not waiting.failures:
                log.exception("the webhook cannot send an alarm; it waits, and the others go on")
            self._queue.count_failure(waiting)
            return PACE

    def _deliver(self, waiting: QueuedAlarm) -> float:
        """Try to send a message once, and return the seconds to wait before the next try of any."""
        content = json.loads(waiting.body)
        if self._is_dropped(content):
            self._queue.remove(waiting)
            return 0
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": content["id"],
            "User-Agent": f"countmin/{countmin.__version__}",
        }
        request = urllib.request.Request(self._url, waiting.body.encode(), headers)
        try:
            self._opener.open(request, timeout=PATIENCE).close()
        except (OSError, http.client.HTTPException) as error:
            pause = self._pause_after(error)
            self._queue.count_failure(waiting)
            return pause
        if self._failures:
            log.warning("the webhook takes alarms again")
        self._failures = 0
        self._logged.clear()
        self._queue.remove(waiting)
        return PACE

    def _is_dropped(self, content: Content) -> bool:
        """Return whether the message's board has been removed since it was made, or its key hidden."""
        try:
            return _hides(self._boards[content["board"]], content["key"])
        except UnknownBoardError:
            return True

    def _pause_after(self, error: Exception) -> float:
        """Count and log a failed try, and return the seconds to wait: twice the last pause, or what was asked for."""
        status = None
        reason = str(error)
        retry_after = ""
        if isinstance(error, urllib.error.HTTPError):
            with error:
                status = error.code
                reason = _reason_of(error)
                retry_after = error.headers.get("Retry-After", "")
        if status not in self._logged:
            log.warning("the webhook failed (%s); its alarms wait, and are sent again", self._for_the_log(reason))
        self._logged.add(status)
        self._failures += 1
        doubled = PACE * 2 ** min(self._failures - 1, 16)
        asked = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0
        return max(min(doubled, LONGEST_PAUSE), min(asked, LONGEST_RETRY_AFTER))

    def _for_the_log(self, reason: str) -> str:
        """Make a reason one short, printable line, without any piece of the secret address that it may repeat."""
        address = urllib.parse.urlsplit(self._url)
        secret = f"{address.path}?{address.query}"
        pieces = set(re.findall(r"[\w%-]{4,}", f"{secret} {urllib.parse.unquote(secret)}"))
        for piece in sorted(pieces, key=len, reverse=True):
            reason = reason.replace(piece, "…")
        return "".join(each if each.isprintable() else " " for each in reason[:REASON_LENGTH]).strip()


def _reason_of(refusal: urllib.error.HTTPError) -> str:
    """Return a refusal's status and the start of its body, where Slack says what is wrong."""
    body = b""
    with contextlib.suppress(OSError, http.client.HTTPException):
        body = refusal.read(_REASON_BYTES)
    return f"{refusal.code} {refusal.reason}: {body.decode(errors='replace')}".removesuffix(": ")


def _hides(board: Board, key: str | int | None) -> bool:
    return key is not None and board.hidden.hides(str(key))
