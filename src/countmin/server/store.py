"""The tables in SQLite. The window is the stored buckets plus the journal, at every commit."""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from countmin.server.batch import Part, Tally

MOST_RECEIPTS = 1_000_000

_PRAGMAS = """
PRAGMA locking_mode = EXCLUSIVE;  -- no other reader can keep the log from being reused
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;            -- on macOS, a plain fsync leaves the data in the drive's cache
PRAGMA checkpoint_fullfsync = ON;
PRAGMA journal_size_limit = 8388608;
PRAGMA secure_delete = FAST;      -- some builds would write every deleted page again
PRAGMA temp_store = MEMORY;
"""
_TABLES = """
BEGIN;
CREATE TABLE IF NOT EXISTS state (id INTEGER PRIMARY KEY, newest INTEGER, first INTEGER, late INTEGER, future INTEGER);
CREATE TABLE IF NOT EXISTS journal (id INTEGER PRIMARY KEY, bucket INTEGER, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS buckets (number INTEGER PRIMARY KEY, spikes BLOB NOT NULL, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS receipts (
    id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL, digest BLOB NOT NULL, bucket INTEGER NOT NULL,
    accepted INTEGER NOT NULL, late INTEGER NOT NULL, future INTEGER NOT NULL
);
COMMIT;
"""


class State(NamedTuple):
    """What the window knows besides its buckets."""

    newest: int
    first: int | None
    late: int
    future: int


class Receipt(NamedTuple):
    """What a request with an Idempotency-Key held, and what it was told."""

    digest: bytes
    tally: Tally


class StoredBucket(NamedTuple):
    number: int
    spikes: bytes
    data: bytes


class Store:
    """For one thread at a time. Each write is one transaction, and on disk when it returns."""

    def __init__(self, path: Path) -> None:
        self.connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            self.connection.executescript(_PRAGMAS + _TABLES)
        except sqlite3.Error:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    def state(self) -> State | None:
        row = self.connection.execute("SELECT newest, first, late, future FROM state").fetchone()
        return State(*row) if row else None

    def buckets(self, oldest: int) -> Iterator[StoredBucket]:
        rows = self.connection.execute("SELECT number, spikes, data FROM buckets WHERE number >= ?", (oldest,))
        return map(StoredBucket._make, rows)

    def journal(self) -> Iterator[Part]:
        return map(Part._make, self.connection.execute("SELECT bucket, data FROM journal ORDER BY id"))

    def receipt(self, key: bytes) -> Receipt | None:
        query = "SELECT digest, accepted, late, future FROM receipts WHERE key = ?"
        row = self.connection.execute(query, (key,)).fetchone()
        return Receipt(row[0], Tally(*row[1:])) if row else None

    def append(self, state: State, parts: Iterable[Part], receipts: dict[bytes, Receipt]) -> None:
        with self._transaction(state) as database:
            database.executemany("INSERT INTO journal VALUES (NULL, ?, ?)", parts)
            rows = ((key, digest, state.newest, *tally) for key, (digest, tally) in receipts.items())
            database.executemany("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?)", rows)

    def replace_journal(self, state: State, changed: Iterable[StoredBucket], oldest: int, oldest_receipt: int) -> None:
        """Put the buckets that the journal changed in its place, and drop what is from before the oldest buckets."""
        with self._transaction(state) as database:
            database.execute("DELETE FROM journal")
            database.execute("DELETE FROM buckets WHERE number < ?", (oldest,))
            database.executemany("REPLACE INTO buckets VALUES (?, ?, ?)", changed)
            database.execute(
                "DELETE FROM receipts WHERE id <= max("
                "  (SELECT max(id) FROM receipts) - ?,"
                "  coalesce("
                "    (SELECT id - 1 FROM receipts WHERE bucket >= ? ORDER BY id LIMIT 1),"
                "    (SELECT max(id) FROM receipts)))",
                (MOST_RECEIPTS, oldest_receipt),
            )

    def move_back(self, state: State, steps: int) -> None:
        """Date everything `steps` buckets earlier. The journal must be empty."""
        first = None if state.first is None else state.first - steps
        with self._transaction(state._replace(newest=state.newest - steps, first=first)) as database:
            for (number,) in database.execute("SELECT number FROM buckets ORDER BY number").fetchall():
                database.execute("UPDATE buckets SET number = ? WHERE number = ?", (number - steps, number))
            database.execute("UPDATE receipts SET bucket = bucket - ?", (steps,))

    @contextlib.contextmanager
    def _transaction(self, state: State) -> Iterator[sqlite3.Connection]:
        with self.connection as database:  # rolls back if the block or the commit fails
            database.execute("BEGIN")
            database.execute("REPLACE INTO state VALUES (1, ?, ?, ?, ?)", state)
            yield database
