"""A board's tables in SQLite: its journal, its windows as of the last checkpoint, its receipts and its offsets.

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
from countmin.trending.tallies import SurgeTally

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
    "coarse (span INTEGER, number INTEGER, block INTEGER, data BLOB NOT NULL, checksum INTEGER NOT NULL,"
    " UNIQUE (span, number, block))",
    "offsets (source TEXT PRIMARY KEY, data BLOB NOT NULL, checksum INTEGER NOT NULL)",
)
_COLUMNS = {"state": 3, "journal": 3, "offsets": 3, "buckets": 4, "peaks": 4, "coarse": 5}  # of those with checksums


class StoredSurge(NamedTuple):
    """A surge as a checkpoint stores it. Its figures are those of a SurgeRun.

    Up to release 0.2 a surge had a row for each of its buckets, without the last four fields. Up to format 4 it
    had no tally.
    """

    key: bytes | None
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float
    last_age: int  # how many buckets its last high one lies before the window's newest
    first_age: int  # and its first one
    weight: float = 0
    burstiness: float = 1
    crowd: float = 0
    tally: SurgeTally = SurgeTally()


class WindowState(NamedTuple):
    """What a checkpoint stores of a window besides its buckets and its peaks."""

    newest: int
    first: int | None
    late: int
    future: int
    surges: list[StoredSurge]
    settled: bool  # whether every bucket had been judged
    shift: int = 0  # a bucket is stored under its number plus this
    hiding: bytes = b""  # the digest of the terms by which its keys were hidden
    last_without_users: int = NEVER  # as in Users; format 4 and earlier lack it, so that it could be any bucket


class State(NamedTuple):
    """What a checkpoint stores of a board besides its buckets and its peaks."""

    through: int  # the number of the last row of the journal that the stored windows have counted
    windows: dict[int, WindowState]  # by span
    jumps: Sequence[Jump] = ()  # those on trial
    latest: float = 0  # the latest time that the clock has shown since the last jump


class Receipt(NamedTuple):
    """The record of a post that was counted, by which a retry gets the first reply and does not count again.

    Only later receipts push one out. No time does, since an outage may last any time, and a clock may be wrong.
    A sender that gives each post a `number` has one receipt, that of its latest post, and so pushes out no others.
    """

    digest: bytes  # of the post's body
    tally: PostCounts
    number: int | None = None


def connect(path: Path) -> sqlite3.Connection:
    """Open a database whose transactions are on disk when they have committed. One thread at a time may use it."""
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.executescript(_PRAGMAS)
        _copy_log_at(connection, _LOG_BYTES)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _copy_log_at(connection: sqlite3.Connection, size: int) -> None:
    """Have SQLite copy its log into the database whenever the log has this many bytes, or with 0 never."""
    (page_size,) = connection.execute("PRAGMA page_size").fetchone()
    connection.execute(f"PRAGMA wal_autocheckpoint = {size // page_size}")


class Store:
    """Reads and writes a board's database. A read raises FormatError on damage. A write belongs in a `transaction`."""

    def __init__(self, path: Path, seed: int) -> None:
        self.connection = connect(path)
        self._path = path
        self._seed = seed
        # `freeze` opens this, and it stays open: closing any descriptor of the file would give up SQLite's lock on it.
        self._file: IO[bytes] | None = None

    def close(self) -> None:
        self.connection.close()
        if self._file:
            self._file.close()

    def freeze(self) -> IO[bytes]:
        """Return the database's file for a backup, with every commit so far. Until `thaw`, the file does not change.

        Later commits go to the log alone meanwhile.
        """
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
        """Raise FormatError if SQLite finds its own structures damaged."""
        if (verdict := self._value("PRAGMA quick_check(1)")) != "ok":
            raise FormatError(f"it is damaged ({' '.join(verdict.split())})")

    @property
    def format(self) -> int | None:
        """The format of the tables, or None while there are none."""
        if not self._value("SELECT count(*) FROM sqlite_master"):
            return None
        return self._value("PRAGMA user_version") or 1  # format 1 did not set it

    def create_tables(self) -> None:
        """Create the tables that the database lacks, and mark it as of today's format."""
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
        """Yield the journal's rows after the one of this number. A gap among them is damage."""
        rows = self._checked("journal", "SELECT * FROM journal WHERE id > ? ORDER BY id", after)
        for expected, (number, data) in enumerate(rows, after + 1):
            if number != expected:
                raise FormatError("it is damaged (rows of its journal are missing)")
            yield data

    def cleared_through(self, stored: int) -> int:
        """Return the number of the last row that has left the journal.

        `stored` is the last row that the stored windows have counted. No later one may have left, so the answer is at
        most that, and `journal` then finds any gap.
        """
        first = self._value("SELECT min(id) FROM journal")
        return stored if first is None else min(int(first) - 1, stored)

    def append(self, after: int, rows: Iterable[bytes]) -> None:
        self._put("journal", enumerate(rows, after + 1))

    def clear_journal(self) -> None:
        self.connection.execute("DELETE FROM journal")

    def bucket_numbers(self, span: int) -> list[int]:
        """Return the numbers under which the window of this span has stored buckets."""
        return [number for (number,) in self.connection.execute("SELECT number FROM buckets WHERE span = ?", (span,))]

    def bucket(self, span: int, number: int) -> bytes:
        ((_, _, data),) = self._checked("buckets", "SELECT * FROM buckets WHERE span = ? AND number = ?", span, number)
        return bytes(data)

    def put_buckets(self, span: int, buckets: Iterable[tuple[int, bytes]]) -> None:
        self._put("buckets", ((span, number, data) for number, data in buckets))

    def drop_buckets(self, span: int, numbers: Iterable[int]) -> None:
        self.connection.executemany("DELETE FROM buckets WHERE span = ? AND number = ?", ((span, n) for n in numbers))

    def coarse_spans(self, span: int) -> list[int]:
        """Return the numbers under which the window of this span has stored coarse tables."""
        found = self.connection.execute("SELECT DISTINCT number FROM coarse WHERE span = ? ORDER BY number", (span,))
        return [number for (number,) in found]

    def coarse(self, span: int, number: int) -> Iterator[bytes]:
        """Return the blocks of a coarse table, in order."""
        query = "SELECT * FROM coarse WHERE span = ? AND number = ? ORDER BY block"
        return (data for *_, data in self._checked("coarse", query, span, number))

    def put_coarse(self, span: int, number: int, blocks: Iterable[bytes]) -> None:
        self._put("coarse", ((span, number, block, data) for block, data in enumerate(blocks)))

    def drop_coarse(self, span: int, numbers: Iterable[int]) -> None:
        self.connection.executemany("DELETE FROM coarse WHERE span = ? AND number = ?", ((span, n) for n in numbers))

    def peaks(self, span: int) -> Iterator[tuple[int, bytes]]:
        """Return each day's peaks, after the day's age in days as of the state's newest bucket. The oldest is first."""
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
        *key, data = row
        return crc32(data, crc32(repr((self._seed, *key)).encode()))

    def _put(self, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
        """Write these rows, each with its checksum."""
        places = ", ".join("?" * _COLUMNS[table])
        with_checksums = ((*row, self._checksum(row)) for row in rows)
        self.connection.executemany(f"REPLACE INTO {table} VALUES ({places})", with_checksums)

    def _checked(self, table: str, query: str, *values: int | str) -> Iterator[list[Any]]:
        """Yield the rows that a query finds, without their checksums. Raises FormatError if one is wrong."""
        for *row, checksum in self.connection.execute(query, values):
            if not isinstance(row[-1], bytes) or self._checksum(row) != checksum:
                raise FormatError(f"it is damaged, or is another board's (a checksum in its {table} is wrong)")
            yield row
