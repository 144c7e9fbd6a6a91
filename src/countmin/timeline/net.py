"""Net counts. A signed window or history keeps its gains and its losses apart, and only this file subtracts them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from countmin._kernel.core.base import HashedKey, shaped
from countmin.sketches.checks import MAX_TOTAL
from countmin.sketches.ranking import Bounds, Floors, RawKey, Row
from countmin.timeline.bucket import Bucket

_SPARE_LEADERS = 32  # beyond twice as many as a list needs, since losses change their order


class NetBucket(NamedTuple):
    """The gains of a stretch of time, less its losses. Both are buckets of positive counts."""

    gains: Bucket
    losses: Bucket
    hashed: Callable[[object], HashedKey]

    @property
    def total(self) -> int:
        return self.gains.total - self.losses.total

    @property
    def floors(self) -> Floors:
        gains, losses = self.gains.floors, self.losses.floors
        return Floors(gains.bound, gains.crowded_out or losses.crowded_out, gains.too_long or losses.too_long)

    def bounds(self, keys: Sequence[HashedKey]) -> list[Bounds]:
        """The least is the least gain less the most loss, and the most is the most gain less the least loss."""
        pairs = zip(self.gains.bounds(keys), self.losses.bounds(keys), strict=True)
        return [(gain[0] - loss[1], gain[1] - loss[0]) for gain, loss in pairs]

    def leaders(self, n: int, prefix: bytes) -> tuple[list[Row], int]:
        """Take ever more of the keys that gained most, until no other has gained as much as the list's last one nets.

        A list that is longer than that goes on with the keys that only lost.
        """
        length = 2 * n + _SPARE_LEADERS
        while True:
            gainers, rival = self.gains.leaders(min(length, MAX_TOTAL), prefix)
            rows = self._netted([row[0] for row in gainers])
            if len(gainers) < length or not n or (len(rows) >= n and rows[n - 1][1] > rival):
                break
            length *= 8
        if n and (len(rows) < n or rows[n - 1][1] < 0):
            losers, _ = self.losses.leaders(MAX_TOTAL, prefix)
            rows = self._netted(list({row[0] for row in gainers + losers}))
        return rows[:n], max([rival, *(upper for _, upper, _ in rows[n : n + 1])])

    def _netted(self, keys: list[RawKey]) -> list[Row]:
        """Return the rows of these keys, highest first. One whose count is 0 is never listed."""
        bounds = self.bounds([self.hashed(shaped(key)) for key in keys])
        rows = [(key, upper, lower) for key, (lower, upper) in zip(keys, bounds, strict=True) if upper]
        return sorted(rows, key=lambda row: (-row[1], row[0]))

    def roughly(self) -> "NetBucket":
        return NetBucket(self.gains.roughly(), self.losses.roughly(), self.hashed)

    def group_totals(self) -> dict[bytes, int]:
        gains, losses = self.gains.group_totals(), self.losses.group_totals()
        return {name: gains.get(name, 0) - losses.get(name, 0) for name in gains | losses}

    def long_keys_remark(self) -> str | None:
        return self.gains.long_keys_remark() or self.losses.long_keys_remark()
