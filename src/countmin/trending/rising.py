"""Finds the keys that are gaining, by weighing a part of a window against the buckets before it as for a spike."""

import heapq
from typing import NamedTuple

from countmin._kernel.window.baseline import Baseline
from countmin._kernel.window.ring import Ring
from countmin.sketches.ranking import to_key

LEAST_SCORE = 14  # over five standard deviations, for a count that is not small
LEAST_LIFT = 1.3


class Riser(NamedTuple):
    """A key with at least `count` events in a part of a window, where the time before led one to expect `expected`."""

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float


def risers(ring: Ring, baseline: Baseline, judged: range, n: int) -> list[Riser]:
    """Return the `n` keys that gained most in these buckets against the baseline of the first, highest score first."""
    if not len(baseline) or not any(ring.totals(judged[0], judged[-1])):
        return []
    gainers = baseline.gainers(judged[0], judged[-1], _worth(ring, baseline, judged), LEAST_LIFT, LEAST_SCORE, 0)
    best = heapq.nsmallest(n, gainers, key=lambda row: (-row[3], row[0]))  # by score, and then by key
    return [Riser(to_key(raw), count, expected, score) for raw, count, expected, score, *_ in best]


def _worth(ring: Ring, baseline: Baseline, judged: range) -> tuple[float, float]:
    """Return how many usual buckets the judged ones are worth: of the whole baseline, and of its older half.

    A finished bucket with events is worth one, or more if the leading keys are up. The newest is worth the part that
    those have filled, or without leaders the part that all traffic has.
    """
    finished = range(judged.start, min(judged.stop, ring.newest))
    whole = older = 0.0
    if filled := sum(map(bool, ring.totals(finished.start, finished.stop - 1))):
        whole, older = (max(each, filled) for each in baseline.worth(finished[0], finished[-1]))
    if ring.newest in judged and (traffic := ring.tracker(ring.newest).total):
        part = min(traffic / baseline.usual_traffic(), 1)
        of_whole, of_older = baseline.worth(ring.newest, ring.newest)
        whole += of_whole or part
        older += of_older or part
    return whole, older
