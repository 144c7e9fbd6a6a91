"""A period of a history as one bucket: the sum of its whole days, and of the hours of the days at its edges."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from countmin._kernel.core.base import HashedKey, shaped
from countmin._kernel.history.pieces import PARTS
from countmin._kernel.history.stored_keys import RecordPool
from countmin.history.buckets import GroupedBucket, counts_in, group_totals_of, summed_bounds, total_of
from countmin.history.counts import Counts
from countmin.history.part_of_day import PartOfDay
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import Bounds, Floors, Row

_SPARE_LEADERS = 32  # beyond twice as many as a list needs, since a closer look can change their order
_SPARE_WITH_USERS = 1024  # the same where the sums of hours count users several times
_MOST_LOOK_UPS = 20_000_000  # keys times buckets for one list, which take some seconds


class StoredKeys(NamedTuple):
    """How a history's keys are hashed. `hidden` gives a byte for each of some keys: 1 if no list may have it."""

    seed: int
    kind: int
    hashed: Callable[[object], HashedKey]
    hidden: Callable[[list[Any]], bytes] | None = None


class StoredPeriod:
    """Adds up buckets that count each event once between them, and parts of days, whose hours may share users."""

    def __init__(
        self, whole: list[GroupedBucket], parts: list[PartOfDay], keys: StoredKeys, reads_tables: bool = True
    ) -> None:
        self._whole = whole
        self._parts = parts
        self._keys = keys
        self._reads_tables = reads_tables
        self._read_counts: list[Counts] | None = None

    def roughly(self) -> "StoredPeriod":
        return StoredPeriod(self._whole, self._parts, self._keys, reads_tables=False)

    @property
    def _counts(self) -> list[Counts]:
        """The counts of every day and hour of the period. They are read when they are first needed."""
        if self._read_counts is None:
            self._read_counts = counts_in([*self._whole, *(each for part in self._parts for each in part.buckets)])
        return self._read_counts

    @property
    def _has_returning_users(self) -> bool:
        return any(part.has_returning_users for part in self._parts)

    @property
    def total(self) -> int:
        return total_of(self._whole) + sum(part.total for part in self._parts)

    @property
    def floors(self) -> Floors:
        return Floors.of([counts.index for counts in self._counts])

    def group_totals(self) -> dict[bytes, int]:
        return sum((Counter(part.group_totals()) for part in self._parts), group_totals_of(self._whole))

    def long_keys_remark(self) -> str | None:
        limits = [counts.index.longest_key for counts in self._counts if counts.index.long_floor > counts.index.floor]
        if not limits:
            return None
        return (
            f"keys over {min(limits):,} bytes are counted, but missing from lists: they are too long for the "
            "history's memory; make one with more"
        )

    def bounds(self, keys: Sequence[HashedKey]) -> list[Bounds]:
        bounds_in = functools.partial(summed_bounds, keys, self._keys.seed, self._reads_tables)
        sums = bounds_in(self._whole)
        for part in self._parts:
            pairs = zip(sums, part.bounds(bounds_in), strict=True)
            sums = [(lower + least, upper + most) for (lower, upper), (least, most) in pairs]
        return sums

    def leaders(self, n: int, prefix: bytes) -> tuple[list[Row], int]:
        """Return the `n` highest rows, and the most that another tracked key has.

        The heads of the buckets, which have each one's own leaders, mostly prove the list. Only if they do not are all
        the other keys read.
        """
        beyond_heads = sum(counts.bound_beyond_head for counts in self._counts)
        heads = RecordPool(self._keys.seed, self._keys.kind, beyond_heads, prefix)
        for counts in self._counts:
            counts.add_to(heads, counts.index.head, counts.bound_beyond_head)
        rows, rival = self._not_hidden(heads, n)
        is_exact = not self._has_returning_users and all(upper == lower for _, upper, lower in rows)
        if is_exact and len(rows) == n and all(lower >= beyond_heads for _, _, lower in rows[-1:]):
            return rows, max(rival, beyond_heads)

        length = min(2 * n + (_SPARE_WITH_USERS if self._has_returning_users else _SPARE_LEADERS), MAX_TOTAL)
        rough, rival = self._not_hidden(heads, length)
        if not any(counts.index.rest for counts in self._counts):  # the heads have every tracked key
            return self._looked_at_closely(rough, rival, n)
        if len(rough) >= n and all(lower >= beyond_heads for _, _, lower in rough[:n]):
            rows, rival = self._looked_at_closely(rough, max(rival, beyond_heads), n)
            if all(lower >= rival for _, _, lower in rows):
                return rows, rival
        return self._looked_at_closely(*self._pooled_parts(length, prefix), n)

    def _pooled_parts(self, n: int, prefix: bytes) -> tuple[list[Row], int]:
        """Return the best `n` of all tracked keys, with loose bounds, and the most that another has.

        They are pooled one part at a time, which takes little memory.
        """
        rows, rival = list[Row](), 0
        all_bounds = self.floors.bound
        for part in range(PARTS):
            pool = RecordPool(self._keys.seed, self._keys.kind, all_bounds, prefix, part)
            for counts in self._counts:
                counts.add_to(pool, counts.index.head, counts.unkept_bound)
                counts.add_to(pool, counts.part(part), counts.unkept_bound)
            found, left_in_pool = self._not_hidden(pool, n)
            rows, pushed_off = _highest(rows + found, n)
            rival = max(rival, left_in_pool, pushed_off)
        return rows, rival

    def _not_hidden(self, pool: RecordPool, n: int) -> tuple[list[Row], int]:
        """Return a pool's best `n` keys that are not hidden, in order, and the most that another such key has."""
        if self._keys.hidden is None:
            rows, rival = pool.leaders(n)
            return sorted(rows, key=_order), rival
        length = 2 * n + 1
        while True:
            rows, _ = pool.leaders(length)
            marks = self._keys.hidden([row[0] for row in rows])
            shown = [row for row, is_hidden in zip(rows, marks, strict=True) if not is_hidden]
            if len(shown) > n or len(rows) < length:
                return _highest(shown, n)
            length *= 8

    def _looked_at_closely(self, rough: list[Row], rival: int, n: int) -> tuple[list[Row], int]:
        """Return the best `n` of some rows by their keys' own `bounds`, and a rival that covers the rest of them.

        A pool gives a key the floor of each bucket that lacks it, and the sum of its hours. `bounds` can only be
        lower, so a row is looked at only while its rough count could still bring it onto the list.
        """
        best, taken = list[Row](), 0
        while n and (batch := rough[taken : taken + max(n, _SPARE_LEADERS * bool(taken))]):
            if len(best) == n:
                batch = [row for row in batch if _order(row) < _order(best[-1])]
                if not batch:
                    break
            taken += len(batch)
            best, pushed_off = _highest(best + self._with_own_bounds(batch), n)
            rival = max(rival, pushed_off)
        return best, max(rival, rough[taken][1] if taken < len(rough) else 0)

    def _with_own_bounds(self, rows: list[Row]) -> list[Row]:
        """Return the rows with their keys' `bounds`. Far down a huge list, they keep the looser ones that they have."""
        if self._has_returning_users:
            rows = [(raw, upper, 0) for raw, upper, _ in rows]  # hits that were added up over hours are no lower bound
        affordable = _MOST_LOOK_UPS // len(self._counts)
        loose = [raw for raw, upper, lower in rows if lower < upper][:affordable]
        hashed = [self._keys.hashed(shaped(raw)) for raw in loose]
        closer = {raw: (raw, upper, lower) for raw, (lower, upper) in zip(loose, self.bounds(hashed), strict=True)}
        return [closer.get(row[0], row) for row in rows]


def _order(row: Row) -> tuple[int, Any]:
    return -row[1], row[0]


def _highest(rows: Iterable[Row], n: int) -> tuple[list[Row], int]:
    """Return the `n` highest rows in order, and the count of the best row that is left out."""
    in_order = sorted(rows, key=_order)
    return in_order[:n], in_order[n][1] if len(in_order) > n else 0
