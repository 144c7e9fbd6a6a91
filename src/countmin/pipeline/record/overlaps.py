"""Finds where the rows of recorded files stand in a later file.

A record has a hash for each stretch of rows from one of its cuts to the next. Each mark that the scan has found lines a
record up with the later file. The stretches around that mark which agree with the later file are a *match*.

A match is an *overlap* if it goes on, on both sides, to an end of either file or to another overlap. That is so after a
file has grown, or has been trimmed or joined. A match that breaks off shows an edit if it is long, and otherwise only
that two servers have logged some lines alike.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from countmin._kernel.history.row_marks import MARK_ROWS
from countmin.history.recorded import RecordedFile
from countmin.pipeline.record.scanned import ScannedFile, hash_between

ROWS_OF_AN_EDIT = 1000  # two files that share so many rows are versions of one, however many others they have


class Overlap(NamedTuple):
    """Says that the later file's rows from `start` to before `stop` are the record's.

    It is `slight` if two logs can share as much by chance within one second. With `completes_line`, its last row is the
    record's unfinished last line, made longer.
    """

    record: RecordedFile
    start: int
    stop: int
    slight: bool
    completes_line: bool


class _Match:
    """The rows around a mark on which a record and the later file agree.

    They reach from the record's cut `first` to its cut `last`. In the later file they stand `shift` rows further on,
    from the row `start` to before the row `stop`.
    """

    def __init__(self, scanned: ScannedFile, record: RecordedFile, cut: int, row: int) -> None:
        self.record = record
        self._scanned = scanned
        self._cuts, self._sums = record.cut_rows, record.cut_sums
        self._end = len(self._cuts) - 1  # the cut at the record's end
        self.shift = row - self._cuts[cut]
        self.first = self.last = cut
        while self.first > 0 and self._agrees(self.first - 1):
            self.first -= 1
        while self.last < self._end and self._agrees(self.last):
            self.last += 1
        self.completes_line = self._completes_open_line()
        if self.completes_line:
            self.last += 1
        self.start, self.stop = self._row(self.first), self._row(self.last)

    def _row(self, cut: int) -> int:
        """Return the row of the later file at which a cut of the record lies."""
        return self._cuts[cut] + self.shift

    def _recorded_hash(self, cut: int) -> int:
        return hash_between(self._sums[cut], self._sums[cut + 1], self._cuts[cut + 1] - self._cuts[cut])

    def _agrees(self, cut: int) -> bool:
        """Tell whether the later file has the record's stretch from this cut to the next."""
        start, stop = self._row(cut), self._row(cut + 1)
        is_within = start >= 0 and stop <= self._scanned.size
        return is_within and self._scanned.hash_of(start, stop) == self._recorded_hash(cut)

    @property
    def _stops_at_open_line(self) -> bool:
        return bool(self.record.open_length) and self.last == self._end - 1

    def _completes_open_line(self) -> bool:
        """Tell whether the later file's next row begins with the record's unfinished last line."""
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
    def is_beyond_chance(self) -> bool:
        """Whether it is too long for chance. One line over and over is not, since a flood can write that."""
        return self.is_long and not self._scanned.are_alike(self.start, self.stop)

    @property
    def possible_rows(self) -> int:
        """How many rows the two files would share if the match did not break off."""
        return min(self._row(self._end), self._scanned.size) - max(self.shift, 0)

    def as_overlap(self, others: Sequence[Overlap]) -> Overlap | None:
        """Return the overlap that this match shows, given the sure ones so far, or None if it breaks off."""
        start, stop = self._overlap_start(others), self._overlap_stop(others)
        if start is None or stop is None:
            return None
        is_whole = (self.first, self.last) == (0, self._end)
        is_text = self._scanned.file.options.format != "parquet"  # the hash of a row of Parquet leaves columns out
        is_sure = self.is_beyond_chance or (is_whole and (self.is_long or is_text))
        return Overlap(self.record, start, stop, not is_sure, self.completes_line)

    def _overlap_start(self, others: Sequence[Overlap]) -> int | None:
        """Return the row at which the overlap begins, or None if the match breaks off at its start.

        The rows before the match's first cut cannot be compared. They are taken for the record's if the later file
        begins, or another overlap ends, before the previous cut is reached. A header there need not agree. Nor need the
        line before a long match, since a file may be trimmed within a line.
        """
        if self.first == 0:
            return self.start
        edge = max([0, *(other.stop for other in others if other.stop <= self.start)])
        previous_cut = self._row(self.first - 1)
        if edge > previous_cut or (edge == previous_cut and (self.is_long or self._scanned.is_header(edge))):
            return edge
        return self.start if any(other.start < self.start < other.stop for other in others) else None

    def _overlap_stop(self, others: Sequence[Overlap]) -> int | None:
        """Return the row before which the overlap ends, or None if the match breaks off at its end.

        This mirrors `_overlap_start`. After a long match, an unfinished last line of either file need not agree.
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
    """Find the overlaps and the edits that some leads show.

    Each lead is a record, one of its cuts, and the row of the later file at which that cut may lie.
    """
    matches: dict[tuple[bytes, int], list[_Match]] = defaultdict(list)
    for record, cut, row in leads:
        aligned = matches[record.digest, row - record.cut_rows[cut]]
        if not any(match.first <= cut < match.last for match in aligned):
            aligned.append(_Match(scanned, record, cut, row))
    found = [match for aligned in matches.values() for match in aligned if match.rows]
    overlaps = _overlaps_among(sorted(found, key=lambda match: (-match.possible_rows, match.start)))
    explained = {overlap.record.digest for overlap in overlaps if not overlap.slight}
    unexplained = (match for match in found if match.record.digest not in explained)
    return Comparison(overlaps, _edited_among(unexplained))


def _overlaps_among(matches: list[_Match]) -> list[Overlap]:
    """Return the overlaps among matches that come longest first.

    A match may reach only as far as another overlap, so those that break off are tried again until none is added. A
    record is found a second time only in other rows, and only by a match that is beyond chance.
    """
    overlaps: list[Overlap] = []
    by_record: dict[bytes, list[Overlap]] = defaultdict(list)
    sure: list[Overlap] = []
    while True:
        left = []
        for match in matches:
            earlier = by_record[match.record.digest]
            shares_rows = any(each.start < match.stop and match.start < each.stop for each in earlier)
            if shares_rows or (earlier and not match.is_beyond_chance):
                continue
            if (overlap := match.as_overlap(sure)) is None:
                left.append(match)
                continue
            overlaps.append(overlap)
            earlier.append(overlap)
            if not overlap.slight:
                sure.append(overlap)
        if len(left) == len(matches):
            return overlaps
        matches = left


def _edited_among(matches: Iterable[_Match]) -> list[RecordedFile]:
    """Return the records whose matches are most of what the two files could share, or ROWS_OF_AN_EDIT rows."""
    by_record: dict[bytes, list[_Match]] = defaultdict(list)
    for match in matches:
        if match.is_beyond_chance:
            by_record[match.record.digest].append(match)
    edited = []
    for its in by_record.values():
        longest = max(its, key=lambda match: match.rows)
        if sum(match.rows for match in its) >= min(ROWS_OF_AN_EDIT, longest.possible_rows // 2 + 1):
            edited.append(longest.record)
    return edited
