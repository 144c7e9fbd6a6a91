"""Counts sorted rows into a window one interval of time after another, so that each can be judged when it is whole."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin.pipeline.sorting import END_OF_TIME, Sorted
from countmin.readers.dates import microseconds
from countmin.sketches.columns import feed
from countmin.timeline.cuts import Cuts
from countmin.trending.internals import advance_to, end_at, gross_total
from countmin.trending.trending import Trending


class Closed(NamedTuple):
    """Says that an interval is whole: every row before `end` has been counted, and none after it."""

    end: int  # microseconds
    quiet_until: int  # no row comes before this time


class Intervals:
    """Counts sorted rows into a window, and yields Closed each time that they pass one of the `cuts`.

    Without `cuts`, it only counts. Times are microseconds.
    """

    def __init__(self, window: Trending, cuts: Cuts | None, with_users: bool) -> None:
        self.cuts = cuts
        self.missed = 0  # rows that came after their interval had been closed
        self.newest: int | None = None  # of the rows' times
        self.newest_came = 0.0  # when that row came, in seconds of the monotonic clock
        self._window = window
        self._with_users = with_users
        self._length = microseconds(window.window)
        self._bucket = microseconds(window.bucket)
        self._start = -END_OF_TIME  # of the open interval
        self._end: int | None = None
        self._gap_end = -END_OF_TIME  # the first time after the latest gap that emptied the window
        self._total_before_gap = 0  # the most that the window held before such a gap

    def count(self, rows: Sorted) -> Iterator[Closed]:
        """Count the rows in runs, each of which lies in one interval and has no gap that empties the window."""
        times = rows.times
        start = 0
        self.missed += bisect_left(times, self._start)
        while start < len(times):
            first = times[start]
            yield from self._open(first)
            newest = first if self.newest is None else self.newest
            if first >= self._leaves_window(newest):
                self._gap_end = first
                self._total_before_gap = max(self._total_before_gap, gross_total(self._window))
            limit = self._leaves_window(max(newest, first))
            stop = bisect_left(times, limit if self._end is None else min(limit, self._end), start)
            self._update(rows, start, stop)
            if times[stop - 1] > newest or self.newest is None:
                self.newest = times[stop - 1]
                self.newest_came = time.monotonic()
            start = stop

    def move_to(self, moment: int) -> Iterator[Closed]:
        """Let time pass without rows."""
        yield from self._open(moment)
        advance_to(self._window, moment)

    def end_at(self, moment: int) -> Iterator[Closed]:
        """Let time pass until just before this moment, and make the window's answers end there."""
        yield from self.move_to(moment - 1)
        end_at(self._window, moment)

    def end_at_each_cut(self, closed: Closed) -> Iterator[None]:
        """Make the window end at each cut before the next row in turn, and pause there. Stop once it is empty."""
        end, cuts = closed.end, self.cuts
        assert cuts is not None
        while end <= closed.quiet_until:
            advance_to(self._window, end - 1)
            if not gross_total(self._window):
                return
            end_at(self._window, end)
            yield
            end = cuts.after(end)

    def gap_end(self) -> int | None:
        """Return when the window's rows begin, if a gap before them emptied it of more than they count."""
        start = self._window.start
        total = gross_total(self._window)
        alone = start is not None and self._gap_end >= microseconds(start) and 0 < total < self._total_before_gap
        return self._gap_end if alone else None

    def _open(self, moment: int) -> Iterator[Closed]:
        """Make the interval of this moment the open one, and close the one that was."""
        if self.cuts and (self._end is None or moment >= self._end):
            end = self._end
            self._end = self.cuts.after(moment)
            self._start = min(moment, self._end - self.cuts.period)  # a day may have 25 hours
            if end is not None:
                yield Closed(end, moment)

    def _leaves_window(self, moment: int) -> int:
        """Return the time at which a row of this moment is no longer in the window."""
        return moment // self._bucket * self._bucket + self._length

    def _update(self, rows: Sorted, start: int, stop: int) -> None:
        if stop - start < len(rows.times):
            run = Numbers.range(start, stop)
            rows = Sorted(rows.times.take(run), rows.keys.take(run), rows.counts.take(run), rows.users.take(run))
        keys = rows.keys.as_keys()
        at = rows.times.as_times()
        if self._with_users:
            feed(self._window, keys, None, at, users=rows.users.as_keys(), are_shaped=True)
        else:
            feed(self._window, keys, rows.counts.as_counts(), at, are_shaped=True)
