"""The keys that rose and fell most between two sketches, or two periods."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from countmin.sketches.ranking import Bounds
from countmin.sketches.tabular import Dated


class Change(NamedTuple):
    """A key's estimates in two sketches, and their difference. The true change is always from `lower` to `upper`."""

    key: str | int
    before: float
    after: float
    change: float
    lower: float
    upper: float


class Changes(Dated[Change]):
    """Changes by size, largest first, whether up or down; then by key.

    `exact` is True if both sketches kept every key. Otherwise a key that neither kept cannot be listed. `totals` are
    the sums of all counts, before and after. Between two periods, `start` and `end` are those of the later one.
    """

    exact: bool = True
    totals: tuple[int, int] = (0, 0)

    @property
    def before_total(self) -> int:
        """The first of `totals`."""
        return self.totals[0]

    @before_total.setter
    def before_total(self, total: int) -> None:
        self.totals = total, self.after_total

    @property
    def after_total(self) -> int:
        """The second of `totals`."""
        return self.totals[1]

    @after_total.setter
    def after_total(self, total: int) -> None:
        self.totals = self.before_total, total


def largest(rows: Iterable[tuple[str | int, Bounds, Bounds]], n: int, totals: tuple[int, int] | None) -> Changes:
    """Return the `n` largest changes of some keys, given their bounds before and after.

    With `totals`, the counts become shares of those.
    """
    old_total, new_total = totals or (1, 1)

    def difference(now: int, was: int) -> float:
        return (now * old_total - was * new_total) / (old_total * new_total) if totals else now - was

    sized = ((-abs(now[1] * old_total - was[1] * new_total), key, was, now) for key, was, now in rows)
    return Changes(
        Change(
            key,
            before=was[1] / old_total if totals else was[1],
            after=now[1] / new_total if totals else now[1],
            change=difference(now[1], was[1]),
            lower=difference(now[0], was[1]),
            upper=difference(now[1], was[0]),
        )
        for size, key, was, now in heapq.nsmallest(n, sized)
        if size
    )


def total_for_shares(total: int, has_events: bool) -> int:
    """Return what to divide counts by. Without events, every share is 0."""
    if total <= 0 and has_events:
        raise ValueError(f"a net total of {total:,} has no shares; compare the counts themselves")
    return total or 1
