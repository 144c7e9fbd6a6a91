"""A board's tables in SQLite. Its windows are the stored buckets plus the journal, at every commit.

SQLite checks the pages of its log but not those of the database, so each row that holds counts has a checksum. The
checksums start from the seed, which ties the database to its settings.
"""

import contextlib
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
from zlib_ng.zlib_ng import crc32

from countmin._kernel.window.ring import NEVER
from countmin.errors import FormatError
from countmin.server.boards.events import PostCounts
from countmin.server.boards.jumps import Jump
from countmin.server.boards.settings import FORMAT
from countmin.storage.offsets import Offsets

MOST_RECEIPTS = 1_000_000
MOST_SENDERS = 100_000

_LOG_BYTES = 4 << 20  # at which the log is copied into the database
_PRAGMAS = """
PRAGMA page_size = 16384;         -- of a new database; each page of a row costs some calls of the system
PRAGMA locking_mode = EXCLUSIVE;  -- no other reader can keep the log from being reused
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;            -- on macOS, a plain fsync leaves the data in the drive's cache
PRAGMA checkpoint_fullfsync = ON;
PRAGMA journal_size_limit = 8388608;
PRAGMA secure_delete = FAST;      -- some builds would write every deleted page again
PRAGMA cache_size = -1024;
PRAGMA temp_store = MEMORY;
"""
_TABLES = (
    "state (id INTEGER PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "journal (id INTEGER PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)",
    "buckets (span INTEGER, number INTEGER, data BLOB NOT NULL, checksum INTEGER NOT NULL, UNIQUE (span, number))",
    "receipts (id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL, digest BLOB NOT NULL,"
    " accepted INTEGER NOT NULL, late INTEGER NOT NULL, future INTEGER NOT NULL, repeats INTEGER)",
    "senders (id INTEGER PRIMARY KEY, key BLOB UNIQUE NOT NULL, digest BLOB NOT NULL, number INTEGER NOT NULL,"
    " accepted INTEGER NOT NULL, late INTEGER NOT NULL, future INTEGER NOT NULL, repeats INTEGER)",
    "peaks (span INTEGER, age INTEGER, data BLOB NOT NULL, checksum INTEGER NOT NULL, UNIQUE (span, age))",
    "offsets (source TEXT PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)",
)


class StoredSurge(NamedTuple):
    """`age` and `began` count back from the newest bucket, to the surge's last high bucket and to its first.

    Up to release 0.2 a surge had a row for each of its buckets, without the last three fields.
    """

    key: bytes | None
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float
    age: int
    began: int
    weight: float = 0
    burstiness: float = 1
    crowd: float = 0


class WindowState(NamedTuple):
    """What a window knows besides its buckets. Its surges are `settled` if no bucket was left to judge.

    A bucket is stored under its number plus `shift`, which a step of the clock does not change. `hiding` is the digest
    of the terms by which its keys are parted. `last_without_users` is the stored number of the latest bucket in which
    one person may have counted any number of times. Up to format 4, that could be any.
    """

    newest: int
    first: int | None
    late: int
    future: int
    surges: list[StoredSurge]
    settled: bool
    shift: int = 0
    hiding: bytes = b""
    last_without_users: int = NEVER


class State(NamedTuple):
    """The windows, by span, as they were after the journal's row of this number, and what `Jumps` knew then."""

    through: int
    windows: dict[int, WindowState]
    jumps: Sequence[Jump] = ()
    latest: float = 0


class Receipt(NamedTuple):
    """What a request with an idempotency key held, and what it was told.

    Only later receipts push one out. No time does, since an outage may last any time, and a clock may be wrong.
    A sender that gives each post a `number` has one receipt, that of its latest post, and so pushes out no others.
    """

    digest: bytes
    tally: PostCounts
    number: int | None = None


def connect(path: Path) -> sqlite3.Connection:
    """For one thread at a time. Each transaction is on disk when it has committed."""
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript(_PRAGMAS)
        _copy_log_at(connection, _LOG_BYTES)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _copy_log_at(connection: sqlite3.Connection, size: int) -> None:
    """With 0, the log is never copied into the database."""
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    connection.execute(f"PRAGMA wal_autocheckpoint = {size // page_size}")


class Store:
    """Reads raise FormatError on damage. Writes belong in a `transaction`."""

    def __init__(self, path: Path, seed: int) -> None:
        self.connection, self._path, self._seed = connect(path), path, seed
        self._file: IO[bytes] | None = None  # closing any descriptor of the file would give up SQLite's lock on it

    def close(self) -> None:
        self.connection.close()
        if self._file:
            self._file.close()

    def freeze(self) -> IO[bytes]:
        """The database's file, which has every commit so far. Until `thaw`, later ones go to the log alone."""
        self._file = self._file or self._path.open("rb", buffering=0)
        if self._value("PRAGMA wal_checkpoint(TRUNCATE)"):
            raise sqlite3.OperationalError("the log could not be copied into the database")
        _copy_log_at(self.connection, 0)
        self._file.seek(0)
        return self._file

    def thaw(self) -> None:
        _copy_log_at(self.connection, _LOG_BYTES)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        with self.connection:  # rolls back if the block or the commit fails
            self.connection.execute("BEGIN")
            yield

    def check(self) -> None:
        if (verdict := self._value("PRAGMA quick_check(1)")) != "ok":
            raise FormatError(f"it is damaged ({' '.join(verdict.split())})")

    @property
    def format(self) -> int | None:
        """None while there are no tables."""
        return (self._value("PRAGMA user_version") or 1) if self._value("SELECT count(*) FROM sqlite_master") else None

    def create_tables(self) -> None:
        """Those that it lacks."""
        for table in _TABLES:
            self.connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        self.connection.execute(f"PRAGMA user_version = {FORMAT}")

    def state(self) -> State:
        for _, data in self._checked("state", "SELECT * FROM state"):
            return msgspec.msgpack.decode(data, type=State)
        raise FormatError("it is damaged (its state is missing)")

    def put_state(self, state: State) -> None:
        self._put("state", [(1, msgspec.msgpack.encode(state))])

    def journal(self, after: int) -> Iterator[bytes]:
        """The rows after this number, which must all be there."""
        rows = self._checked("journal", "SELECT * FROM journal WHERE id > ? ORDER BY id", after)
        for expected, (number, data) in enumerate(rows, after + 1):
            if number != expected:
                raise FormatError("it is damaged (rows of its journal are missing)")
            yield data

    def cleared_through(self, stored: int) -> int:
        """The number of the last row that has left the journal. No row after `stored` may have."""
        first = self._value("SELECT min(id) FROM journal")
        return stored if first is None else min(int(first) - 1, stored)

    def append(self, after: int, parts: Iterable[bytes]) -> None:
        self._put("journal", enumerate(parts, after + 1))

    def clear_journal(self) -> None:
        self.connection.execute("DELETE FROM journal")

    def bucket_numbers(self, span: int) -> list[int]:
        """Those of the stored buckets of the window of this span."""
        return [number for (number,) in self.connection.execute("SELECT number FROM buckets WHERE span = ?", (span,))]

    def bucket(self, span: int, number: int) -> bytes:
        ((_, _, data),) = self._checked("buckets", "SELECT * FROM buckets WHERE span = ? AND number = ?", span, number)
        return bytes(data)

    def put_buckets(self, span: int, buckets: Iterable[tuple[int, bytes]]) -> None:
        self._put("buckets", ((span, number, data) for number, data in buckets))

    def drop_buckets(self, span: int, numbers: Iterable[int]) -> None:
        self.connection.executemany("DELETE FROM buckets WHERE span = ? AND number = ?", ((span, n) for n in numbers))

    def peaks(self, span: int) -> Iterator[tuple[int, bytes]]:
        """Each day's, with its age in days as of the state's newest bucket."""
        found = self._checked("peaks", "SELECT * FROM peaks WHERE span = ? ORDER BY age DESC", span)
        return ((age, data) for _, age, data in found)

    def put_peaks(self, span: int, days: Iterable[tuple[int, bytes]], gone: Iterable[int]) -> None:
        self.connection.executemany("DELETE FROM peaks WHERE span = ? AND age = ?", ((span, age) for age in gone))
        self._put("peaks", ((span, age, data) for age, data in days))

    def offsets(self, source: str) -> Offsets | None:
        found = list(self._checked("offsets", "SELECT * FROM offsets WHERE source = ?", source))
        return msgspec.msgpack.decode(found[0][1], type=Offsets) if found else None

    def all_offsets(self) -> list[Offsets]:
        found = self._checked("offsets", "SELECT * FROM offsets")
        return [msgspec.msgpack.decode(data, type=Offsets) for _, data in found]

    def put_offsets(self, reached: Iterable[Offsets]) -> None:
        self._put("offsets", ((each.source, msgspec.msgpack.encode(each)) for each in reached))

    def receipt(self, key: bytes) -> Receipt | None:
        query = "SELECT digest, accepted, late, future, repeats FROM receipts WHERE key = ?"
        row = self.connection.execute(query, (key,)).fetchone()
        return Receipt(row[0], PostCounts(*row[1:])) if row else None

    def latest_receipt_of(self, sender: bytes) -> Receipt | None:
        query = "SELECT digest, number, accepted, late, future, repeats FROM senders WHERE key = ?"
        row = self.connection.execute(query, (sender,)).fetchone()
        return Receipt(row[0], PostCounts(*row[2:]), row[1]) if row else None

    def put_receipts(self, receipts: Iterable[tuple[bytes, Receipt]]) -> None:
        run = self.connection.execute
        for key, (digest, tally, number) in receipts:
            if number is None:
                run("INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?)", (key, digest, *tally))
            else:
                run("REPLACE INTO senders VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (key, digest, number, *tally))

    def drop_oldest_receipts(self) -> None:
        run = self.connection.execute
        run("DELETE FROM receipts WHERE id <= (SELECT max(id) FROM receipts) - ?", (MOST_RECEIPTS,))
        run("DELETE FROM senders WHERE id <= (SELECT id FROM senders ORDER BY id DESC LIMIT ?, 1)", (MOST_SENDERS,))

    def _value(self, query: str) -> Any:
        return self.connection.execute(query).fetchone()[0]

    def _checksum(self, row: Iterable[Any]) -> int:
        *numbers, data = row
        return crc32(data, crc32(repr((self._seed, *numbers)).encode()))

    def _put(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        places = "?, ?, ?, ?" if table in ("buckets", "peaks") else "?, ?, ?"
        self.connection.executemany(f"REPLACE INTO {table} VALUES ({places})", ((*r, self._checksum(r)) for r in rows))

    def _checked(self, table: str, query: str, *values: int | str) -> Iterator[list[Any]]:
        for *row, checksum in self.connection.execute(query, values):
            if not isinstance(row[-1], bytes) or self._checksum(row) != checksum:
                raise FormatError(f"it is damaged, or is another board's (a checksum in its {table} is wrong)")
            yield row
