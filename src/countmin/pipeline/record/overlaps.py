"""Where the rows of recorded files stand in a later file.

Each mark that the scan has found begins a *run*: the stretches between a recorded file's cuts that agree with the later
file there. A run is an *overlap* if it goes on to an end of either file on both sides, or to another overlap. That is
so after a file has grown, or has been trimmed or joined. A run that breaks off shows an edit if it is long, and
otherwise only that two servers have logged some lines alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from countmin._kernel.history.row_marks import MARK_ROWS
from countmin.history.recorded import RecordedFile
from countmin.pipeline.record.scanned import ScannedFile, hash_between

NO_COINCIDENCE = 1000  # rows that two files share, however many others they have


class Overlap(NamedTuple):
    """The later file's rows from `start` to before `stop` are the record's.

    It is `slight` if two logs can share as much by chance within one second. With `completes_line`, its last row goes
    on from the record's unfinished last line.
    """

    record: RecordedFile
    start: int
    stop: int
    slight: bool
    completes_line: bool


class _Run:
    """The record's rows from the cut `first` to the cut `last` stand `shift` rows further on in the later file."""

    def __init__(self, scanned: ScannedFile, record: RecordedFile, cut: int, row: int) -> None:
        self._scanned, self.record = scanned, record
        self._cuts, self._sums = memoryview(record.cuts).cast("Q"), memoryview(record.sums).cast("Q")
        self.shift, self._end = row - self._cuts[cut], len(self._cuts) - 1
        self.first = self.last = cut
        while self.first > 0 and self._agrees(self.first - 1):
            self.first -= 1
        while self.last < self._end and self._agrees(self.last):
            self.last += 1
        self.completes_line = self._completes_open_line()
        self.last += self.completes_line
        self.start, self.stop = self._row(self.first), self._row(self.last)

    def _row(self, cut: int) -> int:
        return self._cuts[cut] + self.shift

    def _recorded_hash(self, cut: int) -> int:
        return hash_between(self._sums[cut], self._sums[cut + 1], self._cuts[cut + 1] - self._cuts[cut])

    def _agrees(self, cut: int) -> bool:
        start, stop = self._row(cut), self._row(cut + 1)
        is_within = start >= 0 and stop <= self._scanned.size
        return is_within and self._scanned.hash_of(start, stop) == self._recorded_hash(cut)

    @property
    def _stops_at_open_line(self) -> bool:
        return bool(self.record.open_length) and self.last == self._end - 1

    def _completes_open_line(self) -> bool:
        if not self._stops_at_open_line or (row := self._row(self.last)) >= self._scanned.size:
            return False
        return self._scanned.hash_of_start(row, self.record.open_length) == self._recorded_hash(self.last)

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def is_long(self) -> bool:
        return self.rows >= MARK_ROWS

    @property
    def is_telling(self) -> bool:
        """Whether it is too much for chance. A flood can write one line many times in a second."""
        return self.is_long and not self._scanned.are_alike(self.start, self.stop)

    @property
    def possible_rows(self) -> int:
        """How many rows the two files would share if the run did not break off."""
        return min(self._row(self._end), self._scanned.size) - max(self.shift, 0)

    def as_overlap(self, others: Sequence[Overlap]) -> Overlap | None:
        start, stop = self._overlap_start(others), self._overlap_stop(others)
        if start is None or stop is None:
            return None
        is_whole = (self.first, self.last) == (0, self._end)
        is_sure = self.is_telling or (is_whole and (self.is_long or self._scanned.file.options.format != "parquet"))
        return Overlap(self.record, start, stop, not is_sure, self.completes_line)

    def _overlap_start(self, others: Sequence[Overlap]) -> int | None:
        """Return the row at which the overlap begins, or None if the run breaks off at its start.

        The rows before the run's first cut cannot be compared. They are taken for the record's if the later file
        begins, or another overlap ends, before the previous cut is reached. A header there need not agree. Nor need the
        line before a long run, since a file may be trimmed within a line.
        """
        if self.first == 0:
            return self.start
        edge = max([0, *(other.stop for other in others if other.stop <= self.start)])
        previous_cut = self._row(self.first - 1)
        if edge > previous_cut or (edge == previous_cut and (self.is_long or self._scanned.is_header(edge))):
            return edge
        return self.start if any(other.start < self.start < other.stop for other in others) else None

    def _overlap_stop(self, others: Sequence[Overlap]) -> int | None:
        """Return the row before which the overlap ends, or None if the run breaks off at its end.

        This mirrors `_overlap_start`. After a long run, an unfinished last line of either file need not agree.
        """
        if self.last == self._end:
            return self.stop
        size = self._scanned.size
        edge = min([size, *(other.start for other in others if other.start >= self.stop)])
        next_cut = self._row(self.last + 1)
        if edge < next_cut or (self.is_long and edge == next_cut == size and self._scanned.open_length):
            return edge
        ends_within_another = any(other.start < self.stop < other.stop for other in others)
        return self.stop if ends_within_another or (self.is_long and self._stops_at_open_line) else None


class Comparison(NamedTuple):
    overlaps: list[Overlap]
    edited: list[RecordedFile]  # they share many rows with the later file, and have no overlap


def compare(scanned: ScannedFile, leads: Iterable[tuple[RecordedFile, int, int]]) -> Comparison:
    """Each lead is a record, one of its cuts, and the row of the later file at which that cut may lie."""
    runs: dict[tuple[bytes, int], list[_Run]] = defaultdict(list)
    for record, cut, row in leads:
        aligned = runs[record.digest, row - memoryview(record.cuts).cast("Q")[cut]]
        if not any(run.first <= cut < run.last for run in aligned):
            aligned.append(_Run(scanned, record, cut, row))
    found = [run for aligned in runs.values() for run in aligned if run.rows]
    overlaps = _overlaps_among(sorted(found, key=lambda run: (-run.possible_rows, run.start)))
    explained = {overlap.record.digest for overlap in overlaps if not overlap.slight}
    return Comparison(overlaps, _edited_among(run for run in found if run.record.digest not in explained))


def _overlaps_among(runs: list[_Run]) -> list[Overlap]:
    """The runs come longest first. Only a telling one may find a record a second time, and only in other rows."""
    overlaps: list[Overlap] = []
    by_record: dict[bytes, list[Overlap]] = defaultdict(list)
    sure: list[Overlap] = []
    while True:
        left = []
        for run in runs:
            earlier = by_record[run.record.digest]
            if earlier and (
                any(each.start < run.stop and run.start < each.stop for each in earlier) or not run.is_telling
            ):
                continue
            if (overlap := run.as_overlap(sure)) is None:
                left.append(run)
                continue
            overlaps.append(overlap)
            earlier.append(overlap)
            sure += [] if overlap.slight else [overlap]
        if len(left) == len(runs):
            return overlaps
        runs = left


def _edited_among(runs: Iterable[_Run]) -> list[RecordedFile]:
    """The records whose telling runs are most of what the two files could share, or too many rows for chance."""
    by_record: dict[bytes, list[_Run]] = defaultdict(list)
    for run in runs:
        if run.is_telling:
            by_record[run.record.digest].append(run)
    edited = []
    for its in by_record.values():
        longest = max(its, key=lambda run: run.rows)
        if sum(run.rows for run in its) >= min(NO_COINCIDENCE, longest.possible_rows // 2 + 1):
            edited.append(longest.record)
    return edited
