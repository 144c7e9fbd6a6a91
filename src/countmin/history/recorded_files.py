"""Which rows of which files a history has recorded.

A file is known by its content, after decompression. One that begins with all of a recorded file has grown from it.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import closing
from dataclasses import dataclass, field

import msgspec
from zlib_ng.zlib_ng import crc32

from countmin.history.calendar import TimeRange
from countmin.readers.dates import SECOND
from countmin.readers.faults import InputError
from countmin.readers.options import Options
from countmin.readers.source import Source

LONGEST_OPENING = 64 << 10


class RecordedFile(msgspec.Struct, array_like=True, gc=False):
    """Its rows up to the line `through` were counted, if their times are from `since` to before `until`.

    `opening` is the digest of its start: as many bytes as the largest power of two that fits, up to LONGEST_OPENING.
    Times are microseconds. A file with this `stamp` and opening need not be read to be known. `path` is a digest too.
    """

    opening: bytes
    length: int
    checksum: int
    stamp: tuple[int, int]
    through: int
    since: int
    until: int
    oldest: int
    newest: int
    path: bytes


@dataclass
class Candidate:
    """A file of this run, with the `earlier` records of what it begins with. A copy is read only to be remembered."""

    source: Source
    openings: list[bytes]
    length: int = 0
    checksum: int = 0
    earlier: list[RecordedFile] = field(default_factory=list)
    is_copy: bool = False
    has_future_rows: bool = False
    through: int = 0  # the last line of a row that was read
    oldest: int = 0
    newest: int = 0


class RecordedFiles:
    """For a run that reads the rows of `period`, in microseconds. The history lacks all rows before `kept_from`."""

    def __init__(self, records: list[RecordedFile], kept_from: int, period: TimeRange) -> None:
        self._period, self.remarks = period, list[str]()
        self._by_opening: dict[bytes, list[RecordedFile]] = defaultdict(list)
        for record in records:
            record.since = max(record.since, kept_from * SECOND)
            self._by_opening[record.opening].append(record)

    def to_read(self, files: Mapping[Source, Options]) -> dict[Source, Candidate]:
        """Those that may have new rows."""
        candidates = [self._looked_up(source, options) for source, options in files.items()]
        skipped = [each.source for each in candidates if self._is_recorded(each)]
        if len(skipped) == 1:
            self.remarks.append(f"skipped {skipped[0].name}, which was recorded before")
        elif skipped:
            self.remarks.append(
                f"skipped {len(skipped):,} files that were recorded before, the first {skipped[0].name}"
            )
        new = [each for each in candidates if not self._is_recorded(each)]
        self._mark_copies(new)
        in_part = [each.source for each in new if each.earlier and not each.is_copy]
        self.remarks += (f"{source.name} was recorded in part, so only the rest counts" for source in in_part)
        return {each.source: each for each in new}

    def _looked_up(self, source: Source, options: Options) -> Candidate:
        file = Candidate(source, _openings(source, options))
        alike = [record for opening in file.openings for record in self._by_opening.get(opening, ())]
        same = next((each for each in alike if (each.stamp, each.opening) == (source.stamp, file.openings[-1])), None)
        if same and self._covers(same):
            file.length, file.checksum, file.earlier = same.length, same.checksum, [same]
            return file
        checksums = _checksums(source, {record.length for record in alike})
        file.length, file.checksum = max(checksums.items())
        file.earlier = [record for record in alike if checksums.get(record.length) == record.checksum]
        for record in file.earlier:
            if record.length == file.length:
                record.stamp = source.stamp
        known = max((record.length for record in file.earlier), default=LONGEST_OPENING - 1)
        if (
            known < file.length
            and options.format != "parquet"
            and any(each.length > known for each in alike if _is_long(each))
        ):
            raise InputError(
                f"{source.name} begins as a file that was recorded, and then differs from it, so there is no telling "
                "which rows are new; leave it out, or pipe in the rows that should count"
            )
        return file

    def _covers(self, record: RecordedFile) -> bool:
        return record.since <= self._period.start and self._period.end <= record.until

    def _is_recorded(self, file: Candidate) -> bool:
        return any(record.length == file.length and self._covers(record) for record in file.earlier)

    def _mark_copies(self, files: list[Candidate]) -> None:
        """A file is a copy if another of this run is the same, or has grown from it."""
        shorter: dict[bytes, dict[int, dict[int, Candidate]]] = defaultdict(lambda: defaultdict(dict))
        for file in sorted(files, key=lambda file: (file.length, -file.source.origin.source)):
            alike = [shorter[opening] for opening in file.openings if opening in shorter]
            lengths = {length for each in alike for length in each} - {file.length}
            checksums = (_checksums(file.source, lengths) if lengths else {}) | {file.length: file.checksum}
            for each in alike:
                for length in each.keys() & checksums.keys():
                    if (copy := each[length].pop(checksums[length], None)) and length:
                        copy.is_copy = True
                        self.remarks.append(f"skipped {copy.source.name}, whose rows are all in {file.source.name}")
            shorter[file.openings[-1]][file.length][file.checksum] = file

    def after(self, read: Collection[Candidate], kept_from: int, future: int) -> list[RecordedFile]:
        """The records, once these have been read. A file is forgotten when its rows have expired."""
        records = [record for alike in self._by_opening.values() for record in alike]
        _refuse_rewritten([file for file in read if file.through and not (file.earlier or file.is_copy)], records)
        new = {
            _content_of(record): record for record in (self._record_of(file, future) for file in read if file.through)
        }
        records = [old for old in records if not _replaces(new.get(_content_of(old)), old)] + list(new.values())
        for record in records:
            record.since = max(record.since, kept_from * SECOND)
        return [record for record in records if record.newest >= record.since]

    def _record_of(self, file: Candidate, future: int) -> RecordedFile:
        return RecordedFile(
            opening=file.openings[-1],
            length=file.length,
            checksum=file.checksum,
            stamp=file.source.stamp,
            through=file.through,
            since=self._period.start,
            until=min(self._period.end, future) if file.has_future_rows else self._period.end,
            oldest=file.oldest,
            newest=file.newest,
            path=_path_of(file.source),
        )


def _content_of(record: RecordedFile) -> tuple[bytes, int, int]:
    return record.opening, record.length, record.checksum


def _replaces(new: RecordedFile | None, old: RecordedFile) -> bool:
    return new is not None and new.since <= old.since and old.until <= new.until and old.through <= new.through


def _path_of(source: Source) -> bytes:
    return hashlib.blake2b(os.fsencode(os.path.abspath(source.path)), digest_size=8).digest()


def _refuse_rewritten(new: list[Candidate], records: list[RecordedFile]) -> None:
    """A rotated log goes on from the rows that it had. A file that covers their times again is another version."""
    by_path = {_path_of(file.source): file for file in new if file.source.path != "-"}
    for record in records:
        if file := by_path.get(record.path):
            overlap = min(file.newest, record.newest) - max(file.oldest, record.oldest)
            if 2 * overlap > record.newest - record.oldest:
                raise InputError(
                    f"{file.source.name} was recorded with other content for the same times, so there is no telling "
                    "which rows are new; leave it out, or rename it if all its rows should count"
                )


def _is_long(record: RecordedFile) -> bool:
    return record.length >= LONGEST_OPENING


def _openings(source: Source, options: Options) -> list[bytes]:
    """A digest for each power of two. The same bytes under other partition folders are other rows."""
    start = b""
    with closing(source.chunks()) as chunks:
        while len(start) < LONGEST_OPENING and (chunk := next(chunks, None)) is not None:
            start += chunk[: LONGEST_OPENING - len(start)]
    columns = repr([(name, source.folder_columns[name]) for name in sorted(options.from_folder)]).encode()
    sizes = [1 << bits for bits in range(len(start).bit_length())] or [0]
    return [hashlib.blake2b(columns + start[:size], digest_size=8).digest() for size in sizes]


def _checksums(source: Source, lengths: set[int]) -> dict[int, int]:
    """Of the content up to each of these lengths that it has, and of all of it."""
    wanted, found, checksum, position = sorted(lengths, reverse=True), {}, 0, 0
    with closing(source.chunks()) as chunks:
        for data in chunks:
            chunk = memoryview(data)
            while wanted and wanted[-1] <= position + len(chunk):
                size = wanted.pop() - position
                checksum, position, chunk = crc32(chunk[:size], checksum), position + size, chunk[size:]
                found[position] = checksum
            checksum, position = crc32(chunk, checksum), position + len(chunk)
    return found | {position: checksum}
