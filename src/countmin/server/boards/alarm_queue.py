"""The webhook's messages that wait to be delivered, and the surges that have had theirs. Both outlast a restart."""

import logging
import sqlite3
import threading
from pathlib import Path
from typing import NamedTuple

from countmin.server.boards.store import connect
from countmin.text.units import DAY

FILE = "webhook.sqlite"
MOST_WAITING = 10_000
LIFE = DAY  # seconds after which a message is given up

_TABLES = """
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, made REAL, failures INTEGER, body TEXT);
CREATE TABLE IF NOT EXISTS raised (board TEXT PRIMARY KEY, surges TEXT);
"""

log = logging.getLogger("countmin")


class QueuedAlarm(NamedTuple):
    id: int
    failures: int
    body: str


class AlarmQueue:
    """The webhook's database, for any thread. A call may raise an error of SQLite's, and has then changed nothing."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._connection = connect(folder / FILE)
            self._connection.executescript(_TABLES)
        except sqlite3.Error as error:
            raise ValueError(
                f"cannot open {folder / FILE}: {error}; put that right, or remove {FILE}* to drop the waiting alarms"
            ) from None

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def raised(self) -> dict[str, str]:
        """Return each board's record of the surges that have had their messages, by the board's name."""
        with self._lock:
            return dict(self._connection.execute("SELECT board, surges FROM raised"))

    def add(self, bodies: list[str], raised: dict[str, str], now: float) -> None:
        """Queue these messages, and in the same commit replace the record of what has been raised."""
        with self._lock, self._connection as database:
            database.execute("BEGIN")
            database.executemany("INSERT INTO messages VALUES (NULL, ?, 0, ?)", ((now, body) for body in bodies))
            database.execute("DELETE FROM raised")
            database.executemany("INSERT INTO raised VALUES (?, ?)", raised.items())

    def next(self, now: float) -> QueuedAlarm | None:
        """Give up the messages that have waited too long, and return the one to send next.

        That is the oldest of those that have failed least, so that one which is always refused holds up no other.
        """
        with self._lock:
            run = self._connection.execute
            stale = "DELETE FROM messages WHERE made < ? OR id <= (SELECT max(id) FROM messages) - ?"
            if dropped := run(stale, (now - LIFE, MOST_WAITING)).rowcount:
                log.warning("the webhook has given up %d alarms that could not be delivered", dropped)
            row = run("SELECT id, failures, body FROM messages ORDER BY failures, id LIMIT 1").fetchone()
        return QueuedAlarm(*row) if row else None

    def remove(self, message: QueuedAlarm) -> None:
        with self._lock:
            self._connection.execute("DELETE FROM messages WHERE id = ?", (message.id,))

    def count_failure(self, message: QueuedAlarm) -> None:
        with self._lock:
            self._connection.execute("UPDATE messages SET failures = failures + 1 WHERE id = ?", (message.id,))
