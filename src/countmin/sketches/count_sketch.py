"""The Count Sketch (Charikar, Chen and Farach-Colton 2002)."""

import functools
import math
from collections.abc import Iterator
from typing import Any, Self

from countmin._kernel.tables.signed_table import SignedTable
from countmin._kernel.tables.table import DEPTH_LIMIT
from countmin.sketches import checks, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.margins import Quantiles
from countmin.sketches.ruled import Key
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes

ROW_FAILURE = 0.1  # by Chebyshev, the chance that a row of 10 / epsilon**2 counters is off by epsilon * L2
_NOISE_SAMPLE = 8192


def _median_failure(depth: int, row_failure: float) -> float:
    """The chance that most of the rows fail."""
    failures = range(depth // 2 + 1, depth + 1)
    return sum(math.comb(depth, k) * row_failure**k * (1 - row_failure) ** (depth - k) for k in failures)


def _depth_for(delta: float) -> int:
    for depth in range(1, DEPTH_LIMIT, 2):
        if _median_failure(depth, ROW_FAILURE) <= delta:
            return depth
    raise ValueError(f"delta={delta} needs more than the limit of {DEPTH_LIMIT} rows")


@functools.lru_cache
def _row_failure_for(depth: int, delta: float) -> float:
    low, high = 0.0, 1.0
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if _median_failure(depth, middle) <= delta else (low, middle)
    return low


def _median(values: list[int]) -> int:
    return sorted(values)[len(values) // 2]


class CountSketch(Sketch, kind=4):
    """Signed counts, in any order. An estimate is within epsilon * L2 norm of the truth with probability 1 - delta.

    It errs in both directions and not at all on average. Set the width with one of `epsilon`, `width` and `memory`
    (1 MiB if none is given), and the depth with `delta` or an odd `depth` (5 if neither is given).

    >>> yesterday, today = CountSketch(), CountSketch()
    >>> yesterday.update({"tea": 100, "coffee": 80})
    >>> today.update({"tea": 60, "coffee": 110})
    >>> change = today - yesterday
    >>> change["tea"], change["coffee"], change.l2_norm()
    (-40, 30, 50.0)
    """

    _counts_in_copies = True
    _sink: SignedTable

    def __init__(
        self,
        epsilon: float | None = None,
        delta: float | None = None,
        *,
        width: int | None = None,
        depth: int | None = None,
        memory: int | str | None = None,
        seed: int = 0,
    ) -> None:
        checks.error_bound(epsilon, delta)
        checks.at_most_one(epsilon=epsilon, width=width, memory=memory)
        checks.at_most_one(delta=delta, depth=depth)
        if delta is not None:
            depth = _depth_for(checks.fraction("delta", delta))
        depth = checks.depth(5 if depth is None else depth)
        if epsilon is not None:
            # Rounding first keeps 10 / 0.1**2 at 1000, whichever way the float is off.
            width = checks.width_for(round(10 / checks.fraction("epsilon", epsilon) / epsilon, 6), depth, epsilon)
        elif width is None:
            width = checks.width_within("1MiB" if memory is None else memory, depth)
        self._check_shape(width, depth, seed)
        self._start({"width": int(width), "depth": depth, "seed": int(seed)})

    @staticmethod
    def _check_shape(width: Any, depth: Any, seed: Any) -> int:
        checks.seed(seed)
        if checks.depth(depth) % 2 == 0:
            raise ValueError(f"depth must be odd, so that the rows have a median, not {depth}")
        return checks.table_bytes(width, depth)

    def _build(self, width: int, depth: int, seed: int) -> None:
        self._sink = SignedTable(width, depth)
        self._quantiles = Quantiles(self._sink.counters)
        self._attach(self._sink, seed, negative_counts=True)

    @property
    def width(self) -> int:
        """The counters in a row."""
        return self._sink.counters.width

    @property
    def depth(self) -> int:
        """The number of rows."""
        return self._sink.counters.depth

    def remove(self, key: Key, count: int = 1) -> None:
        """The same as adding `-count`. It may come before the matching `add`."""
        self.add(key, -self._units(count))

    def subtract(self, other: Self) -> None:
        """Take away the events of `other`, which must have the same parameters."""
        self._combine(other, "subtract", lambda theirs: self._sink.merge(theirs._sink, -1))

    def __sub__(self, other: Self) -> Self:
        if not isinstance(other, Sketch):
            return NotImplemented
        difference = self.copy()
        difference.subtract(other)
        return difference

    def __isub__(self, other: Self) -> Self:
        self.subtract(other)
        return self

    def inner_product(self, other: Self) -> int:
        """The sum over keys of their counts' products, within about epsilon times the product of the L2 norms."""
        return _median(self._beside(other, "multiply", lambda: self._sink.row_products(other._sink)))

    def l2_norm(self) -> float:
        """An estimate of the square root of the sum of the squared counts."""
        return math.sqrt(self.inner_product(self))

    def bounds(self, key: Key, confidence: float = 0.99) -> tuple[int, int]:
        """(lower, upper), which hold for about this share of keys: a row's error is distributed like a counter."""
        row_failure = _row_failure_for(self.depth, 1 - checks.fraction("confidence", confidence))
        with self._lock:
            estimate, margin = self[key], self._quantiles.above(row_failure, self._noise)
        return estimate - margin, estimate + margin

    def _noise(self, tail: float) -> int:
        """The magnitude that the share `tail` of the counters exceed, from a sample of them."""
        counters = memoryview(self._sink.counters).cast("q")
        noise: list[int] = sorted(map(abs, counters[:: max(1, len(counters) // _NOISE_SAMPLE)]))
        return noise[min(math.ceil((1 - tail) * len(noise)), len(noise) - 1)]

    def _details(self) -> dict[str, Any]:
        norm = self.l2_norm()
        return {
            "l2_norm": norm,
            "error_bound": math.ceil(norm / math.sqrt(ROW_FAILURE * self.width)),
            "error_bound_confidence": 1 - _median_failure(self.depth, ROW_FAILURE),
        }

    def _payload(self) -> Iterator[Bytes]:
        yield pack_numbers(self._sink.magnitudes, self._sink.total)
        yield memoryview(self._sink.counters)

    def _restore(self, file: SavedFile) -> None:
        self._sink.magnitudes, (self._sink.total,) = payloads.read_total(file), file.numbers(1)
        file.fill(memoryview(self._sink.counters))
        file.require(self._sink.is_sound(), "its counters do not agree with its total")
