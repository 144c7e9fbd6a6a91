"""The events that wait to be counted in their hours, because they came while another hour was open.

Opening an hour costs as much as counting some 100,000 events, so each is opened once for all that it has waiting. Until
then its events lie in a temporary file, as chunks of bytes. A commit stores those that still wait in a file of the
history.
"""

import copy
import os
import struct
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Annotated

import msgspec

from countmin._kernel.history.open_buckets import weight_of
from countmin.history.folder import HistoryFolder
from countmin.history.group_names import MOST_GROUPS
from countmin.history.manifest import Second, StoredFile
from countmin.history.sections import Section, SectionWriter

Chunks = dict[int, bytes]  # by the start of their hour, or of their day if that is not kept in hours

_LINK = struct.Struct("<qq")  # the offset and the size of the hour's previous chunk
_NO_CHUNK = 0, 0
_GroupNames = dict[Annotated[int, msgspec.Meta(ge=0, le=MOST_GROUPS)], bytes]


class _Root(msgspec.Struct, array_like=True, gc=False):
    """The table of contents of a stored backlog."""

    group_names: Section
    hours: dict[Second, Section]
    held: dict[bytes, dict[Second, bytes]]


class _TemporaryFile:
    """A file without a name. It is closed with its last user, which may be a question on another thread."""

    def __init__(self, folder: str) -> None:
        with tempfile.TemporaryFile(dir=folder) as file:
            self.descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self.descriptor).atexit = False  # a history is flushed at exit


# The collector of cycles closes a file that only garbage refers to, before a dropped history has flushed it.
_kept_open: set[_TemporaryFile] = set()


class Backlog:
    """Keeps waiting events by their hours, beginning with those of the `stored` file. A failed call loses nothing.

    `sizes` has the bytes that wait for each hour. `held` has the events that may still be taken back, under a name for
    each lot. Those are not counted in an hour until the writer has `put` them among the others.
    """

    def __init__(self, folder: HistoryFolder, stored: StoredFile | None, signed: bool) -> None:
        self._folder = folder
        self._signed = signed
        self._reader = folder.reader(stored) if stored else None
        root: _Root | None = self._reader.take_value(stored.root, _Root) if self._reader and stored else None
        self._group_names = root.group_names if root else None
        self._stored = root.hours if root else {}
        self.held: dict[bytes, Chunks] = root.held if root else {}
        self._file: _TemporaryFile | None = None
        self._end = 0  # of the temporary file
        # The offset and the size of each hour's last chunk in that file. Each chunk leads to the one before it.
        self._last: dict[int, tuple[int, int]] = {}
        self._in_memory: dict[int, list[bytes]] = {}  # only a copy from `with_all` has these
        self.sizes = Counter({start: section.size for start, section in self._stored.items()})
        for chunks in self.held.values():
            for chunk in chunks.values():
                self._checked(chunk)

    def stored_group_names(self) -> dict[int, bytes]:
        """Return the names of the groups, by the numbers that the stored events use for them."""
        return self._reader.take_value(self._group_names, _GroupNames) if self._reader and self._group_names else {}

    def put(self, chunks: Chunks) -> None:
        """Append a chunk to each of these hours."""
        last = {}
        end = self._end
        with self._folder.naming_errors():
            self._file = self._file or _TemporaryFile(self._folder.path)
            _kept_open.add(self._file)
            with open(self._file.descriptor, "wb", closefd=False) as file:
                file.seek(end)
                for start, chunk in chunks.items():
                    size = file.write(_LINK.pack(*self._last.get(start, _NO_CHUNK))) + file.write(chunk)
                    last[start] = end, size
                    end += size
        self._last.update(last)
        self._end = end
        self.sizes.update({start: len(chunk) for start, chunk in chunks.items()})

    def close(self) -> None:
        """Let the temporary file go, once no question reads it any more."""
        if self._file:
            _kept_open.discard(self._file)

    def chunks(self, start: int) -> Iterator[bytes]:
        """Read the chunks of the hour with this start, newest first."""
        yield from self._in_memory.get(start, ())
        offset, size = self._last.get(start, _NO_CHUNK)
        while self._file and size:
            data = os.pread(self._file.descriptor, size, offset)
            offset, size = _LINK.unpack_from(data)
            yield data[_LINK.size :]
        if self._reader and start in self._stored:
            yield self._checked(self._reader.take(self._stored[start]))

    def _checked(self, chunk: bytes) -> bytes:
        """Return a stored chunk, unless it is damaged in a way that would mislead the kernel."""
        if self._reader:
            self._reader.require(weight_of(chunk, self._signed) is not None, "an event is impossible")
        return chunk

    def drop(self, start: int) -> None:
        """Forget the events of one hour, which have been counted or have expired."""
        for by_hour in (self._last, self._stored, self.sizes):
            by_hour.pop(start, None)

    def with_all(self, more: Chunks) -> "Backlog":
        """Return a copy for reading, whose hours also have these events and the held ones. Later changes miss it."""
        whole = copy.copy(self)
        whole._last = self._last.copy()
        whole._stored = self._stored.copy()
        whole.sizes = self.sizes.copy()
        whole._in_memory = {}
        whole.held = {}
        for chunks in (more, *self.held.values()):
            for start, chunk in chunks.items():
                whole._in_memory.setdefault(start, []).append(chunk)
                whole.sizes[start] += len(chunk)
        return whole

    def weight(self) -> int:
        """Return the sum of the counts of all its events, held ones included, without their signs."""
        whole = self.with_all({})
        return sum(weight_of(chunk, self._signed) or 0 for start in whole.sizes for chunk in whole.chunks(start))

    def write(self, group_names: Mapping[int, bytes]) -> StoredFile | None:
        """Write all that waits to a new file of the history. Return that file, or None if nothing waits."""

        def fill(file: SectionWriter) -> Section:
            hours = {start: file.put(b"".join(self.chunks(start))) for start in sorted(self.sizes)}
            return file.put_value(_Root(file.put_value(group_names), hours, self.held))

        return self._folder.write("waiting", fill) if self.sizes or self.held else None
