"""How a key has stood on the hourly lists of a period."""

from collections.abc import Iterable
from typing import NamedTuple

from countmin.history.calendar import DAY, HOUR, TimeRange


class Standing(NamedTuple):
    """`first` is the start of its first hour on the list, and `best_at` that of its first hour at the `best` rank.

    A day whose hours have expired is judged by its own list, and counts among `days` and not among `hours`.
    """

    first: int | None
    best: int | None
    best_at: int | None
    hours: int
    days: int


def standing(ranks: Iterable[tuple[TimeRange, int | None]], n: int) -> Standing:
    """From the key's rank in each step, for a list of `n` keys.

    >>> standing([(TimeRange(0, DAY), 9), (TimeRange(DAY, DAY + HOUR), 2), (TimeRange(DAY + HOUR, DAY + 7200), 11)], 10)
    Standing(first=0, best=2, best_at=86400, hours=1, days=1)
    """
    ranked = [(rank, times) for times, rank in ranks if rank is not None]
    listed = [times for rank, times in ranked if rank <= n]
    days = sum(times.end - times.start > DAY - 3 * HOUR for times in listed)
    best, best_at = min(((rank, times.start) for rank, times in ranked), default=(None, None))
    return Standing(min((times.start for times in listed), default=None), best, best_at, len(listed) - days, days)
