"""Which files of a run have new rows, and what the history then remembers of them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from countmin._kernel.history.row_marks import RowMarks
from countmin.history import spans
from countmin.history.recorded import FileOfFormat1, Recorded, RecordedFile
from countmin.history.spans import Spans
from countmin.pipeline.record.file_to_read import FileToRead, KnownLines
from countmin.pipeline.record.format_1 import FilesOfFormat1
from countmin.pipeline.record.overlaps import Overlap, compare
from countmin.pipeline.record.scanned import ScannedFile
from countmin.text.messages import number_of

MOST_STAMPS = 8  # of one record; each copy of a file has its own

Scan = Callable[[Sequence[FileToRead], RowMarks], Iterator[ScannedFile]]


class KnownFiles:
    """Compares the files of a run with the recorded ones, and with each other.

    `can_take_back` says whether the event of a record's unfinished last line is still held apart.
    """

    def __init__(self, recorded: Recorded, can_take_back: Callable[[bytes], bool]) -> None:
        self._recorded, self._can_take_back = recorded, can_take_back
        self._records = list(recorded.files)  # and then those of this run; a mark's owner is a place in this list
        self._of_this_run: dict[bytes, FileToRead] = {}  # by the digests of their records
        self._by_digest = {record.digest: record for record in recorded.files}
        self._by_path: dict[bytes, list[RecordedFile | FileOfFormat1]] = defaultdict(list)
        for record in recorded.files + recorded.of_format_1:
            self._by_path[record.path].append(record)
        self._of_format_1 = FilesOfFormat1(recorded.of_format_1)
        self._seen: set[bytes] = set()  # the digests of the records whose files the run was given
        self._grown: list[tuple[RecordedFile, FileToRead]] = []
        self._skipped: list[FileToRead] = []
        self.remarks: list[str] = []

    def to_read(self, files: Sequence[FileToRead], scan: Scan) -> list[FileToRead]:
        """Those that may have new rows, each with a note of its known lines."""
        by_stamp = {stamp: record for record in self._records for stamp in record.stamps}
        changed = [file for file in files if not (file.stamp in by_stamp and self._skip(file, by_stamp[file.stamp]))]
        marks = RowMarks()
        for number, record in enumerate(self._records if changed else ()):
            _add_marks(marks, number, record)
        changed.sort(key=lambda file: file.source.size)  # a short file may hold no mark of a long one
        for scanned in scan(changed, marks):
            self._compare(scanned, marks)
        if self._skipped:
            first, others = self._skipped[0].source.name, len(self._skipped) - 1
            files_skipped = f"{number_of(others + 1, 'file')} that were" if others else f"{first}, which was"
            self.remarks.append(f"skipped {files_skipped} recorded before" + f", the first {first}" * bool(others))
        return [file for file in files if file.record]

    def _skip(self, file: FileToRead, record: RecordedFile) -> bool:
        """Note that the file is this record's. Return whether the run wants none of its rows."""
        self._seen.add(record.digest)
        record.path = file.path
        if file.stamp not in record.stamps:
            record.stamps = [*record.stamps, file.stamp][-MOST_STAMPS:]
        if original := self._of_this_run.get(record.digest):
            self.remarks.append(f"skipped {file.source.name}, whose rows are all in {original.source.name}")
            return True
        if spans.common(file.wanted_of(record), record.times):
            return False
        file.times = record.times
        self._skipped.append(file)
        return True

    def _compare(self, scanned: ScannedFile, marks: RowMarks) -> None:
        file, digest = scanned.file, scanned.digest()
        if digest in self._of_this_run and _are_of_one_table(file, self._of_this_run[digest]):
            digest += file.path
        if record := self._by_digest.get(digest):
            if self._skip(file, record):
                return
            file.known.append(KnownLines(file.wanted_of(record)))
        else:
            cuts, sums = scanned.cuts_and_sums()
            record = RecordedFile((), 0, -1, digest, cuts, sums, file.path, [file.stamp], scanned.open_length)
        self._note_shared_rows(scanned, marks, record)
        if digest not in self._by_digest:
            _add_marks(marks, len(self._records), record)
            self._records.append(record)
        self._by_digest[digest], self._of_this_run[digest] = record, file
        file.record, file.first_line = record, scanned.first_line
        file.open_line = scanned.first_line + scanned.size - 1 if scanned.open_length else None

    def _note_shared_rows(self, scanned: ScannedFile, marks: RowMarks, own: RecordedFile) -> None:
        file = scanned.file
        at_its_path = self._by_path.get(file.path, []) if file.path else []
        leads = [
            (self._records[owner], cut, row)
            for mark, rows in scanned.finds.items()
            for owner, cut in marks.owners(mark)
            for row in rows
        ]
        # A record whose only line was unfinished has no mark that is sure to come again.
        leads += [(each, 0, 0) for each in at_its_path if isinstance(each, RecordedFile) and each.open_length]
        overlaps, edited = compare(scanned, (lead for lead in leads if self._may_repeat(file, own, lead[0])))
        for overlap in overlaps:
            self._note_overlap(scanned, overlap)
        for record in edited:
            is_of_this_run = record.digest in self._of_this_run
            file.suspect(file.period if is_of_this_run else record.counted_times)
        explained = [own, *(overlap.record for overlap in overlaps if not overlap.slight)]
        found = {id(each) for each in (*explained, *self._of_format_1.note_in(file))}
        for earlier in at_its_path:
            if id(earlier) not in found:  # a rotated log goes on from the times that it had, and a new export does not
                before_its_end = spans.common(earlier.counted, spans.between(earlier.oldest, earlier.newest))
                file.suspect(before_its_end, tolerated=_rows_of(earlier) // 2, replaces=earlier.times)

    def _may_repeat(self, file: FileToRead, own: RecordedFile, other: RecordedFile) -> bool:
        of_this_run = self._of_this_run.get(other.digest)
        return other is not own and not (of_this_run and _are_of_one_table(file, of_this_run))

    def _note_overlap(self, scanned: ScannedFile, overlap: Overlap) -> None:
        file, record = scanned.file, overlap.record
        start, stop = scanned.first_line + overlap.start, scanned.first_line + overlap.stop
        is_of_this_run = record.digest in self._of_this_run
        if overlap.completes_line and (not record.open_line_counted or self._can_take_back(record.digest)):
            stop -= 1
            file.completions.append((stop, record.digest))
        file.known.append(KnownLines(() if is_of_this_run else file.wanted_of(record), start, stop, overlap.slight))
        if record.path == file.path and (overlap.start, overlap.stop) == (0, _rows_of(record)) and not overlap.slight:
            self._grown.append((record, file))

    def remember(self, counted_of: Callable[[FileToRead], Spans]) -> None:
        """Bring the records up to date, once the files have been read. `counted_of` gives the times that counted."""
        for file in self._of_this_run.values():
            if file.record and file.has_counted_rows and file.times:
                _complete(file.record, file, counted_of(file))
                self._seen.add(file.record.digest)
        outgrown = {
            record.digest
            for record, file in self._grown
            if file.record and not spans.without(record.counted_times, file.record.counted)
        }
        # A record whose rows have all expired is kept while its file is given, so that this is not read again.
        self._recorded.files = [
            record
            for record in self._records
            if record.times and record.digest not in outgrown and (record.counted_times or record.digest in self._seen)
        ]
        self._recorded.of_format_1 = [record for record in self._recorded.of_format_1 if record.counted_times]


def _add_marks(marks: RowMarks, owner: int, record: RecordedFile) -> None:
    marks.add(owner, memoryview(record.cuts).cast("Q"), memoryview(record.sums).cast("Q"))


def _rows_of(record: RecordedFile | FileOfFormat1) -> int:
    return memoryview(record.cuts).cast("Q")[-1] if isinstance(record, RecordedFile) else record.through


def _are_of_one_table(file: FileToRead, other: FileToRead) -> bool:
    """A table's log lists no row twice, so two of its files that look alike both count."""
    return file.source.table is not None and file.source.table == other.source.table


def _complete(record: RecordedFile, file: FileToRead, counted: Spans) -> None:
    """Fill in what the reading has shown. A footer is no part of the record, since a later file has rows there."""
    record.counted = spans.union(record.counted, counted)
    record.oldest, record.newest = file.times[0][0], file.times[0][1] - 1
    cuts = memoryview(record.cuts).cast("Q")
    if (kept := bisect_left(cuts, file.last_line + 1 - file.first_line) + 1) < len(cuts):
        size = kept * cuts.itemsize
        record.cuts, record.sums, record.open_length = record.cuts[:size], record.sums[:size], 0
