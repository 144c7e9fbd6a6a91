"""A key's course through the window, as a sparkline and a rising mark."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, sqrt

LEVELS = "▁▂▃▄▅▆▇█"
CELLS = 20
RISE = 1.5


def sparkline(counts: Sequence[int]) -> str:
    """Counts as at most CELLS bars from zero to their peak, the newest last.

    >>> sparkline([0, 1, 4, 8])
    ' ▁▄█'
    """
    step = ceil(len(counts) / CELLS) or 1
    groups = [counts[max(0, end - step) : end] for end in range(len(counts), 0, -step)][::-1]
    means = [sum(group) / len(group) for group in groups]
    return "".join(LEVELS[ceil(mean / max(means) * len(LEVELS)) - 1] if mean else " " for mean in means)


def is_rising(lower: Sequence[int], upper: Sequence[int]) -> bool:
    """Whether the newest bucket, or the last twelfth, is RISE times the rate before it, and by more than chance.

    >>> [is_rising(counts, counts) for counts in ([100, 100, 110], [100, 100, 200], [1, 1, 2], [50])]
    [False, True, False, False]
    """
    for recent in {1, len(lower) // 12 + 1}:
        if recent < len(lower):
            expected = sum(upper[:-recent]) / (len(upper) - recent) * recent
            count = sum(lower[-recent:])
            if count >= RISE * expected and count - expected > 4 * sqrt(expected + 1):
                return True
    return False
