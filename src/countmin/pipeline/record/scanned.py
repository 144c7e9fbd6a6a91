"""A file's rows as running sums of their hashes. A few of those sums are all that a history keeps of a file."""

import functools
import hashlib
import math
import os
import tempfile
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import groupby
from typing import IO

from countmin._kernel.history.row_marks import BASE, MARK_ROWS, RowMarks, RowSearch
from countmin.history.folder import HistoryFolder
from countmin.pipeline.passes import Pass
from countmin.pipeline.record.file_to_read import FileToRead
from countmin.pipeline.threads import in_order
from countmin.readers import row_hashes
from countmin.readers.row_hashes import RowHashes

MOST_MARKS = 1024  # between a file's ends
_SUMS_IN_MEMORY = 1 << 18  # the others go to a temporary file
_SUM_BYTES = 8


def hash_between(sum_before: int, sum_after: int, rows: int) -> int:
    """Return the hash of some rows, from the sums before and after them."""
    return (sum_after - sum_before * _factor_of(rows)) % 2**64


@functools.lru_cache(maxsize=4096)
def _factor_of(rows: int) -> int:
    return pow(BASE, rows, 2**64)


class ScannedFile:
    """Keeps the running sum before each row of a file, and searches its rows for the marks of recorded files.

    Rows count from 0, and row 0 is the line `first_line`. `open_length` is the length of the last line if that has no
    line feed, and otherwise 0.
    """

    def __init__(self, file: FileToRead, marks: RowMarks, folder: HistoryFolder) -> None:
        self.file = file
        self._search = RowSearch(marks)
        self._folder = folder
        self._sums = array("Q", [0])  # before each row, for the first rows
        self._file: IO[bytes] | None = None  # with the sums before the later rows
        self.first_line = self.open_length = 0

    def close(self) -> None:
        if self._file:
            self._file.close()

    def take(self, rows: RowHashes) -> None:
        """Add the file's next rows."""
        self.first_line = self.first_line or rows.first
        self.open_length = rows.open_length
        self._search.take(rows.hashes)  # which turns the hashes into running sums
        if len(self._sums) < _SUMS_IN_MEMORY:
            self._sums.frombytes(rows.hashes.cast("B"))
            return
        with self._folder.naming_errors():
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder.path)  # noqa: SIM115
            self._file.write(rows.hashes)
            self._file.flush()

    @property
    def size(self) -> int:
        """The number of its rows, without the empty lines at its end."""
        return self._search.filled

    @property
    def finds(self) -> dict[int, list[int]]:
        """The rows at which each mark of a recorded file begins."""
        return self._search.finds

    def _sum_before(self, row: int) -> int:
        if row < len(self._sums) or self._file is None:
            return self._sums[row]
        return array("Q", os.pread(self._file.fileno(), _SUM_BYTES, (row - len(self._sums)) * _SUM_BYTES))[0]

    def hash_of(self, start: int, stop: int) -> int:
        return hash_between(self._sum_before(start), self._sum_before(stop), stop - start)

    def are_alike(self, start: int, stop: int) -> bool:
        """Tell whether these rows are all one and the same line."""
        return self.hash_of(start, stop - 1) == self.hash_of(start + 1, stop)

    def hash_of_start(self, row: int, length: int) -> int:
        """Return the hash that a row would have if it ended after this many bytes."""
        line = row_hashes.line_at(self.file.source, self.file.options, self.first_line + row)
        return row_hashes.hash_of_line(line[:length], self.file.seed)

    def is_header(self, row: int) -> bool:
        """Tell whether a row repeats the file's header, as happens where files were joined."""
        return self.first_line > 1 and self.hash_of(row, row + 1) == self._hash_of_header

    @functools.cached_property
    def _hash_of_header(self) -> int:
        header = row_hashes.header_of(self.file.source, self.file.options, self.first_line)
        return row_hashes.hash_of_line(header, self.file.seed)

    @property
    def is_few_values(self) -> bool:
        """Whether it is a few rows of Parquet, whose hashes leave out the columns that might tell them from others."""
        return self.file.options.format == "parquet" and self.size < MARK_ROWS

    def digest(self) -> bytes:
        """Return a digest that is equal for two files that have the same rows."""
        facts = (
            self.size,
            self._sum_before(self.size),
            bool(self.open_length),
            self.is_few_values and self.file.opening_checksum,
        )
        return hashlib.blake2b(repr(facts).encode(), digest_size=12).digest()

    def cuts_and_sums(self) -> tuple[bytes, bytes]:
        """Return what a history keeps of the file, as the fields of a RecordedFile."""
        cuts = _cuts_of(self.size)
        sums = map(self._sum_before if self._file else self._sums.__getitem__, cuts)
        return array("Q", cuts).tobytes(), array("Q", sums).tobytes()


def _cuts_of(size: int) -> list[int]:
    """Choose the rows before which a file's sums are kept: all near its ends, and fewer towards its middle."""
    spacing = max(math.isqrt(size), size // MOST_MARKS, MARK_ROWS)
    doubling = [MARK_ROWS << shift for shift in range((spacing // MARK_ROWS).bit_length())]
    near_start = [*range(MARK_ROWS), *doubling]
    near_end = [*range(size - 2 * MARK_ROWS, size + 1), *(size - each for each in doubling)]
    throughout = [*range(0, size, spacing), *range(MARK_ROWS, size, spacing)]  # in pairs, each of which makes a mark
    cuts = sorted({*near_start, *near_end, *throughout})
    return cuts[bisect_left(cuts, 0) : bisect_right(cuts, size)]


def scan(files: Sequence[FileToRead], marks: RowMarks, current: Pass, folder: HistoryFolder) -> Iterator[ScannedFile]:
    """Yield each file that has rows, searched for the marks as they are when its turn comes.

    A ScannedFile can be used only until the next one is asked for.
    """

    def run(number: int, job: Callable[[], RowHashes]) -> tuple[int, RowHashes]:
        return number, job()

    jobs = (
        functools.partial(run, number, job)
        for number, file in enumerate(files)
        for job in row_hashes.hashing_jobs(file.source, file.options, file.seed)
    )
    with closing(in_order(jobs, current.threads, live=False)) as results:
        for number, parts in groupby(filter(None, results), key=lambda result: result[0]):
            with closing(ScannedFile(files[number], marks, folder)) as scanned:
                for _, rows in parts:
                    if current.stop.is_set():
                        raise KeyboardInterrupt
                    scanned.take(rows)
                if scanned.size:
                    yield scanned
