"""Counts of text by its beginning."""

from collections.abc import Iterator
from typing import Any

from countmin._kernel.core.base import shaped
from countmin._kernel.tables.prefixes import Prefixes
from countmin._kernel.tables.table import Table
from countmin.sketches import checks, payloads
from countmin.sketches.base import Sketch
from countmin.sketches.margins import Margins
from countmin.sketches.ruled import Key, as_text
from countmin.storage import SavedFile, pack_numbers
from countmin.storage.envelope import Bytes

MAX_LENGTH = 256


class PrefixSketch(Sketch, kind=7):
    """How many keys start with a prefix, never under.

    Prefixes of up to `max_length` characters are counted, each length in a plain Count-Min table with an equal share
    of `memory`. A longer prefix gets the count of its first `max_length` characters, which is still an upper bound.

    >>> searches = PrefixSketch()
    >>> searches.update(["python", "pytest", "pandas", "北京天气", "北京大学"])
    >>> searches.estimate_prefix("py"), searches.estimate_prefix("北京"), searches["python"], searches["py"]
    (2, 2, 1, 0)
    """

    _ONLY_KEY_TYPE = str
    _counts_in_copies = True
    _sink: Prefixes

    def __init__(self, max_length: int = 16, *, memory: int | str = "4MiB", depth: int = 4, seed: int = 0) -> None:
        max_length, depth = checks.whole("max_length", max_length, 1, MAX_LENGTH), checks.depth(depth)
        width = checks.width_within(memory, (max_length + 1) * depth)
        self._start({"max_length": max_length, "width": width, "depth": depth, "seed": checks.seed(seed)})

    @staticmethod
    def _check_shape(max_length: Any, width: Any, depth: Any, seed: Any) -> int:
        checks.seed(seed)
        return (checks.whole("max_length", max_length, 1, MAX_LENGTH) + 1) * checks.table_bytes(width, depth)

    def _build(self, max_length: int, width: int, depth: int, seed: int) -> None:
        keys, *tables = (Table(width, depth, False) for _ in range(max_length + 1))
        self._sink = Prefixes(keys, tuple(tables), seed)
        self._margins = Margins(keys)
        self._attach(self._sink, seed)

    @property
    def max_length(self) -> int:
        """The characters of the longest prefix that it counts."""
        return len(self._sink.tables)

    def estimate_prefix(self, prefix: str | bytes) -> int:
        """The total count of the keys that start with `prefix`, itself included."""
        if self._shapes_keys and isinstance(prefix, str | bytes):
            prefix = shaped(self.rules.spelling(as_text(prefix)))
        with self._lock:
            return self._sink.estimate_prefix(self._hashed(prefix))

    def bounds(self, key: Key, confidence: float = 0.99) -> tuple[int, int]:
        """(lower, upper) for a whole key, as from a CountMinSketch."""
        with self._lock:
            upper = self[key]
            return min(self._margins.lower_bound(self._hashed(key).hash, confidence), upper), upper

    def _payload(self) -> Iterator[Bytes]:
        for table in (self._sink.keys, *self._sink.tables):
            yield pack_numbers(table.total)
            yield memoryview(table)

    def _restore(self, file: SavedFile) -> None:
        for table in (self._sink.keys, *self._sink.tables):
            payloads.read_table(file, table, payloads.read_total(file))
            file.require(table.total <= self._sink.keys.total, "it has more prefixes than keys")
        self._sink.total = self._sink.keys.total
