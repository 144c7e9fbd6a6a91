"""One POST to the operator's address when a surge begins in a board's shortest window, and one when it ends.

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
from countmin.trending.surges import CALM

PAUSE = 0.5  # seconds between two looks
PACE = 1.0  # the least seconds between two requests, which is what Slack allows
LONGEST_PAUSE = 60
LONGEST_RETRY_AFTER = 3600
PATIENCE = 10  # seconds for the receiver to answer
REASON_LENGTH = 200  # characters of a refusal in the log

log = logging.getLogger("countmin")


@contextlib.contextmanager
def announcing(boards: Boards, url: str, total: bool = True) -> Iterator[None]:
    """Without `total`, the surges of all traffic get no message."""
    stop = threading.Event()
    with contextlib.closing(AlarmQueue(boards.path)) as queue:
        watcher, sender = _Watcher(boards, queue, total), _Sender(boards, queue, url)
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
    """One board's surges. `record` is JSON: the surges whose messages `take` has given, and those held for a summary.

    It is None for a board that has not been watched before, whose earlier surges are no news.
    """

    def __init__(self, board: Board, record: str | None, total: bool) -> None:
        self._board, self.record, self._total = board, record, total
        self._window: BoardWindow | None = None  # until it has taken up the record
        self._looked_at = -math.inf  # where the newest bucket began at the last look
        self._look: Future[tuple[list[str], str]] | None = None
        self._has_failed = False

    def ask(self) -> Future[tuple[list[str], str]]:
        """Have the board look for news, unless it still has to."""
        self._look = self._look or self._board.ask(self._messages)
        return self._look

    def take(self) -> list[str]:
        """The new messages, or none while the board has not looked. After an error, the next look finds them again."""
        if not (self._look and self._look.done()):
            return []
        look, self._look = self._look, None
        if error := look.exception():
            if not self._has_failed:
                log.error("board %s: cannot look for surges; trying again", self._board.name, exc_info=error)
            self._has_failed, self._window = True, None
            return []
        (bodies, self.record), self._has_failed = look.result(), False
        return bodies

    def _take_up_record(self, window: BoardWindow) -> None:
        """A record that cannot be read is dropped, so that the next look begins afresh."""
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
        news, now = [each for each in self._news() if not _hides(self._board, each["key"])], self._board.clock()
        bodies = [
            report.dumps(message)
            for event, storm in self._storms.items()
            for message in storm.messages([each for each in news if each["event"] == event], now)
        ]
        storms = {event: dataclasses.asdict(storm) for event, storm in self._storms.items()}
        return bodies, json.dumps({"raised": self._alarms.raised} | storms)

    def _news(self) -> list[Content]:
        """A surge that a backfill shows to have been over by the last look is no news."""
        name, window = self._board.name, self._board.windows[0]
        with window.held():
            if window is not self._window:
                self._take_up_record(window)
            fresh, ended = self._alarms.fresh(), self._alarms.ended()
            over_by, self._looked_at = self._looked_at - (CALM - 0.5) * window.bucket, window.newest_start
        stale = {(each.key, each.since) for each in fresh}
        stale &= {(each.key, each.since) for each in ended if each.end < over_by}
        began = [beginning(name, each, window.bucket) for each in fresh if (each.key, each.since) not in stale]
        told = (each for each in ended if (each.key, each.since) not in stale and (self._total or each.key is not None))
        return began + [ending(name, each) for each in told]


class _Watcher:
    """A board that is slow to look is passed over until it has, so that it holds up no other's alarms."""

    def __init__(self, boards: Boards, queue: AlarmQueue, total: bool) -> None:
        self._boards, self._queue, self._total, self._stored = boards, queue, total, queue.raised()
        self._watches = {board: _Watch(board, self._stored.get(board.name), total) for board in boards}
        self._unstored: list[str] = []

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
        self._unstored += (body for watch in self._watches.values() for body in watch.take())
        raised = {board.name: watch.record for board, watch in self._watches.items() if watch.record}
        if self._unstored or raised != self._stored:
            self._queue.add(self._unstored, raised, time.time())
            self._unstored, self._stored = [], raised


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: Any) -> None:
        """To follow one would turn the POST into a GET, and lose the message."""


class _Sender:
    def __init__(self, boards: Boards, queue: AlarmQueue, url: str) -> None:
        self._boards, self._queue, self._url = boards, queue, url
        self._opener = urllib.request.build_opener(_NoRedirects)
        self._failures = 0  # in a row
        self._logged: set[int | None] = set()  # their statuses, with None for no answer

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            pause = PAUSE
            with contextlib.suppress(sqlite3.Error):
                if waiting := self._queue.next(time.time()):
                    pause = self._deliver_or_log(waiting)

    def _deliver_or_log(self, waiting: QueuedAlarm) -> float:
        """A message that raises an error goes behind the others."""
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
        """Return the seconds to wait before the next."""
        content = json.loads(waiting.body)
        if self._is_dropped(content):
            self._queue.remove(waiting)
            return 0
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": content["id"],
            "User-Agent": f"countmin/{countmin.__version__}",
        }
        try:
            self._opener.open(urllib.request.Request(self._url, waiting.body.encode(), headers), None, PATIENCE).close()
        except (OSError, http.client.HTTPException) as error:
            pause = self._pause_after(error)
            self._queue.count_failure(waiting)
            return pause
        if self._failures:
            log.warning("the webhook takes alarms again")
        self._failures, self._logged = 0, set()
        self._queue.remove(waiting)
        return PACE

    def _is_dropped(self, content: Content) -> bool:
        """Whether its board has been removed since, or its key hidden."""
        try:
            return _hides(self._boards[content["board"]], content["key"])
        except UnknownBoardError:
            return True

    def _pause_after(self, error: Exception) -> float:
        status, reason, asked = None, str(error), ""
        if isinstance(error, urllib.error.HTTPError):
            with error:
                status, reason, asked = error.code, _reason_of(error), error.headers.get("Retry-After", "")
        if status not in self._logged:
            log.warning("the webhook failed (%s); its alarms wait, and are sent again", self._for_the_log(reason))
        self._logged.add(status)
        self._failures += 1
        least = min(int(asked), LONGEST_RETRY_AFTER) if re.fullmatch("[0-9]{1,9}", asked) else 0
        return max(min(PACE * (1 << min(self._failures - 1, 16)), LONGEST_PAUSE), least)

    def _for_the_log(self, reason: str) -> str:
        """One short, printable line. The address is a secret, and a receiver may repeat any piece of it."""
        address = urllib.parse.urlsplit(self._url)
        secret = f"{address.path}?{address.query}"
        pieces = set(re.findall(r"[\w%-]{4,}", f"{secret} {urllib.parse.unquote(secret)}"))
        for piece in sorted(pieces, key=len, reverse=True):
            reason = reason.replace(piece, "…")
        return "".join(each if each.isprintable() else " " for each in reason[:REASON_LENGTH]).strip()


def _reason_of(refusal: urllib.error.HTTPError) -> str:
    """Its status, and the start of its body, where Slack says what is wrong."""
    body = b""
    with contextlib.suppress(OSError, http.client.HTTPException):
        body = refusal.read(REASON_LENGTH << 6)
    return f"{refusal.code} {refusal.reason}: {body.decode(errors='replace')}".removesuffix(": ")


def _hides(board: Board, key: str | int | None) -> bool:
    return key is not None and board.hidden.hides(str(key))
