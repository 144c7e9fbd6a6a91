"""Finds where surges begin, and follows them to their ends.

A bucket is judged against its *baseline*, which is what the window's earlier buckets lead one to expect of each key.
What a Judge keeps is the surges, which later baselines leave out. Each holds on to the expectation with which it
began, because the buckets behind that leave the window before the surge does.

Here a key is `raw`, as a tracker holds it, and None stands for all traffic.
"""

import dataclasses
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Self

from countmin._kernel.core.base import HashedKey
from countmin._kernel.window.baseline import Baseline
from countmin._kernel.window.ring import Ring
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import RawKey, to_key
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND
from countmin.trending import surges
from countmin.trending.spikes import LEAST_HISTORY, PEAK_LIFT, Spike, oldest_bucket
from countmin.trending.surges import CALM, SILENT, Surge, SurgeRun

HIGH_SCORE = 8  # a surge goes on while it has this score, and is at least halfway up to the lift

Hasher = Callable[[RawKey], HashedKey]
_RunsByKey = dict[RawKey | None, SurgeRun]
# A bucket's total, and the sum of the totals before it. These tell whether it, or its baseline, has had new events.
_Totals = tuple[int, int]


class Judge:
    """Keeps the surges of a ring, by one threshold and lift. The window's lock guards it.

    Methods that look keys up take the window's `hashed`. To keep it here would tie the two in a cycle, and a window
    that is dropped would hold its memory until the next collection.
    """

    def __init__(self, ring: Ring, threshold: float, lift: float) -> None:
        self._threshold = threshold
        self._lift = lift
        self._ring = ring
        self._shift = ring.shift  # the one by which the buckets are numbered here
        self._buckets_until_normal = max(math.ceil(MICROS_PER_DAY / ring.length), ring.size)
        self._runs: list[SurgeRun] = []
        self._judged_with: dict[int, _Totals] = {}  # each judged bucket's totals back then, by its number
        self._changed_from: float = math.inf  # the first bucket whose counts the surges' tallies may lack
        self._recounted_at: int | None = None  # the oldest bucket when the tallies were last brought up to date
        self._baseline: tuple[object, Baseline] | None = None  # the latest, after what it was made from

    @property
    def runs(self) -> list[SurgeRun]:
        """The surges that have been found so far. Asking for them judges nothing."""
        self._follow_clock()
        return self._runs

    def surges(self) -> list[Surge]:
        """Return the surges as a caller gets them, newest first."""
        running = self._running_at(self._ring.newest)
        return [self._surge(run, running.get(run.raw) is run) for run in surges.in_order(self._runs)]

    def running_spikes(self, number: int, hashed: Hasher) -> list[Spike]:
        """Return the surges that run as this bucket ends, each with the figures of its latest high bucket by then."""
        running = self._running_at(self._ring.newest)
        spikes = []
        for run in surges.in_order(self._runs):
            if run.first <= number and (number <= run.last or running.get(run.raw) is run):
                spikes.append(self._spike(run, min(run.last, number), hashed))
        return spikes

    def spikes_in(self, numbers: range, hashed: Hasher) -> Iterator[Spike]:
        """Yield a spike for each surge and each of these buckets in which it was high."""
        for run in surges.in_order(self._runs):
            for number in range(max(run.first, numbers.start), min(run.last + 1, numbers.stop)):
                if number == run.first or self._is_high(run, self._count(run.raw, number, hashed)):
                    yield self._spike(run, number, hashed)

    def catch_up(self, kind: int, hashed: Hasher, latest: int, seconds: float, also: int | None = None) -> bool:
        """Bring the surges up to date for this many of the `latest` buckets, and for the bucket `also`.

        A bucket is judged again when it, or a bucket before it, has had new events. Once the `seconds` have passed,
        only the newest two and `also` are judged. Return whether none was passed over.
        """
        self._follow_clock()
        ring = self._ring
        oldest = oldest_bucket(ring)
        all_totals = self._totals()
        deadline = time.monotonic() + seconds
        numbers = range(max(oldest, ring.newest - latest + 1), ring.newest + 1)
        asked = [also] if also is not None and oldest <= also < numbers.start else []
        has_time = is_complete = True
        for number in itertools.chain(asked, numbers):
            totals = all_totals[number - oldest]
            if self._is_judged(number, totals):
                continue
            if has_time or number >= ring.newest - 1 or number == also:
                self._judge(number, self._baseline_of(number, kind, hashed), hashed)
                self._judged_with[number] = totals
                self._changed_from = min(self._changed_from, number)
                has_time = time.monotonic() < deadline
            else:
                is_complete = False
        self._forget_before(oldest)
        self._recount(oldest, hashed)
        return is_complete

    def new_baseline(self, number: int, kind: int, hashed: Hasher) -> Baseline:
        """Return a bucket's baseline, which leaves out the surges found so far, unless they are the new normal."""
        left_out = [
            (None if raw is None else hashed(raw), first, last, expected)
            for raw, first, last, expected in self._surges_before(number)
        ]
        return Baseline(self._ring, oldest_bucket(self._ring), number, left_out, kind)

    def judged(self) -> list[bool]:
        """Return for each bucket of the window, oldest first, whether it needs no judging as it stands."""
        self._follow_clock()
        all_totals = self._totals()
        flags = itertools.starmap(self._is_judged, enumerate(all_totals, oldest_bucket(self._ring)))
        never_used = self._ring.size - len(all_totals)
        return [True] * never_used + list(flags)

    def restore(self, runs: Iterable[SurgeRun], judged: list[bool]) -> None:
        """Carry on from what `runs` and `judged` gave for a ring with the same counts."""
        self._follow_clock()
        self._runs = surges.joined(map(dataclasses.replace, runs))
        self._changed_from = -math.inf
        all_totals = self._totals()
        numbered = enumerate(all_totals, oldest_bucket(self._ring))
        self._judged_with = dict(itertools.compress(numbered, judged[-len(all_totals) :]))
        self._keep_within_room()

    def absorb(self, other: Self, hashed: Hasher) -> None:
        """Take in the surges of a ring that is about to be merged into this one."""
        mine = self._runs_beside(other, hashed)
        theirs = other._runs_beside(self, hashed)
        self._runs = surges.joined(mine + theirs)
        self._changed_from = -math.inf
        self._keep_within_room()

    def _runs_beside(self, other: Self, hashed: Hasher) -> list[SurgeRun]:
        """Return copies of the runs, with their expectations raised by what another judge's ring will add.

        Where both have a surge of a key at the same time, that is the other's expectation. Otherwise it is the key's
        median count in the other ring, if that was counting before the surge began.
        """
        their_runs: dict[RawKey | None, list[SurgeRun]] = {}
        for run in other.runs:
            their_runs.setdefault(run.raw, []).append(run)
        ring = other._ring
        oldest = oldest_bucket(ring)
        totals = ring.totals(oldest, ring.newest)
        copies = list(map(dataclasses.replace, self.runs))
        for run in copies:
            if twin := next(filter(run.overlaps, their_runs.get(run.raw, ())), None):
                run.expected += twin.expected
                run.crowd = 0
                if twin.first == run.first:
                    run.count = min(run.count + twin.count, MAX_TOTAL)
                    run.tally = run.tally.plus(twin.tally)
            elif ring.first < run.first and any(totals):
                counts = totals if run.raw is None else ring.series(hashed(run.raw), oldest, ring.newest)[1]
                run.expected += statistics.median_low(itertools.compress(counts, totals))
                run.crowd = 0
        return copies

    # Which buckets need judging.

    def _totals(self) -> list[_Totals]:
        """Return the totals of each bucket from the oldest that may have events."""
        totals = self._ring.totals(oldest_bucket(self._ring), self._ring.newest)
        return list(zip(totals, itertools.accumulate(totals, initial=0), strict=False))

    def _is_judged(self, number: int, totals: _Totals) -> bool:
        """Return whether a bucket needs no judging. That earlier buckets have left the window is no reason for any."""
        total, earlier = totals
        if not total:
            return True
        total_then, earlier_then = self._judged_with.get(number, (0, 0))
        return total == total_then and earlier <= earlier_then

    def _forget_before(self, oldest: int) -> None:
        self._runs = [run for run in self._runs if run.last >= oldest]
        if len(self._judged_with) > 2 * self._ring.size:
            self._judged_with = {number: totals for number, totals in self._judged_with.items() if number >= oldest}

    def _follow_clock(self) -> None:
        """Renumber the buckets here, if the ring has been dated anew after a step of the clock."""
        if back := self._ring.shift - self._shift:
            self._shift = self._ring.shift
            self._baseline = None
            self._judged_with = {number - back: totals for number, totals in self._judged_with.items()}
            for run in self._runs:
                run.first -= back
                run.last -= back

    # Judging one bucket.

    def _baseline_of(self, number: int, kind: int, hashed: Hasher) -> Baseline:
        """Return a bucket's baseline. The latest is kept, since a bucket is judged many times while it fills."""
        oldest = oldest_bucket(self._ring)
        made_from = number, oldest, sum(self._ring.totals(oldest, number - 1)), kind, self._surges_before(number)
        if self._baseline is None or self._baseline[0] != made_from:
            self._baseline = made_from, self.new_baseline(number, kind, hashed)
        return self._baseline[1]

    def _surges_before(self, number: int) -> list[tuple[RawKey | None, int, int, float]]:
        """Return what a bucket's baseline leaves out: each surge's key, first and last bucket, and expectation."""
        runs = (run for run in self._runs if run.first < number and not self._is_normal(run))
        return [(run.raw, run.first, min(run.last, number - 1), run.expected) for run in runs]

    def _judge(self, number: int, baseline: Baseline, hashed: Hasher) -> None:
        """Extend the running surges that are still high in this bucket, and find those that begin in it."""
        spans_before = self._spans()
        running = self._running_at(number, began_before=number)
        worth = baseline.worth(number, number)
        crowd_around = functools.partial(_crowd, functools.cache(baseline.usual_leaders), max(worth[0], 1))
        for run in running.values():
            if run.last < number:
                self._extend_if_high(run, number, crowd_around(run.raw), hashed)

        found = {}
        if len(baseline) >= LEAST_HISTORY:
            for run in self._spiking(number, baseline, worth, running, hashed):
                run.crowd = crowd_around(run.raw)
                found[run.raw] = run
        self._replace_beginnings(number, found, running)
        self._keep_within_room()

        if number < self._ring.newest and self._spans() != spans_before:  # the later buckets follow other surges now
            self._judged_with = {each: totals for each, totals in self._judged_with.items() if each < number}

    def _replace_beginnings(self, number: int, found: _RunsByKey, running: _RunsByKey) -> None:
        """Put the surges that are now `found` to begin in a bucket in place of those of its last judging.

        A key whose surge was `running` already begins no other.
        """
        oldest = oldest_bucket(self._ring)
        earlier_verdicts = {run.raw: run for run in self._runs if run.first == number}
        for raw, earlier in earlier_verdicts.items():  # it may have been followed through later buckets since
            if raw in found:
                found[raw].last = earlier.last
                found[raw].tally = earlier.tally
            if raw in running:
                running[raw].last = max(running[raw].last, earlier.last)
        if self._ring.first < oldest and number - oldest < self._ring.size // 2:
            found = found | earlier_verdicts  # too much of its baseline has left to judge them better now
        self._runs = [run for run in self._runs if run.first != number]
        self._runs += (run for raw, run in found.items() if raw not in running)

    def _spiking(
        self, number: int, baseline: Baseline, worth: tuple[float, float], running: _RunsByKey, hashed: Hasher
    ) -> list[SurgeRun]:
        """Return a new run for each key that spikes in a bucket.

        All traffic gets one only if it would also spike without the largest surge of a single key.
        """
        rule = self._lift, self._threshold, PEAK_LIFT * self._lift
        gainers = baseline.gainers(number, number, (max(worth[0], 1), max(worth[1], 1)), *rule)
        runs = [SurgeRun(row[0], number, number, *row[1:]) for row in gainers]
        traffic = self._ring.tracker(number).total
        if None not in running and (figures := baseline.weigh_traffic(traffic, *rule)):
            excesses = [self._count(run.raw, number, hashed) - run.expected for run in [*runs, *running.values()]]
            largest_excess = int(max([0, *excesses]))
            if baseline.weigh_traffic(max(traffic - largest_excess, 0), *rule):
                runs.append(SurgeRun(None, number, number, traffic, *figures))
        return runs

    def _extend_if_high(self, run: SurgeRun, number: int, crowd: float, hashed: Hasher) -> None:
        """Extend a surge to this bucket if its key is still high, allowing for how much the other keys have grown."""
        run.crowd = run.crowd or crowd
        growth = max(crowd / run.crowd, 1) if run.crowd else 1
        if self._is_high(run, self._count(run.raw, number, hashed), growth):
            run.last = number

    def _is_high(self, run: SurgeRun, count: int, growth: float = 1) -> bool:
        is_lifted = count >= (1 + self._lift) / 2 * run.expected * growth
        return is_lifted and run.score_of(count, growth) > min(HIGH_SCORE, self._threshold)

    # The surges as they stand.

    def _running_at(self, number: int, began_before: float = math.inf) -> _RunsByKey:
        """Return the surges that the buckets before this one have not ended.

        A surge ends after CALM buckets with events in which it was not high, or after SILENT buckets of any kind. One
        that has become the new normal ends at once.
        """
        earliest = max(number - SILENT, oldest_bucket(self._ring))
        with_events = list(itertools.compress(itertools.count(earliest), self._ring.totals(earliest, number - 1)))
        high_since = with_events[-CALM] if len(with_events) >= CALM else number - SILENT
        return {
            run.raw: run
            for run in self._runs
            if run.first < began_before and run.last >= (number if self._is_normal(run) else high_since)
        }

    def _is_normal(self, run: SurgeRun) -> bool:
        """Return whether a surge has lasted so long that its level is the new normal."""
        return run.last - run.first + 1 >= self._buckets_until_normal

    def _recount(self, oldest: int, hashed: Hasher) -> None:
        """Bring the peaks and the totals up to date: all when the window has moved, and else those with new counts."""
        has_moved = oldest != self._recounted_at
        stage = max(self._ring.size // 2, 1)
        for run in self._runs:
            if has_moved or run.last >= self._changed_from:
                numbers = range(max(run.first, oldest), run.last + 1)
                counts = self._counts(run.raw, numbers, hashed)
                run.tally = run.tally.recounted(numbers.start - run.first, counts, stage)
        self._recounted_at = oldest
        self._changed_from = math.inf

    def _spans(self) -> set[tuple[RawKey | None, int, int]]:
        return {(run.raw, run.first, run.last) for run in self._runs}

    def _keep_within_room(self) -> None:
        """Drop surges if they take too much memory: first those that have ended, and the lowest scores first."""
        if sum(map(surges.size_of, self._runs)) > surges.ROOM:
            running = self._running_at(self._ring.newest)
            ranked = sorted(surges.in_order(self._runs), key=lambda run: (running.get(run.raw) is not run, -run.score))
            sizes = itertools.accumulate(map(surges.size_of, ranked))
            self._runs = [run for run, size in zip(ranked, sizes, strict=True) if size <= surges.ROOM]

    def _counts(self, raw: RawKey | None, numbers: range, hashed: Hasher) -> list[int]:
        """Return a key's lower bounds in some buckets, so that collisions are never evidence of a surge."""
        if raw is None:
            return self._ring.totals(numbers[0], numbers[-1])
        return self._ring.series(hashed(raw), numbers[0], numbers[-1])[0]

    def _count(self, raw: RawKey | None, number: int, hashed: Hasher) -> int:
        return self._counts(raw, range(number, number + 1), hashed)[0]

    def _seconds(self, number: int) -> float:
        return number * self._ring.length / MICROS_PER_SECOND

    def _spike(self, run: SurgeRun, number: int, hashed: Hasher) -> Spike:
        key = None if run.raw is None else to_key(run.raw)
        count = run.count if number == run.first else self._count(run.raw, number, hashed)
        score = run.score if number == run.first else run.score_of(count)
        return Spike(key, self._seconds(number), count, run.expected, score, self._seconds(run.first))

    def _surge(self, run: SurgeRun, is_running: bool) -> Surge:
        key = None if run.raw is None else to_key(run.raw)
        since = self._seconds(run.first)
        end = None if is_running else self._seconds(run.last + 1)
        is_normal = not is_running and self._is_normal(run)
        peak, total = max(run.tally.peak, run.count), max(run.tally.total, run.count)  # an old file has no tally
        return Surge(key, since, run.count, run.expected, run.score, since, end, is_normal, peak=peak, total=total)


def _crowd(usual_leaders: Callable[[], dict[RawKey, float]], rise: float, raw: RawKey | None) -> float:
    """Return the count of the median leader other than this key, in a bucket where the leaders are up by `rise`.

    It tells how the other traffic grows during a surge. It is 0 for all traffic, and where there are no leaders.
    """
    others = [] if raw is None else [usual for leader, usual in usual_leaders().items() if leader != raw]
    return statistics.median_low(others) * rise if others else 0
