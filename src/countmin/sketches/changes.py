"""The keys that rose and fell most between two sketches."""

import heapq
from collections.abc import Iterable
from typing import Any, NamedTuple

from countmin._kernel.core.base import shaped
from countmin.errors import IncompatibleSketchError
from countmin.sketches import checks
from countmin.sketches.base import Sketch
from countmin.sketches.ranking import Bounds, ListsLeaders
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


def changes(before: Any, after: Any, n: int = 10, *, share: bool = False) -> Changes:
    """The `n` largest changes among the keys that either sketch keeps. The sketches may differ in size and seed.

    With `share`, every count is divided by its sketch's total.

    >>> from countmin import TopK
    >>> monday, tuesday = TopK(), TopK()
    >>> monday.update({"tea": 6, "milk": 2})
    >>> tuesday.update({"tea": 7, "coffee": 5})
    >>> [(change.key, change.change) for change in changes(monday, tuesday)]
    [('coffee', 5), ('milk', -2), ('tea', 1)]
    """
    from countmin.sketches.distinct import TopDistinct  # here, so that a window starts without it

    n = checks.list_length(n)
    for sketch in (before, after):
        if not isinstance(sketch, ListsLeaders) or isinstance(sketch, TopDistinct):
            raise TypeError(f"cannot compare a {type(sketch).__name__}; changes need the keys and bounds of a TopK")
    first, second = sorted((before, after), key=id)  # one order for all threads: no deadlock
    with first._lock, second._lock:
        if before.key_type and after.key_type and before.key_type != after.key_type:
            raise IncompatibleSketchError("cannot compare text keys and integer keys; the key kind must agree")
        before._check_rules_of(after)
        totals = (_total_for_shares(before), _total_for_shares(after)) if share else None
        old, new = (sketch.top(checks.MAX_TOTAL, allow_fewer=True) for sketch in (before, after))
        keys = list({entry.key for entry in old} | {entry.key for entry in new})
        as_held = list(map(shaped, keys))
        rows = zip(keys, before._bounds_of_each(as_held), after._bounds_of_each(as_held), strict=True)
        found = largest(rows, n, totals)
        found.exact, found.totals = old.complete and new.complete, (before.total, after.total)
    return found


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


def _total_for_shares(sketch: Sketch) -> int:
    """In an empty sketch every share is 0."""
    if sketch.total <= 0 and sketch._sink.gross_total:
        raise ValueError(f"a net total of {sketch.total:,} has no shares; compare the counts themselves")
    return sketch.total or 1
