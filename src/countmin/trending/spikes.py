"""Spikes and surges: is a key's share of one bucket more than its history explains?

If a key moved with the rest of the traffic, each of its events would fall in the judged bucket with the same
probability as anyone's. The evidence S is the log likelihood ratio against that. For Poisson counts
P(S > t) <= exp(-t); real keys are burstier, so the score is S over the key's variance-to-mean ratio.

A surge is a run of buckets in which a key spikes. It is no part of the key's history while it lasts, and nor, ever, is
a bucket in which the key flooded. So each verdict depends on earlier ones, and a Judge keeps them: the history by which
a bucket was judged leaves the window before the bucket does.
"""

import functools
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from countmin._kernel.core.base import HashedKey
from countmin._kernel.window.history import History
from countmin._kernel.window.ring import Ring
from countmin.sketches.ranking import RawKey, to_key
from countmin.sketches.tabular import Tabular
from countmin.trending.shape import MICROSECONDS

THRESHOLD = 23.4  # about one false alarm a day over 10 million Poisson keys a minute
LIFT = 2.0
FLOOD = 10  # times the threshold
LEAST_HISTORY = 5  # earlier buckets


class Spike(NamedTuple):
    """A key with `count` events, against `expected`, in the bucket that begins at `start` (epoch seconds).

    `since` is where the first bucket of its surge begins.
    """

    key: Any  # str or int; None only for a caller who asked for all traffic
    start: float
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float
    since: float


Verdict = dict[RawKey | None, Spike]  # the spikes of one bucket, in the order in which they are listed


def in_order(verdicts: dict[int, Verdict], total: bool) -> list[Spike]:
    """The spikes of all buckets, oldest first. Those of all traffic come only with `total`."""
    spikes = (spike for number in sorted(verdicts) for spike in verdicts[number].values())
    return Tabular(spike for spike in spikes if total or spike.key is not None)


def oldest_bucket(ring: Ring) -> int:
    """Buckets from before the first event are no history."""
    return min(max(ring.first, ring.newest - ring.size + 1), ring.newest)


def check_rule(threshold: float, lift: float) -> None:
    if not 0 < threshold < math.inf:
        raise ValueError(f"threshold must be above 0 and finite, not {threshold}")
    if not 1 <= lift < math.inf:
        raise ValueError(f"lift must be at least 1 and finite, not {lift}")


def score(evidence: float, dispersion: float, rare: bool, typical: Callable[[], float], bar: float) -> float:
    """The evidence over the key's burstiness. A score that cannot pass `bar` is not worked out in full.

    A key with little history of its own is taken to be as bursty as the others: a new visitor's first page view is a
    burst of requests, and no spike.
    """
    return evidence / (max(dispersion, typical()) if rare and evidence / dispersion > bar else dispersion)


def still_running(
    ring: Ring, before: Verdict, hashed: Callable[[RawKey], HashedKey], threshold: float, lift: float
) -> Verdict:
    """Those spikes of the bucket before the newest whose surges may still be running."""
    (total_before, total), running = ring.totals(ring.newest - 1, ring.newest), {}
    for raw, spike in before.items():
        count = total if raw is None else ring.bounds(hashed(raw), ring.newest, ring.newest)[1]
        if not _has_ended(spike, total_before - spike.count, count, total - count, threshold, lift):
            running[raw] = spike
    return running


def _has_ended(spike: Spike, others_then: int, count: int, others: int, threshold: float, lift: float) -> bool:
    """Whether the bucket after a spike, unfinished and with this `count` beside `others`, shows the surge to be over.

    It does when the key's share is back under the lift, and as surely below the surge's as a spike is above normal.
    """
    progress = others / others_then if others_then else 0
    pace = spike.count * progress
    if count and count >= min(pace, lift * spike.expected * progress):
        return False
    return pace - count - (count * math.log(pace / count) if count else 0) > threshold


class Judge:
    """The verdicts on a ring's buckets, by one threshold and lift. The window's lock guards it."""

    def __init__(self, ring: Ring, threshold: float, lift: float) -> None:
        self._rule = threshold, lift
        self._ring, self._shift = ring, ring.shift
        self._verdicts: dict[int, Verdict] = {}  # of the buckets that have spikes
        self._seen: dict[int, tuple[int, int]] = {}  # each judged bucket's total, and the total before it, back then

    @property
    def verdicts(self) -> dict[int, Verdict]:
        """As they stand, by bucket number."""
        self._follow()
        return self._verdicts

    def catch_up(self, kind: int, latest: int, seconds: float, also: int | None = None) -> bool:
        """Bring the verdicts up to date for this many of the latest buckets, and for the bucket `also`.

        A bucket is judged again when it has changed, or has more history than it had. After these `seconds`, only
        the last two are. Return whether none was passed over.
        """
        ring, oldest, complete, in_time = self._ring, self._follow(), True, True
        totals, deadline = self._totals(), time.monotonic() + seconds
        earlier = [0, *itertools.accumulate(totals)]
        numbers = range(max(oldest + LEAST_HISTORY, ring.newest - latest + 1), ring.newest + 1)
        asked = [also] if also is not None and oldest + LEAST_HISTORY <= also < min(numbers.start, numbers.stop) else []
        for number in itertools.chain(asked, numbers):
            now, then = (totals[number - oldest], earlier[number - oldest]), self._seen.get(number, (0, 0))
            if not now[0] or (now[0] == then[0] and now[1] <= then[1]):
                continue
            if in_time or number >= ring.newest - 1 or number == also:
                self._judge_again(number, oldest, kind)
                self._seen[number], in_time = now, time.monotonic() < deadline
            else:
                complete = False
        return complete

    def restore(self, spikes: Iterable[Spike], settled: bool) -> None:
        """Take these as the verdicts. If they are `settled`, the buckets as they stand need no judging."""
        oldest, totals = self._follow(), self._totals()
        self._verdicts = {}
        for spike in spikes:
            raw = spike.key.encode(errors="surrogateescape") if isinstance(spike.key, str) else spike.key
            self._verdicts.setdefault(round(spike.start / self._seconds(1)), {})[raw] = spike
        pairs = zip(totals, itertools.accumulate(totals, initial=0), strict=False)
        self._seen = dict(enumerate(pairs, oldest)) if settled else {}

    def _totals(self) -> list[int]:
        return self._ring.totals(oldest_bucket(self._ring), self._ring.newest)

    def _follow(self) -> int:
        """Go back with the ring if it has, drop what has left it, and return the number of its oldest bucket."""
        oldest = oldest_bucket(self._ring)
        if back := self._ring.shift - self._shift:
            self._shift, seconds = self._ring.shift, self._seconds(back)
            self._seen = {number - back: totals for number, totals in self._seen.items()}
            self._verdicts = {
                number - back: {
                    raw: spike._replace(start=self._seconds(number - back), since=spike.since - seconds)
                    for raw, spike in verdict.items()
                }
                for number, verdict in self._verdicts.items()
            }
        self._verdicts = {number: verdict for number, verdict in self._verdicts.items() if number >= oldest}
        if len(self._seen) > 2 * self._ring.size:
            self._seen = {number: totals for number, totals in self._seen.items() if number >= oldest}
        return oldest

    def _seconds(self, buckets: int) -> float:
        return buckets * self._ring.length / MICROSECONDS

    def _judge_again(self, number: int, oldest: int, kind: int) -> None:
        verdict = dict(self._judge(number, oldest, kind))
        before = self._verdicts.pop(number, {})
        if self._ring.first < oldest and number - oldest < self._ring.size // 2:
            verdict = before | verdict  # too much of its history has left to take a spike back
        if verdict:
            order = sorted(verdict, key=lambda raw: (-verdict[raw].score, raw is not None, raw))
            self._verdicts[number] = {raw: verdict[raw] for raw in order}
        if number < self._ring.newest and self._floods(verdict) != self._floods(before):
            self._seen = {each: totals for each, totals in self._seen.items() if each < number}  # their history differs

    def _floods(self, verdict: Verdict) -> dict[RawKey | None, bool]:
        return {raw: spike.score > FLOOD * self._rule[0] for raw, spike in verdict.items()}

    def _judge(self, number: int, oldest: int, kind: int) -> Iterator[tuple[RawKey | None, Spike]]:
        ring, (threshold, lift) = self._ring, self._rule
        whole, running = History(ring, oldest, number - 1), self._verdicts.get(number - 1, {})

        @functools.cache
        def without(numbers: frozenset[int]) -> History:
            history = History(ring, oldest, number - 1, numbers)
            return history if len(history) >= LEAST_HISTORY else whole

        @functools.cache
        def typical() -> float:
            surges_of_all = frozenset(each for each, verdict in self._verdicts.items() if None in verdict)
            return without(surges_of_all).typical_dispersion()

        def spike(raw: RawKey | None, count: int, expected: float, found: float) -> tuple[RawKey | None, Spike]:
            key, start = None if raw is None else to_key(raw), self._seconds(number)
            return raw, Spike(key, start, count, expected, found, running[raw].since if raw in running else start)

        own = {raw: without(frozenset(numbers)) for raw, numbers in self._left_out(number).items()}
        traffic = ring.tracker(number).total
        expected, evidence, dispersion = own.pop(None, whole).weigh_traffic(traffic, lift)
        if evidence / dispersion > threshold:
            yield spike(None, traffic, expected, evidence / dispersion)
        gainers = whole.gainers(number, number, lift, threshold, kind, own)
        for raw, count, expected, evidence, dispersion, rare in gainers:
            if (found := score(evidence, dispersion, rare, typical, threshold)) > threshold:
                yield spike(raw, count, expected, found)

    def _left_out(self, judged: int) -> dict[RawKey | None, list[int]]:
        """For each key, the earlier buckets that are not its history: its floods, and the surge that is running."""
        running, flood = self._verdicts.get(judged - 1, {}), FLOOD * self._rule[0]
        left_out = defaultdict(list)
        for number, verdict in self._verdicts.items():
            for raw, spike in verdict.items() if number < judged else ():
                if spike.score > flood or (raw in running and spike.start >= running[raw].since):
                    left_out[raw].append(number)
        return left_out
