"""Spikes: a key's count in one bucket, far above what its past, the other traffic and its daily peaks explain.

The evidence is a log likelihood ratio S. For Poisson counts P(S > t) <= exp(-t); real keys are burstier, so the score
is S over the key's burstiness. The kernel's Baseline has the sums.
"""

import math
from typing import Any, NamedTuple

from countmin._kernel.window.earlier import LEAST_HISTORY as LEAST_HISTORY
from countmin._kernel.window.ring import Ring

THRESHOLD = 23.4  # about one false alarm a day over 10 million Poisson keys a minute
LIFT = 2.0  # how many times its expected count a key must have
PEAK_LIFT = 1.25  # times the lift: how far a spike is above the key's usual daily peak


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


def oldest_bucket(ring: Ring) -> int:
    """Return the number of the first of the window's buckets that may have events."""
    return min(max(ring.first, ring.newest - ring.size + 1), ring.newest)


def check_rule(threshold: float, lift: float) -> None:
    if not 0 < threshold < math.inf:
        raise ValueError(f"threshold must be above 0 and finite, not {threshold}")
    if not 1 <= lift < math.inf:
        raise ValueError(f"lift must be at least 1 and finite, not {lift}")
