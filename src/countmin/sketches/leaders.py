"""The methods that follow from a list of leading keys: `most_common`, and `changes` between two sketches."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from countmin._kernel.core.base import shaped
from countmin.errors import IncompatibleSketchError
from countmin.sketches import checks
from countmin.sketches.ranking import Bounds

if TYPE_CHECKING:
    from countmin.sketches.changes import Changes


class ListsPairs:
    """Gives `most_common` to whatever has a `top`."""

    top: Callable[..., Any]

    def most_common(self, n: int | None = None, **options: Any) -> list[tuple[str | int, int]]:
        """The (key, count) pairs of `top(n)`, as from a `Counter`. Without `n`, every key that it keeps."""
        entries = self.top(checks.MAX_TOTAL, **options | {"allow_fewer": True}) if n is None else self.top(n, **options)
        return [(entry.key, entry.count) for entry in entries]


class ListsLeaders(ListsPairs):
    """Gives `changes` to a sketch that lists its leading keys. It comes before Sketch among the bases."""

    bounds: Callable[..., Bounds]
    _HAS_SURE_BOUNDS = True

    def changes(self, before: Any, n: int = 10, *, share: bool = False) -> "Changes":
        """The `n` keys that rose or fell most since `before`, with bounds that always hold.

        With `share`, it compares the keys' shares of each total, for periods of unlike traffic.

        >>> from countmin import TopK
        >>> monday, tuesday = TopK(), TopK()
        >>> monday.add("tea", 6)
        >>> tuesday.add("tea", 2)
        >>> tuesday.changes(monday)
        [Change(key='tea', before=6, after=2, change=-4, lower=-4, upper=-4)]
        """
        for sketch in (before, self):
            if not (isinstance(sketch, ListsLeaders) and sketch._HAS_SURE_BOUNDS):
                raise TypeError(f"cannot compare a {type(sketch).__name__}; changes need the keys and bounds of a TopK")
        return _changes(before, self, checks.list_length(n), share)

    def _bounds_of_each(self, keys: Sequence[Any]) -> list[Bounds]:
        return list(map(self.bounds, keys))


def _changes(before: Any, after: Any, n: int, share: bool) -> "Changes":
    """Return the `n` largest changes among the keys that either sketch keeps. The two may differ in size and seed."""
    from countmin.sketches.changes import largest, total_for_shares  # here, so that a plain count starts without it

    first, second = sorted((before, after), key=id)  # one order for all threads: no deadlock
    with first._lock, second._lock:
        if before.key_type and after.key_type and before.key_type != after.key_type:
            raise IncompatibleSketchError("cannot compare text keys and integer keys; the key kind must agree")
        before._check_rules_of(after)
        totals = None
        if share:
            totals = (
                total_for_shares(before.total, not before._is_empty),
                total_for_shares(after.total, not after._is_empty),
            )
        old, new = (sketch.top(checks.MAX_TOTAL, allow_fewer=True) for sketch in (before, after))
        keys = list({entry.key for entry in old} | {entry.key for entry in new})
        as_held = list(map(shaped, keys))
        rows = zip(keys, before._bounds_of_each(as_held), after._bounds_of_each(as_held), strict=True)
        found = largest(rows, n, totals)
        found.exact, found.totals = old.complete and new.complete, (before.total, after.total)
    return found
