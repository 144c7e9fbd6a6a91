"""One file of a run: which of its rows the history has already, and what its reading shows."""

import functools
import hashlib
import os
import sys
import threading
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from zlib_ng.zlib_ng import crc32

from countmin._kernel.columns.numbers import Numbers
from countmin.errors import InputError
from countmin.history import spans
from countmin.history.recorded import RecordedFile, RecordedInput
from countmin.history.spans import Spans
from countmin.readers.batch import Batch, Role
from countmin.readers.reader import Reader
from countmin.readers.source import Source

OPENING_BYTES = 64 << 10


class KnownLines(NamedTuple):
    """Says that the history has a file's lines from `start` to before `stop`, except those with a `wanted` time.

    If the evidence for that is `slight`, it holds only if those lines have more than one time.
    """

    wanted: Spans
    start: int = 0
    stop: int = sys.maxsize
    slight: bool = False


@dataclass
class Suspicion:
    """The times at which new rows would show that a file is another version of a recorded one.

    It is, if it has more such `rows` than are `tolerated`. One row is enough if the file also begins and ends at the
    very times of the one that it `replaces` at its path.
    """

    times: Spans
    tolerated: int
    replaces: Spans
    rows: int = 0

    def is_confirmed(self, times_of_file: Spans) -> bool:
        return self.rows > (0 if times_of_file == self.replaces else self.tolerated)


def digest_of_path(path: str) -> bytes:
    return hashlib.blake2b(os.fsencode(os.path.abspath(path)), digest_size=8).digest()


class FileToRead:
    """One file of a run. It leaves out the rows that the history has, and notes what its reading shows.

    `period` is the times that the run asks for. Any thread may pass the file's batches through `new_rows`.
    """

    def __init__(self, source: Source, reader: Reader, period: Spans) -> None:
        self.source = source
        self.options = reader.inputs[source]
        self.period = period
        self._reader = reader
        self.path_digest = b"" if source.path == "-" else digest_of_path(source.path)

        # What the comparison with recorded files has found, before the file is read.
        self.known: list[KnownLines] = []
        self.suspicions: list[Suspicion] = []
        self.completions: list[tuple[int, bytes]] = []  # a line, and the digest of the record whose last it completes
        self.record: RecordedFile | None = None  # what the file will be known by
        self.first_line = 0  # the line of the record's first row
        self.open_line: int | None = None  # the last line, if it has no line feed

        # What its reading shows.
        self.times: Spans = ()  # from its oldest row to its newest
        self.last_line = 0  # of the last row that has a time
        self.has_counted_rows = False  # whether in this run or in an earlier one
        self.open_line_time: int | None = None  # if this run has counted that line
        self.known_rows = 0  # that were left out
        self.completed: set[bytes] = set()  # the digests of the records whose unfinished line this run replaces
        self._noting = threading.Lock()

    def read_opening(self) -> bytes:
        """Return the file's first bytes, after decompression."""
        start = b""
        with closing(self.source.chunks()) as chunks:
            while len(start) < OPENING_BYTES and (chunk := next(chunks, None)) is not None:
                start += chunk[: OPENING_BYTES - len(start)]
        return start

    @functools.cached_property
    def opening_checksum(self) -> int:
        return crc32(self.read_opening())

    @functools.cached_property
    def seed(self) -> int:
        """The seed of its rows' hashes. It has the counted values of partition folders, which are part of each row."""
        options = self.options
        values = self.source.folder_columns
        used = options.from_folder & {*options.key, *options.time, options.user, options.by, *options.weight}
        return int.from_bytes(hashlib.blake2b(repr([values[name] for name in sorted(used)]).encode()).digest()[:8])

    @functools.cached_property
    def stamp(self) -> bytes:
        """A digest of its size, its time of change and its opening, which tells an unchanged file under any name."""
        facts = self.source.stamp, self.seed, self.opening_checksum
        return hashlib.blake2b(repr(facts).encode(), digest_size=12).digest()

    def wanted_of(self, record: RecordedInput) -> Spans:
        """Return the times for which the run wants a record's rows, since the history lacks those."""
        return spans.without(self.period, record.counted)

    def suspect(self, times: Spans, tolerated: int = 0, replaces: Spans = ()) -> None:
        """Count its new rows of these times, for `check`. Suspicion explains the arguments."""
        if times := spans.common(times, self.period):
            self.suspicions.append(Suspicion(times, tolerated, replaces))

    def new_rows(self, batch: Batch) -> Batch:
        """Leave out the rows that the history has. The batch has its times, and has not been filtered."""
        times = batch.numbers(Role.TIME)
        if (extremes := times.extremes()) is None:
            return batch
        its_times = spans.between(extremes[0], extremes[1] + 1)
        last_with_time = times.present()[len(times) - times.missing() - 1] if times.missing() else batch.size - 1
        last_line = batch.place(last_with_time).number
        size = batch.size
        for known in self.known:
            batch = self._without_known(batch, known)
        known_rows = size - batch.size
        with self._noting:
            both = self.times + its_times
            self.times = spans.between(min(both)[0], max(end for _, end in both))
            self.last_line = max(self.last_line, last_line)
            self.known_rows += known_rows
            self.has_counted_rows |= known_rows > 0
            self.completed.update(digest for line, digest in self.completions if self._counts_line(batch, line))
            for suspicion in self.suspicions:
                for start, end in spans.common(suspicion.times, its_times):
                    suspicion.rows += len(batch.numbers(Role.TIME).between(start, end - 1))
        return batch._replace(recorded=known_rows)

    def _without_known(self, batch: Batch, known: KnownLines) -> Batch:
        if not (rows := rows_at(batch, known.start, known.stop)):
            return batch
        times = batch.numbers(Role.TIME).take(rows)
        if known.slight and not self._have_several_times(known, times):
            return batch
        for start, end in known.wanted:
            times = times.blanked(times.between(start, end - 1))
        return batch.without(rows.take(times.present()))

    def _have_several_times(self, lines: KnownLines, in_batch: Numbers) -> bool:
        """Tell whether these lines have more than one time. `in_batch` has the times of those in one batch.

        In the rare case that this depends on the lines in other batches, the file is read again up to them.
        """
        seen = set(in_batch.extremes() or ())
        if len(seen) == 1 and len(in_batch) < lines.stop - lines.start:
            for batch in self._reader.unfiltered(self.source):
                if batch.origin.number >= lines.stop:
                    break
                seen.update(batch.numbers(Role.TIME).take(rows_at(batch, lines.start, lines.stop)).extremes() or ())
        return len(seen) > 1

    def _counts_line(self, batch: Batch, line: int) -> bool:
        """Tell whether this line is a row of the batch, and has a time within the run's period."""
        times = batch.numbers(Role.TIME).take(rows_at(batch, line, line + 1))
        return any(times.between(start, end - 1) for start, end in self.period)

    def check(self) -> None:
        """Refuse it, once it has been read, if it repeats recorded rows and it is not known which."""
        if any(suspicion.is_confirmed(self.times) for suspicion in self.suspicions):
            raise InputError(
                f"{self.source.name} is a changed version of a file that was recorded, so there is no telling which "
                "rows are new, and nothing was added; leave it out, `forget` its days and record them again, or pipe "
                "it in if all its rows are new"
            )


def rows_at(batch: Batch, start: int, stop: int) -> Numbers:
    """Return the positions in the batch of the rows from the line `start` to before the line `stop`."""
    if not batch.size or stop <= batch.place(0).number or start > batch.place(batch.size - 1).number:
        return Numbers.range(0, 0)
    return batch.line_numbers.between(start - batch.origin.number, stop - 1 - batch.origin.number)
