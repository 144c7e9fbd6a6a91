"""What is gaining: the spike score of a part of a window against the buckets before it."""

import functools
import heapq
import math
from typing import NamedTuple

from countmin._kernel.window.history import History
from countmin._kernel.window.ring import Ring
from countmin.sketches.ranking import to_key
from countmin.trending.spikes import oldest_bucket, score

LEAST_SCORE = 8  # four standard deviations, for a count that is not small


class Riser(NamedTuple):
    """A key with at least `count` events in a part of a window, where the time before led one to expect `expected`."""

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count
    expected: float
    score: float


def recent_buckets(buckets: int) -> int:
    """How many of these are the recent ones, which are compared with the rest: a twelfth."""
    return math.ceil(buckets / 12)


def risers(ring: Ring, judged: range, n: int, kind: int) -> list[Riser]:
    """The `n` keys that gained most in these buckets, highest score first."""
    oldest = oldest_bucket(ring)
    if oldest >= judged.start:
        return []
    history = History(ring, oldest, judged.start - 1)
    typical = functools.cache(history.typical_dispersion)
    gainers = history.gainers(judged[0], judged[-1], 1, LEAST_SCORE, kind, {})
    rows = []
    for raw, count, expected, evidence, dispersion, rare in gainers:
        if (found := score(evidence, dispersion, rare, typical, LEAST_SCORE)) > LEAST_SCORE:
            rows.append((-found, raw, count, expected))
    return [Riser(to_key(raw), count, expected, -negated) for negated, raw, count, expected in heapq.nsmallest(n, rows)]
