"""Turns pages that come in any order into rows in the order of time, in bounded memory.

A *run* is a sequence of pages whose rows are in order. A Merger holds runs, and gives their rows merged.
"""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.order.merger import Merger
from countmin.pipeline.pages import Page

IN_MEMORY = 10 * 1024 * 1024  # bytes of pages
AT_ONCE = 512 * 1024  # bytes of rows handed on
STORED_PAGE = 32 * 1024  # bytes of a page in a temporary file
MOST_RUNS = 128  # that are merged at once
FILE_SIZE = 128 * 1024 * 1024  # bytes; past it a new file is begun, so that the old one can go
END_OF_TIME = 2**62 - 1  # microseconds
_SIZE_BYTES = 8  # before each page in a temporary file


class Sorted(NamedTuple):
    """What a Merger gives: rows in the order of their times."""

    times: Numbers
    keys: Texts
    counts: Numbers
    users: Texts


class OutOfOrderError(Exception):
    """A row came after later ones had been handed on."""


def sort_in_memory(pages: Iterable[Page], combine: bool) -> Iterator[Sorted]:
    """Sort pages that are nearly in order, as those of a log are, while they are read."""
    merger = Merger(combine)
    for page in pages:
        if page.first <= merger.reached:
            raise OutOfOrderError
        merger.add([page.data], page.first)
        while merger.loaded > IN_MEMORY:
            yield Sorted(*merger.take(AT_ONCE))
    while merger:
        yield Sorted(*merger.take(AT_ONCE))


def sort_through_files(pages: Iterable[Page], combine: bool) -> Iterator[Sorted]:
    """Read all the pages now, and return their rows in order. The result does not depend on the pages' order."""
    sorter = Sorter(combine)
    for page in pages:
        sorter.add(page)
    return sorter.take()


class Sorter:
    """Holds rows until they are asked for: the newest pages in memory, the rest as sorted runs in temporary files."""

    def __init__(self, combine: bool = False) -> None:
        self._recent = Merger(combine)  # the pages in memory
        self._runs = Merger(combine)  # the runs in files
        self._long_runs: list[tuple[Iterator[bytes], int]] = []  # each was merged from MOST_RUNS of those
        self._file: _RunFile | None = None
        self._files: weakref.WeakSet[_RunFile] = weakref.WeakSet()

    @property
    def stored(self) -> int:
        """The bytes in temporary files that are still to be read."""
        return sum(file.unread for file in self._files)

    def add(self, page: Page) -> None:
        self._recent.add([page.data], page.first)
        if self._recent.loaded > IN_MEMORY:
            self._runs.add(*self._store(self._recent))
        if len(self._runs) >= MOST_RUNS:
            self._long_runs.append(self._store(self._runs))

    def take(self, before: int = END_OF_TIME) -> Iterator[Sorted]:
        """Remove the rows before a time, in order."""
        while self._long_runs:
            self._runs.add(*self._long_runs.pop())
        if self._runs:
            for page, first in _as_pages(self._recent, AT_ONCE, before):
                self._runs.add([page], first)
        return _drain(self._runs or self._recent, AT_ONCE, before)

    def _store(self, merger: Merger) -> tuple[Iterator[bytes], int]:
        """Empty a merger into a run, and give that with its first time."""
        with _temporary_space():
            if self._file is None or self._file.size > FILE_SIZE:
                self._file = _RunFile()
                self._files.add(self._file)
            return self._file.write(_as_pages(merger, STORED_PAGE))


def _drain(merger: Merger, size: int, before: int = END_OF_TIME) -> Iterator[Sorted]:
    while (rows := Sorted(*merger.take(size, before))).times:
        yield rows


def _as_pages(merger: Merger, size: int, before: int = END_OF_TIME) -> Iterator[tuple[bytes, int]]:
    """Take a merger's rows before a time as pages of about `size` bytes, and yield each with its first time."""
    while (taken := merger.take_page(size, before))[0]:
        yield taken


class _RunFile:
    """A nameless file of pages, each after its size. It lasts as long as one of its runs is wanted."""

    def __init__(self) -> None:
        self.size = self.unread = 0
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, run: Iterator[tuple[bytes, int]]) -> tuple[Iterator[bytes], int]:
        """Append a run's pages. Return an iterator that reads them back, and the run's first time."""
        start = self.size
        first = END_OF_TIME
        for page, time in run:
            first = min(first, time)
            self._file.writelines([len(page).to_bytes(_SIZE_BYTES), page])
            self.size += _SIZE_BYTES + len(page)
        self._file.flush()
        self.unread += self.size - start
        return self._read(start, self.size), first

    def _read(self, at: int, end: int) -> Iterator[bytes]:
        while at < end:
            size = int.from_bytes(os.pread(self._file.fileno(), _SIZE_BYTES, at))
            self.unread -= _SIZE_BYTES + size
            yield os.pread(self._file.fileno(), size, at + _SIZE_BYTES)
            at += _SIZE_BYTES + size


@contextmanager
def _temporary_space() -> Iterator[None]:
    """Make an OSError of a temporary file say what the file was for, and what to do."""
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot sort the rows by time in temporary files ({error.strerror}); set TMPDIR to a roomy folder",
        ) from None
