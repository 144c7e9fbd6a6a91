"""Upgrades a board's settings and tables from the formats of earlier releases.

Format 1 had one window, and dated its journal and its receipts by bucket. Format 2 had no peaks, and format 3 no
offsets. Up to format 4, a receipt had a time, no public list required a user, and a window had no coarse tables. Their
rows and their state lack the last fields of today's.

The tables change in one transaction. The settings are written just before it commits, so that an earlier release
refuses the folder from then on. After a crash between the two, the next start finds the old tables and does it again.
"""

from array import array
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from countmin.server.boards.events import JournalRow
from countmin.server.boards.settings import FORMAT, WindowSettings
from countmin.server.boards.store import State, Store, StoredSurge, WindowState
from countmin.text.units import MICROS_PER_SECOND

_OLD_TABLES = ("state", "journal", "buckets", "receipts")
_Groups = dict[int, tuple[list[str], list[int]]]  # keys and their counts, by bucket
_Spikes = list[tuple[bytes, int, float, float]]  # key, count, expected, score


def upgraded_settings(saved: dict[str, Any]) -> dict[str, Any]:
    """Return the JSON of an earlier format's settings as today's would be."""
    if saved["format"] == 1:
        return {"format": FORMAT, "memory": saved["memory"], "windows": [{"shape": saved["shape"]}]}
    if saved["format"] in (3, 4):
        public = saved.get("public") and saved["public"] | {"require_user": False}
        return saved | {"format": FORMAT, "public": public}
    upgraded = saved | {"format": FORMAT}
    if _has_default_once_per(saved):
        upgraded["once_per"] = None
    return upgraded


def _has_default_once_per(saved: dict[str, Any]) -> bool:
    """Return whether format 2's `once_per` is its default: the shortest window that the board was made with.

    That format stored the default as if it had been given.
    """
    shapes = [window["shape"] for window in saved["windows"] if not window.get("added")]
    shortest = min((shape["length"] * shape["buckets"] for shape in shapes), default=0)
    return bool(round((saved.get("once_per") or 0) * MICROS_PER_SECOND) == shortest)


def upgrade_tables(store: Store, write_settings: Callable[[], None]) -> None:
    """Bring a database of format 2, 3 or 4 up to date."""
    run = store.connection.execute
    with store.transaction():
        run("ALTER TABLE receipts RENAME TO old_receipts")
        store.create_tables()
        run("INSERT INTO receipts SELECT id, key, digest, accepted, late, future, repeats FROM old_receipts")
        run("DROP TABLE old_receipts")
        write_settings()


def upgrade_from_1(store: Store, window: WindowSettings, write_settings: Callable[[], None]) -> None:
    """Bring a database of format 1 up to date. Each event of its journal is dated in the middle of its bucket."""
    run = store.connection.execute

    def middle_of(number: int) -> float:
        return (number + 0.5) * window.shape["length"] / MICROS_PER_SECOND

    def journal_rows(arrival: float) -> Iterator[JournalRow]:
        for number, data in run("SELECT bucket, data FROM old_journal ORDER BY id"):
            if number is not None:  # lines of text
                yield JournalRow(middle_of(number), data)
                continue
            for number, (keys, counts) in msgspec.msgpack.decode(data, type=_Groups).items():
                times = array("d", [middle_of(number)] * len(keys)).tobytes()
                yield JournalRow(arrival, [key.encode() for key in keys], array("q", counts).tobytes(), "q", times)

    def spikes(newest: int) -> Iterator[StoredSurge]:
        for number, data in run("SELECT number, spikes FROM old_buckets ORDER BY number"):
            for spike in msgspec.msgpack.decode(data, type=_Spikes):
                yield StoredSurge(*spike, newest - number, newest - number)

    with store.transaction():
        for table in _OLD_TABLES:
            run(f"ALTER TABLE {table} RENAME TO old_{table}")
        store.create_tables()
        store.put_state(State(0, {}))
        for newest, first, late, future in run("SELECT newest, first, late, future FROM old_state").fetchall():
            state = WindowState(newest, first, late, future, list(spikes(newest)), settled=True)
            store.put_state(State(0, {window.span: state}))
            store.append(0, (row.encode() for row in journal_rows(middle_of(newest))))
        for (number,) in run("SELECT number FROM old_buckets").fetchall():
            (data,) = run("SELECT data FROM old_buckets WHERE number = ?", (number,)).fetchone()
            run("DELETE FROM old_buckets WHERE number = ?", (number,))  # which frees the pages for the new row
            store.put_buckets(window.span, [(number, data)])
        run("INSERT INTO receipts SELECT id, key, digest, accepted, late, future, NULL FROM old_receipts")
        for table in _OLD_TABLES:
            run(f"DROP TABLE old_{table}")
        write_settings()
