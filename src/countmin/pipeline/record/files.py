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

    A *record* is what a history remembers of one file. Each new file gets its record at once, so that the later files
    of the same run are compared with it too. `can_take_back` takes a record's digest, and tells whether the event of
    its unfinished last line is still held apart.
    """

    def __init__(self, recorded: Recorded, can_take_back: Callable[[bytes], bool]) -> None:
        self._recorded = recorded
        self._can_take_back = can_take_back
        self._records = list(recorded.files)  # and then those of this run; a mark's owner is a place in this list
        self._of_this_run: dict[bytes, FileToRead] = {}  # by the digests of their records
        self._by_digest = {record.digest: record for record in recorded.files}
        self._by_path: dict[bytes, list[RecordedFile | FileOfFormat1]] = defaultdict(list)
        for record in recorded.files + recorded.of_format_1:
            self._by_path[record.path].append(record)
        self._of_format_1 = FilesOfFormat1(recorded.of_format_1)
        self._seen: set[bytes] = set()  # the digests of the records whose files the run was given
        self._grown: list[tuple[RecordedFile, FileToRead]] = []  # a file at a record's path that begins with it
        self._skipped: list[FileToRead] = []
        self.remarks: list[str] = []

    def to_read(self, files: Sequence[FileToRead], scan: Scan) -> list[FileToRead]:
        """Return the files that may have new rows, each with a note of its known lines."""
        by_stamp = {stamp: record for record in self._records for stamp in record.stamps}
        changed = [file for file in files if not (file.stamp in by_stamp and self._skip(file, by_stamp[file.stamp]))]
        marks = RowMarks()
        for number, record in enumerate(self._records if changed else ()):
            marks.add(number, record.cut_rows, record.cut_sums)
        changed.sort(key=lambda file: file.source.size)  # short ones first, since they may hold no mark of a long one
        for scanned in scan(changed, marks):
            self._compare(scanned, marks)
        self._remark_on_skipped()
        return [file for file in files if file.record]

    def _remark_on_skipped(self) -> None:
        names = [file.source.name for file in self._skipped]
        if len(names) == 1:
            self.remarks.append(f"skipped {names[0]}, which was recorded before")
        elif names:
            files = number_of(len(names), "file")
            self.remarks.append(f"skipped {files} that were recorded before, the first {names[0]}")

    def _skip(self, file: FileToRead, record: RecordedFile) -> bool:
        """Note that the file is this record's. Return whether the run wants none of its rows."""
        self._seen.add(record.digest)
        record.path = file.path_digest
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
        """Find or make the file's record, and note the lines that it shares with other records."""
        file = scanned.file
        digest = scanned.digest()
        if digest in self._of_this_run and _are_of_one_table(file, self._of_this_run[digest]):
            digest += file.path_digest
        if record := self._by_digest.get(digest):
            if self._skip(file, record):
                return
            file.known.append(KnownLines(file.wanted_of(record)))
        else:
            cuts, sums = scanned.cuts_and_sums()
            record = RecordedFile(
                counted=(),
                oldest=0,
                newest=-1,  # it has no times until it has been read
                digest=digest,
                cuts=cuts,
                sums=sums,
                path=file.path_digest,
                stamps=[file.stamp],
                open_length=scanned.open_length,
            )
        self._note_shared_rows(scanned, marks, record)
        if digest not in self._by_digest:
            marks.add(len(self._records), record.cut_rows, record.cut_sums)
            self._records.append(record)
        self._by_digest[digest] = record
        self._of_this_run[digest] = file
        file.record = record
        file.first_line = scanned.first_line
        file.open_line = scanned.first_line + scanned.size - 1 if scanned.open_length else None

    def _note_shared_rows(self, scanned: ScannedFile, marks: RowMarks, own: RecordedFile) -> None:
        """Note the file's overlaps with records other than its `own`, and the records that it may be a version of."""
        file = scanned.file
        at_its_path = self._by_path.get(file.path_digest, []) if file.path_digest else []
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
            if id(earlier) not in found:
                # Another file was at this path. A rotated log begins where that ended, and a rewritten export earlier.
                before_its_end = spans.common(earlier.counted, spans.between(earlier.oldest, earlier.newest))
                file.suspect(before_its_end, tolerated=earlier.rows // 2, replaces=earlier.times)

    def _may_repeat(self, file: FileToRead, own: RecordedFile, other: RecordedFile) -> bool:
        """Tell whether rows that the file shares with another record would be repeats."""
        of_this_run = self._of_this_run.get(other.digest)
        return other is not own and not (of_this_run and _are_of_one_table(file, of_this_run))

    def _note_overlap(self, scanned: ScannedFile, overlap: Overlap) -> None:
        """Mark an overlap's lines as known, except for a line that completes an unfinished one and can replace it."""
        file = scanned.file
        record = overlap.record
        start, stop = scanned.first_line + overlap.start, scanned.first_line + overlap.stop
        is_of_this_run = record.digest in self._of_this_run
        if overlap.completes_line and (not record.open_line_counted or self._can_take_back(record.digest)):
            stop -= 1
            file.completions.append((stop, record.digest))
        wanted = () if is_of_this_run else file.wanted_of(record)  # a file of this run counts what is wanted itself
        file.known.append(KnownLines(wanted, start, stop, overlap.slight))
        begins_with_record = (overlap.start, overlap.stop) == (0, record.rows) and not overlap.slight
        if begins_with_record and record.path == file.path_digest:
            self._grown.append((record, file))

    def remember(self, counted_of: Callable[[FileToRead], Spans]) -> None:
        """Bring the records up to date, once the files have been read. `counted_of` gives the times that counted."""
        for file in self._of_this_run.values():
            if file.record and file.has_counted_rows and file.times:
                _complete(file.record, file, counted_of(file))
                self._seen.add(file.record.digest)
        # The record of a file that has grown is replaced by the new one, if that has counted all of its times.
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


def _are_of_one_table(file: FileToRead, other: FileToRead) -> bool:
    """Tell whether one Delta table lists both files. Its log lists no row twice, so both count even if alike."""
    return file.source.table is not None and file.source.table == other.source.table


def _complete(record: RecordedFile, file: FileToRead, counted: Spans) -> None:
    """Fill in a record with what the reading of its file has shown.

    The lines after the last row with a time, such as a footer, are cut off it, since a later file has rows there.
    """
    record.counted = spans.union(record.counted, counted)
    record.oldest, record.newest = file.times[0][0], file.times[0][1] - 1
    cuts = record.cut_rows
    if (kept := bisect_left(cuts, file.last_line + 1 - file.first_line) + 1) < len(cuts):
        size = kept * cuts.itemsize
        record.cuts, record.sums = record.cuts[:size], record.sums[:size]
        record.open_length = 0
