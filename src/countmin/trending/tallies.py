"""A surge's peak and total: as a window keeps count of them, and as a caller's rows carry them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from countmin.sketches.checks import MAX_TOTAL


class SurgeTally(NamedTuple):
    """The highest count of a surge in one bucket, and the sum of its first `length` buckets. Both are lower bounds.

    A surge may outlast its first buckets, while late events still add to the others. So the sum of its `early_length`
    first buckets, which are soon to leave the window, is kept too, and the rest can be counted again.
    """

    peak: int = 0
    total: int = 0
    length: int = 0
    early_total: int = 0
    early_length: int = 0

    def recounted(self, gone: int, counts: Sequence[int], early_length: int) -> "SurgeTally":
        """Return the tally anew, when the first `gone` buckets have left the window. The others have `counts`."""
        known_sums = [(0, 0), (self.early_total, self.early_length), (self.total, self.length)]

        def sum_of_first(stop: int) -> int:
            sums = (
                total + sum(counts[max(length - gone, 0) : max(stop - gone, 0)])
                for total, length in known_sums
                if length <= stop
            )
            return min(max(sums), MAX_TOTAL)

        length = gone + len(counts)
        peak = max([self.peak, *counts])
        return SurgeTally(peak, sum_of_first(length), length, sum_of_first(early_length), early_length)

    def plus(self, other: Self) -> "SurgeTally":
        """Return the tally with another window's share of the same surge, as far as the two cover the same buckets."""
        total = self.total + (other.total if other.length <= self.length else 0)
        early_total = self.early_total + (other.early_total if other.early_length <= self.early_length else 0)
        peak = max(self.peak, other.peak)
        return SurgeTally(peak, min(total, MAX_TOTAL), self.length, min(early_total, MAX_TOTAL), self.early_length)


class PeakAndTotal:
    """Gives a named tuple a `peak` and a `total`. They are no items of the tuple, so they change no unpacking."""

    peak: int | None = None
    total: int | None = None

    def __new__(cls, *fields: Any, peak: int | None = None, total: int | None = None, **named: Any) -> Self:
        row = super().__new__(cls, *fields, **named)
        row.peak = peak
        row.total = total
        return row

    def _replace(self, **changes: Any) -> Self:
        fields = self._asdict() | {"peak": self.peak, "total": self.total}  # type: ignore[attr-defined]
        return type(self)(**fields | changes)

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix(')')}, peak={self.peak}, total={self.total})"
