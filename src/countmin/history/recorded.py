"""What a history remembers of the files and the tables that `record` has counted. Times are microseconds."""

from collections.abc import Iterator

import msgspec

from countmin.history import spans
from countmin.history.folder import HistoryFolder
from countmin.history.manifest import Manifest, StoredFile
from countmin.history.spans import Spans
from countmin.text.units import MICROS_PER_SECOND
from countmin.timeline.calendar import EARLIEST


class RecordedInput(msgspec.Struct, array_like=True, gc=False):
    """What is remembered of any input: the times of its rows, and for which times the history has them.

    Its rows have times from `oldest` to `newest`. The history has those whose times are among the `counted`, which
    leaves out what a run's period excluded, and what has expired or was forgotten.
    """

    counted: Spans
    oldest: int
    newest: int

    @property
    def times(self) -> Spans:
        """The times from its oldest row to its newest."""
        return spans.between(self.oldest, self.newest + 1)

    @property
    def counted_times(self) -> Spans:
        """The part of its `times` for which the history has its rows."""
        return spans.common(self.counted, self.times)


class RecordedFile(RecordedInput):
    """A file, known by the running sum of its rows' hashes at some of its rows, which are called its *cuts*.

    Two sums give a hash of the rows between their cuts, by which those rows can be found in another file.
    """

    digest: bytes  # of all its rows
    cuts: bytes  # row numbers of 8 bytes each, in order; the last is the number of its rows
    sums: bytes  # for each cut, the sum over the rows before it
    path: bytes  # a digest of the path at which it was last seen
    stamps: list[bytes]  # a file that has one of these is this file, and need not be read
    open_length: int = 0  # the bytes of its last line if that lacked a line feed, and otherwise 0
    open_line_counted: bool = False  # whether that line gave an event, which the whole line must replace

    @property
    def cut_rows(self) -> memoryview:
        """`cuts` as numbers."""
        return memoryview(self.cuts).cast("Q")

    @property
    def cut_sums(self) -> memoryview:
        """`sums` as numbers."""
        return memoryview(self.sums).cast("Q")

    @property
    def rows(self) -> int:
        return self.cut_rows[-1]


class FileOfFormat1(RecordedInput):
    """A file that release 0.3 recorded, known by its bytes. Its rows up to the line `through` were counted.

    `opening` is a digest of its start: as many bytes as the largest power of two that fits, up to 64 KiB.
    """

    opening: bytes
    length: int
    checksum: int
    through: int
    path: bytes

    @property
    def rows(self) -> int:
        return self.through


class RecordedTable(RecordedInput):
    """The rows that a Delta table had at this `version`, in the files whose paths begin with `inside`."""

    id: str
    inside: str
    version: int


class Recorded(msgspec.Struct, gc=False):
    """All the inputs that a history remembers."""

    files: list[RecordedFile] = []
    of_format_1: list[FileOfFormat1] = []
    tables: list[RecordedTable] = []

    def __iter__(self) -> Iterator[RecordedInput]:
        return iter((*self.files, *self.of_format_1, *self.tables))

    def forget(self, start_second: int, end_second: int) -> None:
        """Note that the history no longer has any input's rows between these two times."""
        forgotten = spans.between(start_second * MICROS_PER_SECOND, end_second * MICROS_PER_SECOND)
        for each in self:
            each.counted = spans.without(each.counted, forgotten)

    def write(self, folder: HistoryFolder) -> StoredFile | None:
        return folder.write("recorded", lambda file: file.put_value(self)) if any(self) else None


_Format1 = list[tuple[bytes, int, int, tuple[int, int], int, int, int, int, int, bytes]]


def read_recorded(folder: HistoryFolder, manifest: Manifest) -> Recorded:
    """Read what a history remembers of its inputs, less the times that have expired since it was written."""
    if (file := manifest.recorded) is None:
        return Recorded()
    found: Recorded | _Format1 = folder.reader(file).take_value(file.root, Recorded | _Format1)
    if isinstance(found, list):
        found = Recorded(
            of_format_1=[
                FileOfFormat1(spans.between(since, until), oldest, newest, opening, length, checksum, through, path)
                for opening, length, checksum, _stamp, through, since, until, oldest, newest, path in found
            ]
        )
    for each in found.files:
        is_possible = len(each.cuts) == len(each.sums) >= 16 and not len(each.cuts) % 8
        folder.reader(file).require(is_possible, "a recorded file is impossible")
    found.forget(EARLIEST, manifest.recorded_from)
    return found
