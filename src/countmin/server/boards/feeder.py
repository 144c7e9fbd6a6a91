"""Hands the events of a journal row to a window's ring."""

from array import array
from typing import Any

from countmin._kernel.core.base import SketchBase
from countmin._kernel.window.hiding import HidingRing, signed_counts
from countmin.server.boards.events import JournalRow, column_of
from countmin.sketches.columns import feed


class Feeder(SketchBase):
    """A bare sketch around a window's ring, through which the board's writer counts.

    The writer holds the window's lock for a whole post, and a sketch takes no batch from a thread that holds its lock.
    A feeder has a lock of its own. It also takes `signed_counts`, which a window would refuse.
    """

    def __init__(self, ring: HidingRing, seed: int) -> None:
        self._attach(ring, seed, negative_counts=True)
        self._key_type = str

    def count(self, row: JournalRow, counted: bytes | None, hidden: bytes | None) -> None:
        """Count the row's events.

        `counted` and `hidden` have a byte for each event: 0 in the first for a repeat, and 1 in the second for a hidden
        key. Each is None if no event is of that kind.
        """
        counts = row.count_column
        if marks := counted or hidden:
            signed = signed_counts(len(marks), counts and _as_int64(counts), counted, hidden)
            counts = memoryview(signed).cast("q")
        feed(self, column_of(row.keys), counts, row.time_column)
        with self._lock:  # taking the lock hands the ring any events that are still queued
            pass


def _as_int64(counts: memoryview) -> Any:
    return counts if counts.format == "q" else array("q", counts)
