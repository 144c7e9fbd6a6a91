"""A surge's peak and total: as a window keeps count of them, and as a caller's rows carry them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from countmin.sketches.checks import MAX_TOTAL


class SurgeTally(NamedTuple):
    """The highest count of a surge in one bucket, and the sum of its first `length` buckets. Both are lower bounds.

    A surge may outlast its first buckets, while late events still add to the others. So it is cut into stages of half a
    window, and two more sums are kept, from which the rest can be counted again. The *early* one ends with the stage
    that is leaving the window, and the *middle* one with the next.
    """

    peak: int = 0
    total: int = 0
    length: int = 0
    middle_total: int = 0
    middle_length: int = 0
    early_total: int = 0
    early_length: int = 0

    def sums(self) -> list[tuple[int, int]]:
        """Return each sum, with the number of buckets that it covers."""
        return list(zip(self[1::2], self[2::2], strict=True))

    def recounted(self, gone: int, counts: Sequence[int], stage: int) -> "SurgeTally":
        """Return the tally anew, when the first `gone` buckets have left the window. The others have `counts`."""

        def sum_of_first(stop: int) -> int:
            sums = (
                total + sum(counts[max(length - gone, 0) : max(stop - gone, 0)])
                for total, length in [(0, 0), *self.sums()]
                if length <= stop
            )
            return min(max(sums), MAX_TOTAL)

        whole = gone + len(counts)
        early = math.ceil(gone / stage) * stage
        figures = [max([self.peak, *counts])]
        for length in (whole, min(early + stage, whole), min(early, whole)):
            figures += sum_of_first(length), length
        return SurgeTally(*figures)

    def plus(self, other: "SurgeTally") -> "SurgeTally":
        """Return the tally with another window's share of the same surge, as far as the two cover the same buckets."""
        figures = [max(self.peak, other.peak)]
        for (total, length), (their_total, their_length) in zip(self.sums(), other.sums(), strict=True):
            figures += min(total + (their_total if their_length <= length else 0), MAX_TOTAL), length
        return SurgeTally(*figures)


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
