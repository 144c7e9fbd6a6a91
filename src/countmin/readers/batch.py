"""The two shapes that rows take on their way from a file to a sketch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from countmin.readers.faults import Place

Column: TypeAlias = Any  # an Arrow array, or for keys the line scanner


class Fields(NamedTuple):
    """The chosen columns of some records, as the file has them. An empty field is null."""

    columns: list[Column]
    origin: Place
    locate: Callable[[int], Place]  # of a row, from 0


@dataclass(frozen=True)
class Batch:
    """Rows that are ready to count. `times` are epoch seconds."""

    keys: Column
    counts: Column  # or None
    times: Column  # or None
    origin: Place
    locate: Callable[[int], Place]

    def __len__(self) -> int:
        return len(self.keys)

    def take(self, rows: Column) -> Batch:
        """The rows at these positions."""
        locate = self.locate
        return self._map(lambda column: column.take(rows), lambda row: locate(rows[row].as_py()))

    def slice(self, start: int, stop: int | None = None) -> Batch:
        locate = self.locate
        return self._map(lambda column: column[start:stop], lambda row: locate(start + row))

    def _map(self, change: Callable[[Column], Column], locate: Callable[[int], Place]) -> Batch:
        keys, counts, times = (None if c is None else change(c) for c in (self.keys, self.counts, self.times))
        return Batch(keys, counts, times, self.origin, locate)


class Piece(NamedTuple):
    """A part of the input that any thread can read. Its `turn` depends on the input's bytes alone."""

    turn: int
    read: Callable[[], Iterator[Batch]]
