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
    """Its rows have times from `oldest` to `newest`. The history has those whose times are among the `counted`."""

    counted: Spans
    oldest: int
    newest: int

    @property
    def times(self) -> Spans:
        return spans.between(self.oldest, self.newest + 1)

    @property
    def counted_times(self) -> Spans:
        return spans.common(self.counted, self.times)


class RecordedFile(RecordedInput):
    """A file, known by the running `sums` of its rows' hashes before each row of `cuts`. The last cut is its end.

    `digest` is of all its rows, and `path` of where it was last seen. A file that has one of the `stamps` is this one,
    and need not be read. `open_length` is the length of its last line if that lacked a line feed, and otherwise 0.
    """

    digest: bytes
    cuts: bytes
    sums: bytes
    path: bytes
    stamps: list[bytes]
    open_length: int = 0
    open_line_counted: bool = False


class FileOfFormat1(RecordedInput):
    """A file that release 0.3 recorded, known by its bytes. Its rows up to the line `through` were counted.

    `opening` is a digest of its start: as many bytes as the largest power of two that fits, up to 64 KiB.
    """

    opening: bytes
    length: int
    checksum: int
    through: int
    path: bytes


class RecordedTable(RecordedInput):
    """The rows that a Delta table had at this `version`, in the files whose paths begin with `inside`."""

    id: str
    inside: str
    version: int


class Recorded(msgspec.Struct, gc=False):
    files: list[RecordedFile] = []
    of_format_1: list[FileOfFormat1] = []
    tables: list[RecordedTable] = []

    def __iter__(self) -> Iterator[RecordedInput]:
        return iter((*self.files, *self.of_format_1, *self.tables))

    def forget(self, start: int, end: int) -> None:
        """The history no longer has the rows between these two seconds."""
        for each in self:
            each.counted = spans.without(
                each.counted, spans.between(start * MICROS_PER_SECOND, end * MICROS_PER_SECOND)
            )

    def write(self, folder: HistoryFolder) -> StoredFile | None:
        return folder.write("recorded", lambda file: file.put_value(self)) if any(self) else None


_Format1 = list[tuple[bytes, int, int, tuple[int, int], int, int, int, int, int, bytes]]


def read_recorded(folder: HistoryFolder, manifest: Manifest) -> Recorded:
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
