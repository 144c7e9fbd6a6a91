"""A window as a timeline: which of its buckets cover a period, and what they hold together.

Buckets go by number: number n begins n bucket lengths after the epoch. The window's lock must be held throughout.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from datetime import datetime, time, timedelta, tzinfo

from countmin._kernel.core.base import HashedKey
from countmin._kernel.core.values import epoch_microseconds
from countmin._kernel.leaders import pooled
from countmin._kernel.leaders.tracker import Tracker
from countmin._kernel.window.ring import Ring
from countmin.sketches.ranking import Bounds, Floors, Row
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_time
from countmin.timeline.cuts import Cuts
from countmin.timeline.net import NetBucket
from countmin.timeline.query import Query, date_named
from countmin.timeline.view import Caveats, Keys, Steps, View
from countmin.trending.shape import long_keys_remark

BoundsIn = Callable[[HashedKey, range], Bounds]  # gives a key's bounds over the buckets with these numbers


class RingBuckets:
    """Some consecutive buckets of a window, added up. `kind` is the kernel's number for the type of its keys."""

    def __init__(self, ring: Ring, numbers: range, kind: int, bounds_in: BoundsIn) -> None:
        self.numbers = numbers
        self._ring = ring
        self._kind = kind
        self._bounds_in = bounds_in

    def _trackers(self) -> list[Tracker]:
        return list(map(self._ring.tracker, self.numbers))

    @property
    def total(self) -> int:
        return sum(self._ring.totals(self.numbers[0], self.numbers[-1]))

    @property
    def floors(self) -> Floors:
        trackers = self._trackers()
        floor = sum(tracker.floor for tracker in trackers)
        long_floor = sum(tracker.long_floor for tracker in trackers)
        return Floors(max(floor, long_floor), crowded_out=floor > 0, too_long=long_floor > 0)

    def leaders(self, n: int, prefix: bytes) -> tuple[list[Row], int]:
        ring = self._ring
        spans = [(list(map(ring.tracker, run)), table) for run, table in ring.spans(self.numbers[0], self.numbers[-1])]
        return pooled.leaders(self._trackers(), [], n, self._kind, prefix, spans)

    def bounds(self, keys: Sequence[HashedKey]) -> list[Bounds]:
        return [self._bounds_in(key, self.numbers) for key in keys]

    def roughly(self) -> "RingBuckets":
        return self

    def group_totals(self) -> dict[bytes, int]:
        return {}

    def long_keys_remark(self) -> str | None:
        return long_keys_remark(self._ring, self.numbers[0], self.numbers[-1])


class WindowTimeline:
    """Widens each period to whole buckets. `added` is when the window was added to a board that had counted before."""

    def __init__(
        self, ring: Ring, keys: Keys, kind: int, bounds_in: BoundsIn, zone: tzinfo | None, added: float | None
    ) -> None:
        self.keys = keys
        self.caveats = Caveats()
        self._ring = ring
        self._kind = kind
        self._bounds_in = bounds_in
        self._zone = zone
        self._added = added
        self._whole = range(ring.newest - ring.size + 1, ring.newest + 1)

    def view(self, query: Query) -> View:
        return self.over(self.numbers_of(query))

    def over(self, numbers: range) -> View:
        """Return the view of the buckets with these numbers."""
        buckets = RingBuckets(self._ring, numbers, self._kind, self._bounds_in)
        if not self._ring.started:
            return View(None, None, buckets, self.keys)
        view = View(self._start_of(numbers.start), self._end_before(numbers.stop), buckets, self.keys)
        if (losses := self._ring.losses) is None:
            return view
        return view.less(RingBuckets(losses, numbers, self._kind, lambda key, run: losses.bounds(key, run[0], run[-1])))

    def steps(self, query: Query) -> Steps:
        """Return each bucket of the period, or the buckets that begin within each of the query's steps."""
        numbers = self.numbers_of(query)
        bucket = self._start_of(1)
        starts = list(numbers) if query.step is None else self._first_of_each_step(numbers, max(query.step, bucket))
        runs = list(itertools.starmap(range, itertools.pairwise([*starts, numbers.stop]))) if self._ring.started else []
        return Steps(max(query.step or 0, bucket), len(runs), map(self.over, runs), are_ranked=query.step is not None)

    def _first_of_each_step(self, numbers: range, step: float) -> list[int]:
        cuts, length = Cuts(round(step * MICROS_PER_SECOND), self._zone), self._ring.length
        starts = [numbers.start]
        while (number := _divided_up(cuts.after(starts[-1] * length), length)) < numbers.stop:
            starts.append(number)
        return starts

    def before(self, view: View) -> View:
        gains = view.bucket.gains if isinstance(view.bucket, NetBucket) else view.bucket
        assert isinstance(gains, RingBuckets)
        numbers = gains.numbers
        earlier = range(numbers.start - len(numbers), numbers.start)
        if not self._ring.started:
            return view
        if earlier.start < self._whole.start:
            raise ValueError(
                f"changes compares a period with the one before it, and the window of "
                f"{format_duration(self._start_of(self._ring.size))} does not hold both; ask about a shorter one"
            )
        self.note_if_added_within(earlier)
        return self.over(earlier)

    def numbers_of(self, query: Query) -> range:
        """Return the numbers of the buckets that cover a period, and note what they lack or add."""
        if query.group is not None:
            raise ValueError("a window has no groups; count them in a History, or leave the group out")
        if query.last is not None:
            numbers = self._last(query.last)
        elif not (query.has_period and self._ring.started):
            numbers = self._whole
        elif query.day is not None:
            day = date_named(
                "day", query.day, datetime.fromtimestamp(self._start_of(self._whole[-1]), self._zone).date()
            )
            midnight = datetime.combine(day, time(), self._zone)
            numbers = self._between(midnight.timestamp(), (midnight + timedelta(days=1)).timestamp())
        else:
            numbers = self._between(query.since, query.until)
        self.note_if_added_within(numbers)
        return numbers

    def _last(self, seconds: float) -> range:
        buckets = round(min(seconds / self._start_of(1), 2 * len(self._whole)), 9)
        if buckets > len(self._whole):
            window = format_duration(self._start_of(len(self._whole)))
            raise ValueError(f"last={format_duration(seconds)} is longer than the window of {window}")
        numbers = self._whole[-(math.ceil(buckets) or 1) :]
        if buckets != len(numbers):
            self._note_rounding(numbers)
        return numbers

    def _between(self, since: float | None, until: float | None) -> range:
        whole, length = self._whole, self._ring.length
        start = whole.start * length if since is None else epoch_microseconds(since)
        end = whole.stop * length if until is None else epoch_microseconds(until)
        first, stop = start // length, _divided_up(end, length)
        oldest = self._start_of(whole.start)
        if stop <= whole.start or first >= whole.stop:
            edges = f"from {format_time(oldest)} to {format_time(self._start_of(whole.stop))}"
            raise ValueError(f"that period lies outside the window, which is {edges}")
        if first < whole.start - 1:  # `last` may fall short by part of a bucket too
            self._note_counts_from(oldest)
        numbers = range(max(first, whole.start), min(stop, whole.stop))
        if start > numbers.start * length or end < min(numbers.stop * length, self._ring.cut):
            self._note_rounding(numbers)
        return numbers

    def note_if_added_within(self, numbers: range) -> None:
        """Say so if the window was added to its board after the first of these buckets began."""
        if self._added and self._start_of(numbers.start) < self._added < self._start_of(self._whole.stop):
            self._note_counts_from(self._added)

    def _note_counts_from(self, start: float) -> None:
        self.caveats.counts_from = start
        self.caveats.remarks = (f"the window holds nothing from before {format_time(start)}, and counts from there",)

    def _note_rounding(self, numbers: range) -> None:
        if self._ring.started:
            start, end = format_time(self._start_of(numbers.start)), format_time(self._end_before(numbers.stop))
            bucket = format_duration(self._start_of(1))
            self.caveats.rounded = f"the window counts in buckets of {bucket}, so the answer covers {start} to {end}"

    def _start_of(self, number: int) -> float:
        return number * self._ring.length / MICROS_PER_SECOND

    def _end_before(self, number: int) -> float:
        """Return where this bucket begins, or where a replay has stopped if that is earlier."""
        return min(number * self._ring.length, self._ring.cut) / MICROS_PER_SECOND


def _divided_up(number: int, divisor: int) -> int:
    return -(-number // divisor)
