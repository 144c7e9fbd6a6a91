"""Finds where surges begin, and follows them to their ends.

Whether a key spikes depends only on counts, never on an earlier verdict. What a Judge keeps is the surges: each holds
on to the expectation with which it began, because the history behind that leaves the window before the surge does.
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

HIGH_SCORE = 8  # a surge goes on while it has this score, and half of the lift

Hasher = Callable[[RawKey], HashedKey]


class Judge:
    """The surges of a ring, by one threshold and lift. The window's lock guards it.

    Methods that look keys up take the window's `hashed`. To keep it here would tie the two in a cycle, and a window
    that is dropped would hold its memory until the next collection.
    """

    def __init__(self, ring: Ring, threshold: float, lift: float) -> None:
        self._threshold, self._lift = threshold, lift
        self._ring, self._shift = ring, ring.shift
        self._longest = max(math.ceil(MICROS_PER_DAY / ring.length), ring.size)  # buckets, until the new normal
        self._runs: list[SurgeRun] = []
        self._seen: dict[int, tuple[int, int]] = {}  # each judged bucket's total, and the total before it, back then
        self._history: tuple[tuple[int, ...], Baseline] | None = None  # the latest, with what it was made from

    @property
    def runs(self) -> list[SurgeRun]:
        """As they stand."""
        self._follow_clock()
        return self._runs

    def surges(self) -> list[Surge]:
        """Newest first."""
        running = self._running_at(self._ring.newest)
        return [self._surge(run, running.get(run.raw) is run) for run in surges.in_order(self._runs)]

    def running_spikes(self, number: int, hashed: Hasher) -> list[Spike]:
        """The surges that run as this bucket ends, each with the figures of its latest high bucket until then."""
        running = self._running_at(self._ring.newest)
        runs = (run for run in surges.in_order(self._runs) if run.first <= number)
        return [
            self._spike(run, min(run.last, number), hashed)
            for run in runs
            if number <= run.last or running.get(run.raw) is run
        ]

    def spikes_in(self, numbers: range, hashed: Hasher) -> Iterator[Spike]:
        """One for each of these buckets in which a surge was high."""
        for run in surges.in_order(self._runs):
            for number in range(max(run.first, numbers.start), min(run.last + 1, numbers.stop)):
                if number == run.first or self._is_high(run, self._count(run.raw, number, hashed)):
                    yield self._spike(run, number, hashed)

    def catch_up(self, kind: int, hashed: Hasher, latest: int, seconds: float, also: int | None = None) -> bool:
        """Bring the surges up to date for this many of the latest buckets, and for the bucket `also`.

        A bucket is judged again when it has changed, or has more history than it had. After these `seconds`, only
        the last two are. Return whether none was passed over.
        """
        self._follow_clock()
        ring, oldest, complete, in_time = self._ring, oldest_bucket(self._ring), True, True
        states, deadline = self._states(), time.monotonic() + seconds
        numbers = range(max(oldest, ring.newest - latest + 1), ring.newest + 1)
        asked = [also] if also is not None and oldest <= also < numbers.start else []
        for number in itertools.chain(asked, numbers):
            if self._is_judged(number, state := states[number - oldest]):
                continue
            if in_time or number >= ring.newest - 1 or number == also:
                self._judge(number, self._history_of(number, oldest, state[1], kind), hashed)
                self._seen[number], in_time = state, time.monotonic() < deadline
            else:
                complete = False
        self._runs = [run for run in self._runs if run.last >= oldest]
        if len(self._seen) > 2 * ring.size:
            self._seen = {number: state for number, state in self._seen.items() if number >= oldest}
        return complete

    def judged(self) -> list[bool]:
        """For each bucket of the window, oldest first, whether it needs no judging as it stands."""
        self._follow_clock()
        states = self._states()
        known = itertools.starmap(self._is_judged, enumerate(states, oldest_bucket(self._ring)))
        return [True] * (self._ring.size - len(states)) + list(known)

    def restore(self, runs: Iterable[SurgeRun], judged: list[bool]) -> None:
        """Take up what `runs` and `judged` gave for a ring with the same counts."""
        self._follow_clock()
        self._runs, states = surges.joined(map(dataclasses.replace, runs)), self._states()
        self._seen = dict(itertools.compress(enumerate(states, oldest_bucket(self._ring)), judged[-len(states) :]))
        self._keep_within_room()

    def absorb(self, other: Self, hashed: Hasher) -> None:
        """Take in the surges of a ring that is about to be merged into this one."""
        mine, theirs = self._widened(other._ring, other.runs, hashed), other._widened(self._ring, self.runs, hashed)
        self._runs = surges.joined(mine + theirs)
        self._keep_within_room()

    def _widened(self, ring: Ring, its_runs: list[SurgeRun], hashed: Hasher) -> list[SurgeRun]:
        """Copies of the runs that also expect what is usual in another ring, if that was counting when they began."""
        its_runs_of: dict[RawKey | None, list[SurgeRun]] = {}
        for run in its_runs:
            its_runs_of.setdefault(run.raw, []).append(run)
        oldest, widened = oldest_bucket(ring), []
        totals = ring.totals(oldest, ring.newest)
        for run in map(dataclasses.replace, self.runs):
            twins = (each for each in its_runs_of.get(run.raw, ()) if each.first <= run.last and run.first <= each.last)
            if twin := next(twins, None):
                run.expected, run.crowd = run.expected + twin.expected, 0
                run.count = min(run.count + twin.count * (twin.first == run.first), MAX_TOTAL)
            elif ring.first < run.first and any(totals):
                counts = totals if run.raw is None else ring.series(hashed(run.raw), oldest, ring.newest)[1]
                run.expected, run.crowd = run.expected + statistics.median_low(itertools.compress(counts, totals)), 0
            widened.append(run)
        return widened

    def _states(self) -> list[tuple[int, int]]:
        totals = self._ring.totals(oldest_bucket(self._ring), self._ring.newest)
        return list(zip(totals, itertools.accumulate(totals, initial=0), strict=False))

    def _is_judged(self, number: int, state: tuple[int, int]) -> bool:
        total, earlier = self._seen.get(number, (0, 0))
        return not state[0] or (state[0] == total and state[1] <= earlier)

    def _follow_clock(self) -> None:
        """Go back with the ring if it has."""
        if back := self._ring.shift - self._shift:
            self._shift, self._history = self._ring.shift, None
            self._seen = {number - back: state for number, state in self._seen.items()}
            for run in self._runs:
                run.first, run.last = run.first - back, run.last - back

    def _history_of(self, number: int, oldest: int, earlier: int, kind: int) -> Baseline:
        made_from = number, oldest, earlier, kind
        if self._history is None or self._history[0] != made_from:
            self._history = made_from, Baseline(self._ring, oldest, number, kind)
        return self._history[1]

    def _judge(self, number: int, history: Baseline, hashed: Hasher) -> None:
        ring, before = self._ring, self._spans()
        running = self._running_at(number, began_before=number)
        worth = history.worth(number, number)
        crowd = functools.partial(_crowd, functools.cache(history.usual_leaders), max(worth[0], 1))
        for run in running.values():
            if run.last < number:
                self._follow(run, number, crowd(run.raw), hashed)

        began = {run.raw: run for run in self._runs if run.first == number}
        found = {}
        if len(history) >= LEAST_HISTORY:
            found = {run.raw: run for run in self._spiking(number, history, worth, running, hashed)}
        for raw, run in found.items():
            run.crowd, run.last = crowd(raw), began.get(raw, run).last
        if ring.first < (oldest := oldest_bucket(ring)) and number - oldest < ring.size // 2:
            found |= began  # too much of its history has left to judge them better now
        for raw in running.keys() & began.keys():
            running[raw].last = max(running[raw].last, began[raw].last)
        self._runs = [run for run in self._runs if run.first != number]
        self._runs += (run for raw, run in found.items() if raw not in running)
        self._keep_within_room()
        if number < ring.newest and self._spans() != before:
            self._seen = {each: state for each, state in self._seen.items() if each < number}

    def _spiking(
        self,
        number: int,
        history: Baseline,
        worth: tuple[float, float],
        running: dict[RawKey | None, SurgeRun],
        hashed: Hasher,
    ) -> list[SurgeRun]:
        """A run for each key that spikes. All traffic gets one only if it would without the largest surge of a key."""
        rule = self._lift, self._threshold, PEAK_LIFT * self._lift
        gainers = history.gainers(number, number, (max(worth[0], 1), max(worth[1], 1)), *rule)
        runs = [SurgeRun(row[0], number, number, *row[1:]) for row in gainers]
        traffic = self._ring.tracker(number).total
        if None not in running and (figures := history.weigh_traffic(traffic, *rule)):
            excesses = (self._count(run.raw, number, hashed) - run.expected for run in [*runs, *running.values()])
            if history.weigh_traffic(max(traffic - int(max([0, *excesses])), 0), *rule):
                runs.append(SurgeRun(None, number, number, traffic, *figures))
        return runs

    def _follow(self, run: SurgeRun, number: int, crowd: float, hashed: Hasher) -> None:
        run.crowd = run.crowd or crowd
        growth = max(crowd / run.crowd, 1) if run.crowd else 1
        if self._is_high(run, self._count(run.raw, number, hashed), growth):
            run.last = number

    def _is_high(self, run: SurgeRun, count: int, growth: float = 1) -> bool:
        is_lifted = count >= (1 + self._lift) / 2 * run.expected * growth
        return is_lifted and run.score_of(count, growth) > min(HIGH_SCORE, self._threshold)

    def _running_at(self, number: int, began_before: float = math.inf) -> dict[RawKey | None, SurgeRun]:
        """The surges that the buckets before this one have not ended."""
        earliest = max(number - SILENT, oldest_bucket(self._ring))
        filled = list(itertools.compress(itertools.count(earliest), self._ring.totals(earliest, number - 1)))
        least_last = filled[-CALM] if len(filled) >= CALM else number - SILENT
        return {
            run.raw: run
            for run in self._runs
            if run.first < began_before and run.last >= (number if self._is_normal(run) else least_last)
        }

    def _is_normal(self, run: SurgeRun) -> bool:
        return run.last - run.first + 1 >= self._longest

    def _spans(self) -> set[tuple[RawKey | None, int, int]]:
        return {(run.raw, run.first, run.last) for run in self._runs}

    def _keep_within_room(self) -> None:
        """Those that have ended go first, and then those with the lowest scores."""
        if sum(map(surges.size_of, self._runs)) > surges.ROOM:
            running = self._running_at(self._ring.newest)
            ranked = sorted(surges.in_order(self._runs), key=lambda run: (running.get(run.raw) is not run, -run.score))
            sizes = itertools.accumulate(map(surges.size_of, ranked))
            self._runs = [run for run, size in zip(ranked, sizes, strict=True) if size <= surges.ROOM]

    def _count(self, raw: RawKey | None, number: int, hashed: Hasher) -> int:
        tracker = self._ring.tracker(number)
        return tracker.total if raw is None else tracker.bounds(hashed(raw))[0]

    def _seconds(self, number: int) -> float:
        return number * self._ring.length / MICROS_PER_SECOND

    def _spike(self, run: SurgeRun, number: int, hashed: Hasher) -> Spike:
        key = None if run.raw is None else to_key(run.raw)
        count = run.count if number == run.first else self._count(run.raw, number, hashed)
        score = run.score if number == run.first else run.score_of(count)
        return Spike(key, self._seconds(number), count, run.expected, score, self._seconds(run.first))

    def _surge(self, run: SurgeRun, is_running: bool) -> Surge:
        key, since = None if run.raw is None else to_key(run.raw), self._seconds(run.first)
        end = None if is_running else self._seconds(run.last + 1)
        is_normal = not is_running and self._is_normal(run)
        return Surge(key, since, run.count, run.expected, run.score, since, end, is_normal)


def _crowd(usual_leaders: Callable[[], dict[RawKey, float]], rise: float, raw: RawKey | None) -> float:
    """What the median leader other than this key has in a bucket. It tells how the other traffic grows in a surge."""
    others = [] if raw is None else [usual for leader, usual in usual_leaders().items() if leader != raw]
    return statistics.median_low(others) * rise if others else 0
