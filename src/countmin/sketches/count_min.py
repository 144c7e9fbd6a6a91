"""The Count-Min Sketch."""

import heapq
import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, NoReturn, Self

from countmin._kernel.tables import statistics
from countmin._kernel.tables.table import Table
from countmin.sketches import checks, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.columns import to_column
from countmin.sketches.margins import Margins
from countmin.sketches.ranking import RawKey, to_key
from countmin.sketches.ruled import Key
from countmin.sketches.tabular import Tabular
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes


class Estimate(NamedTuple):
    """A key, and a count that is never under its true one."""

    key: str | int
    count: int  # type: ignore[assignment]  # hides tuple.count


class CountMinSketch(Sketch, kind=1):
    """How often each key occurred: never under, and at most epsilon * total over with probability 1 - delta.

    Set the width with one of `epsilon`, `width` and `memory` (1 MiB if none is given), and the depth with `delta` or
    `depth` (4 if neither is given, or a delta of 0.001 beside `epsilon`). A `conservative` sketch overcounts several
    times less, and cannot `remove`.

    >>> sketch = CountMinSketch(epsilon=0.001, delta=0.001)
    >>> sketch.update(["tea", "coffee", "tea"])
    >>> sketch.add("tea", 40)
    >>> sketch["tea"], sketch["milk"], sketch.bounds("tea")
    (42, 0, (42, 42))
    >>> sketch
    CountMinSketch(width=2719, depth=7, conservative=False, seed=0, total=43)
    """

    _sink: Table

    def __init__(
        self,
        epsilon: float | None = None,
        delta: float | None = None,
        *,
        width: int | None = None,
        depth: int | None = None,
        memory: int | str | None = None,
        conservative: bool = False,
        seed: int = 0,
    ) -> None:
        checks.error_bound(epsilon, delta)
        checks.at_most_one(epsilon=epsilon, width=width, memory=memory)
        checks.at_most_one(delta=delta, depth=depth)
        if depth is None and (delta is not None or epsilon is not None):
            depth = math.ceil(-math.log(checks.fraction("delta", 0.001 if delta is None else delta)))
        depth = checks.depth(4 if depth is None else depth)
        if epsilon is not None:
            width = checks.width_for(math.e / checks.fraction("epsilon", epsilon), depth, epsilon)
        elif width is None:
            width = checks.width_within("1MiB" if memory is None else memory, depth)
        checks.table_bytes(width, depth)
        self._start(
            {"width": int(width), "depth": depth, "conservative": bool(conservative), "seed": checks.seed(seed)}
        )

    @staticmethod
    def _check_shape(width: Any, depth: Any, conservative: Any, seed: Any) -> int:
        checks.flag("conservative", conservative)
        checks.seed(seed)
        return checks.table_bytes(width, depth)

    def _build(self, width: int, depth: int, conservative: bool, seed: int) -> None:
        self._sink = Table(width, depth, conservative)
        self._margins = Margins(self._sink)
        self._counts_in_copies = not conservative  # merging would cost a conservative table some of its accuracy
        self._attach(self._sink, seed)

    @property
    def width(self) -> int:
        """The 64-bit words in a row. Each holds up to 12 counters."""
        return self._sink.width

    @property
    def depth(self) -> int:
        """The number of rows."""
        return self._sink.depth

    @property
    def conservative(self) -> bool:
        """Whether an event raises only the counters that are too low for it."""
        return self._sink.conservative

    def estimate(self, key: Key, method: Literal["min", "mean-min"] = "min") -> int:
        """The key's count, never under.

        "mean-min" (Deng and Rafiei 2007) subtracts each row's expected noise and takes the median. It may be under,
        and is closer only where the table is crowded.
        """
        if method == "min":
            return self[key]
        if method != "mean-min":
            raise ValueError(f"method must be 'min' or 'mean-min', not {method!r}")
        self._require_plain("estimate by mean-min")
        with self._lock:
            cells, total = self._sink.cells(self._hashed(key).hash), self._sink.total
        # A counter is one of `peers` equal parts of its row, and the others share the rest of the total.
        peers = [self.width * statistics.COUNTERS_AT_LEVEL[level] for _, level in cells]
        rows = sorted(
            counter - (2 * (total - counter) + n - 1) // (2 * n - 2) if n > 1 else counter
            for (counter, _), n in zip(cells, peers, strict=True)
        )
        median = (rows[len(rows) // 2] + rows[(len(rows) - 1) // 2] + 1) // 2
        return max(0, min(median, *(counter for counter, _ in cells)))

    def counters(self, key: Key) -> list[int]:
        """The key's counter in each row. Its estimate is the least of them."""
        with self._lock:
            return [counter for counter, _ in self._sink.cells(self._hashed(key).hash)]

    def bounds(self, key: Key, confidence: float = 0.99) -> tuple[int, int]:
        """(lower, upper). The upper end always holds; the lower end holds for about this share of keys."""
        with self._lock:
            return self._margins.lower_bound(self._hashed(key).hash, confidence), self[key]

    def remove(self, key: Key, count: int = 1) -> None:
        """Take back counts that were added. Taking what was never added makes other keys' estimates too low."""
        self._require_plain("remove")
        count = self._units(count)
        if count < 0:
            raise ValueError(f"cannot remove a negative count, {count}; use add()")
        with self._lock:
            estimate = self._sink.remove(self._hashed(key).hash, count)
        if count > estimate:
            raise ValueError(f"cannot remove {count} of {key!r}: at most {estimate} were added")

    def top_of(self, candidates: Any, n: int = 10) -> Tabular[Estimate]:
        """The `n` candidates with the highest estimates, as (key, count). The sketch itself keeps no keys."""
        n, column = checks.list_length(n), to_column(candidates, "candidates")
        best: list[tuple[int, RawKey]] = []
        position = 0
        while keys := column.take_keys(max(min(n, 1 << 20), 4096)):
            bar = -best[-1][0] if best and len(best) == n else 0
            rows = zip(keys, self._estimates(to_column(keys, "candidates"), position), strict=True)
            position += len(keys)
            contenders = {self._hashed(key).raw: count for key, count in rows if count >= bar}
            merged = {raw: -negated for negated, raw in best} | contenders
            best = heapq.nsmallest(n, ((-count, raw) for raw, count in merged.items()))
        return Tabular(Estimate(to_key(raw), -negated) for negated, raw in best)

    def inner_product(self, other: Self) -> int:
        """The sum over keys of their counts' products, which is the size of a join.

        Never under, and at most epsilon * total * other.total over with probability 1 - delta.
        """
        self._require_plain("take an inner product")
        return min(self._beside(other, "multiply", lambda: statistics.row_products(self._sink, other._sink)))

    def _repr_svg_(self) -> str:
        """Jupyter shows the sketch as this picture of its table."""
        from countmin.sketches.picture import picture_of

        with self._lock:
            return picture_of(self._sink, repr(self))

    def _require_plain(self, action: str) -> None:
        if self.conservative:
            raise ValueError(f"a conservative sketch cannot {action}; use a plain CountMinSketch or a CountSketch")

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count cannot be negative: {count}; use remove(), or a CountSketch for signed counts")

    def _details(self) -> dict[str, Any]:
        counters, in_use, largest = statistics.usage(self._sink)
        return {
            "counters": counters,
            "counters_in_use": in_use,
            "largest_counter": largest,
            "typical_error": self._margins.typical(),
            "error_bound": math.ceil(math.e / self.width * self.total),
            "error_bound_confidence": 1 - math.exp(-self.depth),
        }

    def _payload(self) -> Iterator[Bytes]:
        yield pack_numbers(self._sink.total)
        yield memoryview(self._sink)

    def _restore(self, file: SavedFile) -> None:
        payloads.read_table(file, self._sink, payloads.read_total(file))
