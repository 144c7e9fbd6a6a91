"""The Misra-Gries summary."""

import os
from collections.abc import Iterator
from typing import Any, NoReturn

from countmin._kernel.leaders.entries import ENTRY_BYTES
from countmin._kernel.leaders.misra_gries import LONGEST_KEY, MisraGriesCounters
from countmin.sketches import checks, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.columns import RowStream
from countmin.sketches.leaders import ListsLeaders
from countmin.sketches.ranking import Floors, Ranking, rank
from countmin.sketches.ruled import Key
from countmin.storage import SavedFile
from countmin.storage.envelope import Bytes

MAX_CAPACITY = 100_000_000

_FIRST_SLOTS = 1024
# No result depends on the hash, so it can be one that nobody can craft collisions for.
_SEED = int.from_bytes(os.urandom(8))


class MisraGries(ListsLeaders, Sketch, kind=5):
    """The leading keys, with a guarantee that involves no chance: every count is within total / (capacity + 1).

    So every key above that share of the stream is listed, also after merging. It keeps fewer than twice `capacity`
    keys, whole, and its memory grows with their length. Like every sketch here, its estimate is the upper bound.

    >>> summary = MisraGries(capacity=2)
    >>> summary.update({"tea": 90, "coffee": 6, "milk": 3, "water": 1})
    >>> summary.top(1), summary.bounds("water"), summary.error
    ([Entry(key='tea', count=90, lower=90, certain=True)], (0, 3), 3)
    """

    _sink: MisraGriesCounters

    def __init__(self, capacity: int = 4096) -> None:
        self._start({"capacity": checks.whole("capacity", capacity, 1, MAX_CAPACITY)})

    @staticmethod
    def _check_shape(capacity: Any) -> int:
        checks.whole("capacity", capacity, 1, MAX_CAPACITY)
        return 0  # memory is taken as keys arrive

    def _build(self, capacity: int) -> None:
        slots = min(2 * capacity, _FIRST_SLOTS)
        self._sink = MisraGriesCounters(slots, slots * ENTRY_BYTES, _SEED, capacity)
        self._attach(self._sink, _SEED)

    @property
    def capacity(self) -> int:
        """How many keys `top` can always list."""
        return int(self._shape["capacity"])

    @property
    def error(self) -> int:
        """The widest that any key's bounds are apart. At most total / (capacity + 1)."""
        with self._lock:
            return self._sink.floor

    def top(self, n: int = 10, *, allow_fewer: bool = False) -> Ranking:
        """The `n` leading keys. If more exist than it holds, this raises ValueError unless `allow_fewer`."""
        n = checks.list_length(n)
        with self._lock:
            best = self._sink.leaders(n, self._kind)
            rows, floors = best.rows(), self._floors()
        return rank(rows, best.rival, n, floors, strict=not allow_fewer)

    def recount(self, rows: RowStream, n: int = 10) -> Ranking:
        """The `n` leading keys with their exact counts, as from a TopK."""
        from countmin.sketches.recount import recount_keys

        return recount_keys(self, rows, n)

    def _floors(self) -> Floors:
        return Floors(self.error, crowded_out=self.error > 0)

    def bounds(self, key: Key) -> tuple[int, int]:
        """(lower, upper): the true count is always within them."""
        with self._lock:
            return self._sink.bounds(self._hashed(key))

    def _refuse_negative(self, count: object) -> NoReturn:
        raise ValueError(f"a count cannot be negative: {count}; for net counts use TopK(signed=True) or CountSketch")

    def _details(self) -> dict[str, Any]:
        return {"tracked_keys": len(self._sink.entries), "error": self.error}

    def _payload(self) -> Iterator[Bytes]:
        return payloads.dump_keys(self._sink)

    def _restore(self, file: SavedFile) -> None:
        payloads.read_keys(file, self._sink, self._kind, LONGEST_KEY, may_grow=True)
        file.require(self._sink.is_sound(), "its counters do not agree with its total")
