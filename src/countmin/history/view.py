"""The answers about one period, added up from its buckets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from countmin._kernel.core.base import HashedKey, shaped
from countmin._kernel.history.pieces import PARTS, part_of
from countmin._kernel.history.sums import KeySums
from countmin.history.buckets import Bucket
from countmin.history.counts import Bounds, Counts
from countmin.history.manifest import StoredFile
from countmin.sketches.changes import Changes, largest
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import Floors, RankedPoint, Ranking, RawKey, Row, rank, to_key
from countmin.sketches.ruled import as_text

RANKED = 100  # a series gives a key's rank if it is among this many leaders


class Keys(NamedTuple):
    """How a history's keys are hashed. `hidden` gives a byte for each of some keys: 1 if no list may have it."""

    seed: int
    kind: int
    hashed: Callable[[object], HashedKey]
    hidden: Callable[[list[Any]], bytes] | None = None


class View:
    """From `start` to just before `end`. Both are None for all of a history that has no events.

    `stored_in` has its files, which never change. It is None while some of its counts are still in memory.
    """

    def __init__(
        self,
        start: int | None,
        end: int | None,
        buckets: Callable[[], list[Bucket]],
        keys: Keys,
        stored_in: tuple[StoredFile, ...] | None,
    ) -> None:
        self.start, self.end, self.stored_in, self._read_buckets, self._keys = start, end, stored_in, buckets, keys
        self._read: list[Counts] | None = None

    @property
    def _counts(self) -> list[Counts]:
        if self._read is None:
            self._read = [counts for bucket in self._read_buckets() if (counts := bucket.counts)]
        return self._read

    @property
    def total(self) -> int:
        return sum(counts.index.total for counts in self._counts)

    def groups(self) -> dict[str, int]:
        totals: dict[bytes, int] = {}
        for bucket in self._read_buckets():
            for name, total in bucket.group_totals.items():
                totals[name] = totals.get(name, 0) + total
        return {as_text(name): totals[name] for name in sorted(totals, key=lambda name: (-totals[name], name))}

    def bounds(self, keys: Sequence[object]) -> list[Bounds]:
        hashed = list(map(self._keys.hashed, keys))
        sums = [(0, 0)] * len(hashed)
        for counts in self._counts:
            found = counts.bounds(hashed)
            sums = [(lower + least, upper + most) for (lower, upper), (least, most) in zip(sums, found, strict=True)]
        return sums

    def point(self, key: object) -> RankedPoint:
        ((lower, upper),), listed = self.bounds([key]), to_key(self._keys.hashed(key).raw)
        ranks = {entry.key: place for place, entry in enumerate(self.top(RANKED), 1)} if lower else {}
        return RankedPoint(float(self.start or 0), upper, lower, ranks.get(listed))

    @property
    def _floors(self) -> Floors:
        return Floors.of([counts.index for counts in self._counts])

    def top(self, n: int, prefix: bytes = b"", *, strict: bool = False) -> Ranking:
        """The buckets' heads often prove a list alone. Other keys are read only where they can change it."""
        sums = KeySums(self._keys.seed, self._keys.kind, prefix)
        bounds = [max(counts.unkept_bound, counts.index.rest) for counts in self._counts]
        for counts, bound in zip(self._counts, bounds, strict=True):
            counts.add_to(sums, counts.index.head, bound)
        rows, rival = self._best(sums, n, sum(bounds))
        if any(counts.index.rest for counts in self._counts):
            rival = max(rival, sum(bounds))
            if len(rows) == n and all(lower >= rival for _, _, lower in rows):
                parts = {self._part_of(raw) for raw, upper, lower in rows if upper > lower}
                rows = [row for row in rows if self._part_of(row[0]) not in parts]
            else:
                parts, rows, rival = set(range(PARTS)), [], 0
            for part in parts:
                found, left_off = self._leaders_in(part, n, prefix)
                rows, pushed_off = _first(rows + found, n)
                rival = max(rival, left_off, pushed_off)
        ranking = rank(rows, rival, n, self._floors, strict=strict)
        (ranking.start, ranking.end), ranking.total = self.interval, self.total
        return ranking

    @property
    def interval(self) -> tuple[float, float] | tuple[None, None]:
        return (None, None) if self.start is None or self.end is None else (float(self.start), float(self.end))

    def _part_of(self, raw: RawKey) -> int:
        return part_of(self._keys.hashed(shaped(raw)).hash)

    def _leaders_in(self, part: int, n: int, prefix: bytes = b"") -> tuple[list[Row], int]:
        sums = KeySums(self._keys.seed, self._keys.kind, prefix, part)
        for counts in self._counts:
            for records in (counts.index.head, counts.part(part)):
                counts.add_to(sums, records, counts.unkept_bound)
        return self._best(sums, n, self._floors.bound)

    def _best(self, sums: KeySums, n: int, all_bounds: int) -> tuple[list[Row], int]:
        """The first `n` that are not hidden, and the most that another such key has."""
        if self._keys.hidden is None:
            return sums.leaders(n, all_bounds)
        length = min(2 * n + 1, MAX_TOTAL)
        while True:
            rows, _ = sums.leaders(length, all_bounds)
            marks = self._keys.hidden([row[0] for row in rows])
            shown = [row for row, is_hidden in zip(rows, marks, strict=True) if not is_hidden]
            if len(shown) > n or len(rows) < length:
                return _first(shown, n)
            length *= 8

    def changes(self, before: "View", n: int, share: bool) -> Changes:
        """Among the keys that any bucket of either period tracks."""

        def rows() -> Iterator[tuple[str | int, Bounds, Bounds]]:
            unkept_before, unkept_now = ((0, view._floors.bound) for view in (before, self))
            for part in range(PARTS):
                old, new = (view._bounds_in(part) for view in (before, self))
                for raw in old.keys() | new.keys():
                    yield to_key(raw), old.get(raw, unkept_before), new.get(raw, unkept_now)

        found = largest(rows(), n, (before.total or 1, self.total or 1) if share else None)
        found.exact = not (before._floors.bound or self._floors.bound)
        found.start, found.end = self.interval
        found.totals = before.total, self.total
        return found

    def _bounds_in(self, part: int) -> dict[RawKey, Bounds]:
        return {raw: (lower, upper) for raw, upper, lower in self._leaders_in(part, MAX_TOTAL)[0]}


def _first(rows: list[Row], n: int) -> tuple[list[Row], int]:
    """With the count of the next."""
    rows = sorted(rows, key=lambda row: (-row[1], row[0]))
    return rows[:n], rows[n][1] if len(rows) > n else 0
