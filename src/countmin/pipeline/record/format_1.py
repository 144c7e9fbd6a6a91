"""Finds the files that release 0.3 recorded. It knew them by their bytes, so a later file must begin with them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from zlib_ng.zlib_ng import crc32

from countmin.history.recorded import FileOfFormat1
from countmin.pipeline.record.file_to_read import OPENING_BYTES, FileToRead, KnownLines


@dataclass
class _Attempt:
    """A place in a later file at which a recorded file may begin, and what has been read from there."""

    lines: int  # above that place
    lengths: list[int]  # in bytes, of the recorded files that may still begin there, longest first
    length: int = 0  # of what has been read
    checksum: int = 0
    line_feeds: int = 0


class FilesOfFormat1:
    """Finds the records of release 0.3 in later files."""

    def __init__(self, records: Sequence[FileOfFormat1]) -> None:
        self._by_opening: dict[bytes, list[FileOfFormat1]] = defaultdict(list)
        self._by_content: dict[tuple[int, int], list[FileOfFormat1]] = defaultdict(list)
        for record in records:
            self._by_opening[record.opening].append(record)
            self._by_content[record.length, record.checksum].append(record)

    def note_in(self, file: FileToRead) -> list[FileOfFormat1]:
        """Note the known lines of the records that the file begins with, one after another, and return them."""
        if not self._by_opening:
            return []
        alike = [record for opening in _openings(file) for record in self._by_opening.get(opening, ())]
        found = list(self._found_in(file, alike)) if alike else []
        for lines, record in found:
            file.known.append(KnownLines(file.wanted_of(record), lines + 1, lines + record.through + 1))
        records = [record for _, record in found]
        for record in alike:
            if record.length >= OPENING_BYTES and record not in records:
                file.suspect(record.counted_times)
        return records

    def _found_in(self, file: FileToRead, alike: list[FileOfFormat1]) -> Iterator[tuple[int, FileOfFormat1]]:
        """Yield each record in the file, with the number of lines above it. The first must be one of the `alike`."""
        all_lengths = sorted({length for length, _ in self._by_content}, reverse=True)
        attempts = [_Attempt(0, sorted({record.length for record in alike}, reverse=True))]
        with closing(file.source.chunks()) as chunks:
            while attempts and (chunk := next(chunks, None)) is not None:
                under_way = [(attempt, 0) for attempt in attempts]
                for attempt, start in under_way:  # each record that is found adds an attempt after it
                    for end in _advance(attempt, chunk, start):
                        records = self._by_content.get((attempt.length, attempt.checksum), [])
                        if records := [record for record in records if attempt.lines or record in alike]:
                            yield from ((attempt.lines, record) for record in records)
                            under_way.append((_Attempt(attempt.lines + attempt.line_feeds, all_lengths.copy()), end))
                attempts = [attempt for attempt, _ in under_way if attempt.lengths]


def _advance(attempt: _Attempt, chunk: bytes | bytearray, start: int) -> Iterator[int]:
    """Take in the rest of the chunk. At each of the attempt's lengths, stop to give the place in the chunk."""
    while attempt.lengths and start < len(chunk):
        end = min(start + attempt.lengths[-1] - attempt.length, len(chunk))
        attempt.checksum = crc32(memoryview(chunk)[start:end], attempt.checksum)
        attempt.line_feeds += chunk.count(b"\n", start, end)
        attempt.length += end - start
        start = end
        if attempt.length == attempt.lengths[-1]:
            attempt.lengths.pop()
            yield end


def _openings(file: FileToRead) -> list[bytes]:
    """Return the digests by which a record may know the file's start: one for each power of two bytes."""
    values = file.source.folder_columns
    opening = file.read_opening()
    columns = repr([(name, values[name]) for name in sorted(file.options.from_folder)]).encode()
    sizes = [1 << bits for bits in range(len(opening).bit_length())]
    return [hashlib.blake2b(columns + opening[:size], digest_size=8).digest() for size in sizes]
