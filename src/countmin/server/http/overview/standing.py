"""How a key has stood on the hourly lists of a period."""

from collections.abc import Iterable
from typing import NamedTuple

from countmin.text.units import DAY, HOUR
from countmin.timeline.calendar import TimeRange


class Standing(NamedTuple):
    """`first` is its first hour on the list, and `best_in` its first hour at the `best` rank.

    A day whose hours have expired is judged by its own list, and counts among `days` and not among `hours`.
    """

    first: TimeRange | None
    best: int | None
    best_in: TimeRange | None
    hours: int
    days: int


def is_day(step: TimeRange) -> bool:
    return step.end - step.start > DAY - 3 * HOUR


def standing(ranks: Iterable[tuple[TimeRange, int | None]], n: int) -> Standing:
    """From the key's rank in each step, for a list of `n` keys.

    >>> day, hour, later = TimeRange(0, DAY), TimeRange(DAY, DAY + HOUR), TimeRange(DAY + HOUR, DAY + 2 * HOUR)
    >>> standing([(day, 9), (hour, 2), (later, 11)], 10) == Standing(day, 2, hour, hours=1, days=1)
    True
    """
    ranked = [(rank, times) for times, rank in ranks if rank is not None]
    listed = [times for rank, times in ranked if rank <= n]
    days, (best, best_in) = sum(map(is_day, listed)), min(ranked, default=(None, None))
    return Standing(min(listed, default=None), best, best_in, len(listed) - days, days)
