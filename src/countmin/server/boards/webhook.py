"""One POST to the operator's address for each surge that begins in a board's shortest window.

One thread looks for surges and queues their messages on disk, and another delivers them. Neither is in the way of
a post. A message is sent again until it is taken, so a receiver may get one twice, with the same `id`.
"""

import contextlib
import html
import http.client
import json
import logging
import re
import sqlite3
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, wait
from typing import Any

import countmin
from countmin import Alarms, Spike, report
from countmin.server.boards.alarm_queue import AlarmQueue, QueuedAlarm
from countmin.server.boards.board import Board
from countmin.server.boards.errors import UnknownBoardError
from countmin.server.boards.registry import Boards
from countmin.server.boards.window import BoardWindow
from countmin.units import format_duration

PAUSE = 0.5  # seconds between two looks, and after the first failure
LONGEST_PAUSE = 60
LONGEST_RETRY_AFTER = 3600
PATIENCE = 10  # seconds for the receiver to answer
SHOWN = 200  # characters of a key in `text`

log = logging.getLogger("countmin")


@contextlib.contextmanager
def announcing(boards: Boards, url: str) -> Iterator[None]:
    stop = threading.Event()
    with contextlib.closing(AlarmQueue(boards.path)) as queue:
        watcher, sender = _Watcher(boards, queue), _Sender(boards, queue, url)
        threads = [threading.Thread(target=each.run, args=(stop,), daemon=True) for each in (watcher, sender)]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join(2)  # a delivery that takes longer is made again at the next start


def message(board: str, spike: Spike, bucket: float) -> dict[str, Any]:
    r"""In `text`, Slack obeys nothing but &, < and >, which are escaped, and the markup, which `mrkdwn` turns off.

    >>> print(message("shop", Spike("<!channel> *a*\n", 0, 1200, 3.456, 99, 0), 60)["text"])
    Surge on shop: "&lt;!channel&gt; *a*\n" has 1,200 within 1m, where 3 would be usual.
    """
    key = str(spike.key)
    subject = "all traffic" if spike.key is None else report.dumps(f"{key[:SHOWN]}…" if len(key) > SHOWN else key)
    figures = f"{spike.count:,} within {format_duration(bucket)}, where {spike.expected:,.0f} would be usual"
    return {
        "id": str(uuid.uuid4()),
        "board": board,
        "key": spike.key,
        "start": report.iso_time(spike.start),
        "count": spike.count,
        "expected": round(spike.expected, 2),
        "score": round(spike.score, 2),
        "text": html.escape(f"Surge on {board}: {subject} has {figures}.", quote=False),
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


class _Watch:
    """One board's surges. `raised` is the record, as JSON, of those whose messages `take` has given."""

    def __init__(self, board: Board, raised: str) -> None:
        self._board, self.raised = board, raised
        self._window: BoardWindow | None = None
        self._look: Future[tuple[list[str], str]] | None = None

    def ask(self) -> Future[tuple[list[str], str]]:
        """Have the board look for new surges, unless it still has to."""
        self._look = self._look or self._board.ask(self._news)
        return self._look

    def take(self) -> list[str]:
        """The new messages, or none while the board has not looked."""
        if not (self._look and self._look.done()):
            return []
        (bodies, self.raised), self._look = self._look.result(), None
        return bodies

    def _news(self) -> tuple[list[str], str]:
        """The new messages, and all that has been raised. A surge that a backfill shows to be over is no news."""
        board, window = self._board, self._board.windows[0]
        with window.held():
            if window is not self._window:
                self._window, self._alarms = window, Alarms(window, total=True, raised=json.loads(self.raised))
            fresh, raised = self._alarms.fresh(), self._alarms.raised
            running = {(each.key, each.since) for each in window.spikes(total=True, allow_fewer=True)}
            recent = window.start_of(window.newest - 1)
        news = (spike for spike in fresh if spike.start >= recent or (spike.key, spike.since) in running)
        shown = (spike for spike in news if not _hides(board, spike.key))
        return [report.dumps(message(board.name, spike, window.bucket)) for spike in shown], json.dumps(raised)


class _Watcher:
    """A board that is slow to look is passed over until it has, so that it holds up no other's alarms."""

    def __init__(self, boards: Boards, queue: AlarmQueue) -> None:
        self._boards, self._queue, self._stored = boards, queue, queue.raised()
        self._watches = {board: _Watch(board, self._stored.get(board.name, "[]")) for board in boards}
        self._unstored: list[str] = []

    def run(self, stop: threading.Event) -> None:
        while True:
            with contextlib.suppress(sqlite3.Error):  # the disk is full, which the boards report
                self._look()
            if stop.wait(PAUSE):
                return

    def _look(self) -> None:
        self._watches = {board: self._watches.get(board) or _Watch(board, "[]") for board in self._boards}
        looks = []
        for watch in self._watches.values():
            with contextlib.suppress(UnknownBoardError):
                looks.append(watch.ask())
        wait(looks, PAUSE)
        self._unstored += (body for watch in self._watches.values() for body in watch.take())
        raised = {board.name: watch.raised for board, watch in self._watches.items()}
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

    def run(self, stop: threading.Event) -> None:
        pause = 0.0
        while not stop.wait(pause):
            pause = PAUSE
            with contextlib.suppress(sqlite3.Error):
                if waiting := self._queue.next(time.time()):
                    pause = self._deliver(waiting)

    def _deliver(self, waiting: QueuedAlarm) -> float:
        """Return the seconds to wait before the next."""
        content = json.loads(waiting.body)
        headers = {
            "Content-Type": "application/json",
            "Idempotency-Key": content["id"],
            "User-Agent": f"countmin/{countmin.__version__}",
        }
        try:
            if not _hides(self._boards[content["board"]], content["key"]):  # it may have been hidden since
                self._opener.open(
                    urllib.request.Request(self._url, waiting.body.encode(), headers), None, PATIENCE
                ).close()
                if self._failures:
                    log.warning("the webhook takes alarms again")
                self._failures = 0
        except UnknownBoardError:
            pass
        except (OSError, http.client.HTTPException) as error:
            pause = self._pause_after(error)
            self._queue.count_failure(waiting)
            return pause
        self._queue.remove(waiting)
        return 0

    def _pause_after(self, error: Exception) -> float:
        if not self._failures:  # the address is a secret, and is never logged
            log.warning("the webhook failed (%s); its alarms wait, and are sent again", error)
        self._failures += 1
        asked = ""
        if isinstance(error, urllib.error.HTTPError):
            with error:
                asked = error.headers.get("Retry-After", "")
        least = min(int(asked), LONGEST_RETRY_AFTER) if re.fullmatch("[0-9]{1,9}", asked) else 0
        return max(min(PAUSE * (1 << min(self._failures - 1, 16)), LONGEST_PAUSE), least)


def _hides(board: Board, key: str | int | None) -> bool:
    return key is not None and board.hidden.hides(str(key))
