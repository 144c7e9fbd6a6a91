"""Rows that wait for their turn: a few in memory, the rest in temporary files."""

from __future__ import annotations

import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from typing import NamedTuple

from countmin.readers.arrays import extremes
from countmin.readers.batch import Batch
from countmin.readers.timeline import concat

IN_MEMORY = 512 * 1024  # bytes
FILE_SIZE = 16 * 1024 * 1024


class _Waiting(NamedTuple):
    first: float  # of its times
    size: int
    load: Callable[[], Batch]


class Backlog:
    """Batches with times, in the order in which they came."""

    def __init__(self) -> None:
        self.nbytes = 0
        self._waiting: list[_Waiting] = []
        self._file: _File | None = None

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def first(self) -> float:
        """The earliest time of any row."""
        return min((each.first for each in self._waiting), default=float("inf"))

    def add(self, batch: Batch) -> None:
        batch = concat([batch])
        size = batch.keys.nbytes + 16 * len(batch)
        self.nbytes += size
        load = self._store(batch) if self.nbytes > IN_MEMORY else lambda: batch
        self._waiting.append(_Waiting(extremes(batch.times)[0], size, load))

    def take(self, before: float) -> Iterator[Batch]:
        """Remove the batches that have a row before this time. Others may be added meanwhile."""
        due = [each for each in reversed(self._waiting) if each.first < before]
        self._waiting = [each for each in self._waiting if each.first >= before]
        while due:
            _, size, load = due.pop()
            yield load()
            self.nbytes -= size

    def _store(self, batch: Batch) -> Callable[[], Batch]:
        if self._file is None or self._file.size > FILE_SIZE:
            self._file = _File()
        return self._file.store(batch)


class _File:
    """A nameless file that lasts as long as a batch in it is wanted."""

    def __init__(self) -> None:
        self.size = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def store(self, batch: Batch) -> Callable[[], Batch]:
        start, origin = self._file.seek(0, os.SEEK_END), batch.origin
        pickle.dump((batch.keys, batch.counts, batch.times), self._file, pickle.HIGHEST_PROTOCOL)
        self.size = self._file.tell()

        def load() -> Batch:
            self._file.seek(start)
            keys, counts, times = pickle.load(self._file)
            return Batch(keys, counts, times, origin, origin.after)

        return load
