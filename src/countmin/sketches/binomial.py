"""How many there were, if each was sampled with a known chance. docs/guarantees.md derives this."""

import bisect
import math
from collections.abc import Callable

from countmin.sketches.checks import MAX_TOTAL


def _deviate(k: int, n: int, share: float) -> float:
    """How far `k` of `n` lies above its mean, as the signed root of twice the log-likelihood ratio."""
    gap = k - n * share
    hits = k * math.log(k / (n * share)) if k else 0
    misses = (n - k) * math.log1p(-gap / (n * (1 - share))) if k < n else 0
    return math.copysign(math.sqrt(2 * max(0, hits + misses)), gap)


def at_most(k: int, n: int, share: float) -> float:
    """A close upper bound on the chance that at most `k` of `n` are sampled (Zubkov and Serov 2013)."""
    return math.erfc(-_deviate(k + 1, n, share) / math.sqrt(2)) / 2 if k < n else 1


def at_least(k: int, n: int, share: float) -> float:
    """The same for at least `k`."""
    return math.erfc(_deviate(k - 1, n, share) / math.sqrt(2)) / 2 if k else 1


def interval(sampled: int, share: float, risk: Callable[[int], float]) -> tuple[int, int]:
    """The least and the most that a sample of this size leaves open.

    A true number n falls outside with a chance of at most `risk(n)`, which must not fall as n grows.
    """
    if share == 1:
        return sampled, sampled
    middle = min(int(sampled / share), MAX_TOTAL)
    far = min(int((2 * sampled + 200) / share), MAX_TOTAL)  # a chance below 1e-40
    lower = bisect.bisect(range(middle), False, lo=sampled, key=lambda n: 2 * at_least(sampled, n, share) > risk(n))
    past = bisect.bisect(range(far), False, lo=middle + 1, key=lambda n: 2 * at_most(sampled, n, share) <= risk(n))
    return lower, past - 1
