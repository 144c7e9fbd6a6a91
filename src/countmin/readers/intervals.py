"""Hands rows on one interval of time after another, so that each interval can be judged when it is complete."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable

import pyarrow.compute as pc

from countmin.readers.arrays import extremes, floats
from countmin.readers.backlog import Backlog
from countmin.readers.batch import Batch
from countmin.readers.timeline import NEIGHBOURS, watermarks

MOST_HELD = 256 * 1024 * 1024  # bytes; a busier stream has a shorter grace


class Intervals:
    """Feeds the rows of the open interval at once, and holds later ones until the stream is `grace` past its end.

    `close(end, next_end)` is called when all rows before `end` have been fed and none after it. The next interval
    ends at `next_end`: those between have no rows. Intervals are `period` long and aligned to the epoch.
    """

    def __init__(
        self, period: float, grace: float, feed: Callable[[Batch], None], close: Callable[[float, float], None]
    ) -> None:
        self.tardy = 0  # rows that came after their interval was closed and its grace was over
        self._period, self._grace, self._feed, self._close = period, grace, feed, close
        self._end = math.inf
        self._closed = -math.inf
        self._held = Backlog()

    def push(self, batch: Batch) -> None:
        if self._end == math.inf:
            self._end = self._end_after(min(floats(batch.times)[:NEIGHBOURS]))
        marks, start = watermarks(batch.times, -math.inf), 0
        while (stop := bisect_left(marks, self._end + self._grace, start)) < len(marks):
            self._sort(batch.slice(start, stop))
            self._move_on(marks[stop] - self._grace)
            start = stop
        self._sort(batch.slice(start))
        while self._held.nbytes > MOST_HELD:
            self._move_on(math.inf)

    def release(self, now: float = -math.inf) -> None:
        """Wait no longer: feed every held row, and close the intervals that have ended by `now`."""
        while self._held or self._end <= now:
            self._move_on(now if self._end <= now else math.inf)
            self._closed -= self._grace  # rows within it are still in time

    def _end_after(self, at: float) -> float:
        return (at // self._period + 1) * self._period

    def _move_on(self, reached: float) -> None:
        # Half a period keeps the step clear of rounding when the period is a fraction of a second.
        next_end = self._end_after(max(self._end + self._period / 2, min(self._held.first, reached)))
        self._close(self._end, next_end)
        self._closed, self._end = self._end, next_end
        for batch in self._held.take(before=next_end):
            self._sort(batch)

    def _sort(self, batch: Batch) -> None:
        if not len(batch):
            return
        low, high = extremes(batch.times)
        if low < self._closed:
            self.tardy += pc.less(batch.times, self._closed).true_count
        if high < self._end:
            self._feed(batch)
            return
        if low < self._end:
            due = pc.less(batch.times, self._end)
            self._feed(batch.take(pc.indices_nonzero(due)))
            batch = batch.take(pc.indices_nonzero(pc.invert(due)))
        self._held.add(batch)
