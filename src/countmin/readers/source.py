"""A file or standard input as a stream of bytes."""

import io
import itertools
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import BinaryIO

from countmin._kernel.scan.blocks import unwritten
from countmin.errors import InputError
from countmin.readers import archives
from countmin.readers.faults import Place
from countmin.readers.folders import DeltaTable

CHUNK = 1024 * 1024
HEAD = 10  # bytes that tell every kind of file apart


class Source:
    """One input. `-` is standard input.

    A regular file can be read again, and then gives the same bytes even if it has grown. Anything else is `live`: its
    bytes are handed on as they arrive. `position` is how far it has been read, in stored bytes.
    """

    has_messages = False  # whether it is a topic or a part of one, in which each record is one message
    table: DeltaTable | None = None  # whose log lists it
    _spool: BinaryIO | None = None

    def __init__(
        self,
        path: str,
        index: int = 0,
        folder_columns: Mapping[str, str] | None = None,
        table: DeltaTable | None = None,
        named_folder: str | None = None,
    ) -> None:
        self.path, self.folder_columns, self.table = path, folder_columns or {}, table
        self.named_folder = named_folder or os.path.dirname(path)  # the folder that stood for it, or else its own
        self.name = "standard input" if path == "-" else path
        self.origin = Place(index, self.name, 1)
        status = self.status()
        self.live = not stat.S_ISREG(status.st_mode)
        self.size = 0 if self.live else status.st_size
        self.stamp, self._inode = (status.st_size, status.st_mtime_ns), status.st_ino
        self.position = 0
        self._start = os.lseek(0, 0, os.SEEK_CUR) if path == "-" and not self.live else 0
        self._end = sys.maxsize
        self._pipe: io.FileIO | None = None
        self._head: bytes | None = None

    def _open(self) -> io.FileIO:
        if self.live and self._pipe is not None:
            return self._pipe
        if self._spool is not None:
            file = io.FileIO(self._spool.fileno(), closefd=False)
        else:
            file = io.FileIO(0, closefd=False) if self.path == "-" else io.FileIO(self.path)
        if self.live:
            self._pipe = file
            _widen(file)
        else:
            file.seek(self._start)
        return file

    @property
    def head(self) -> bytes:
        """The first bytes, as they are stored. From a pipe this waits for no more than a line."""
        if self._head is None:
            file, head = self._open(), b""
            while len(head) < HEAD and b"\n" not in head and (more := file.read(CHUNK if self.live else HEAD)):
                head += more
            if not self.live:
                file.close()
            self._head = head
        return self._head

    @property
    def compressed(self) -> bool:
        return archives.compression_of(self.head) is not None

    @property
    def is_at_path(self) -> bool:
        """Whether its bytes are those of a regular file that its path leads to."""
        return not (self.live or self.path == "-" or self._spool)

    @contextmanager
    def spooled(self, on_progress: Callable[[], None]) -> Iterator[None]:
        """Copy a pipe to a temporary file, and be that file within the block.

        The file has no name, so the system removes it however the process ends.
        """
        import tempfile

        if self.has_messages:
            raise InputError(f"exact counts take several passes, and the topic {self.name} allows one; give a file")
        with tempfile.TemporaryFile(buffering=0) as spool:
            for data in self._from_pipe():
                self._write_to_spool(spool, data)
                on_progress()
            self._spool, self._head, self.live, self.size = spool, None, False, spool.tell()
            try:
                yield
            finally:
                self._spool, self.live, self.size = None, True, 0

    def _write_to_spool(self, spool: BinaryIO, data: bytes) -> None:
        import tempfile

        try:
            while data:
                data = data[spool.write(data) :]
        except OSError as error:
            cause = f"cannot keep a copy of {self.name} in {tempfile.gettempdir()}: {error.strerror}"
            raise OSError(error.errno, f"{cause}; name another folder in TMPDIR, or give a file") from None

    def status(self) -> os.stat_result:
        if self._spool is not None:
            return os.fstat(self._spool.fileno())
        return os.fstat(0) if self.path == "-" else os.stat(self.path)

    def state(self) -> tuple[int, int, int]:
        """Return what changes whenever a file is written to or replaced."""
        status = self.status()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def was_replaced(self) -> bool:
        """Whether a file's path now leads to another file, or it has been truncated."""
        status = self.status()
        return status.st_ino != self._inode or status.st_size < self.size

    def rewind(self) -> None:
        """Another pass begins, so that none of a file has been read yet."""
        if not self.live:
            self.position = 0

    def chunks(self) -> Generator[bytearray | bytes, None, None]:
        """The content, decompressed, in chunks of about CHUNK bytes."""
        if compression := archives.compression_of(self.head):
            stored = self._from_pipe() if self.live else self._from_file(CHUNK // 8, whole_lines=False)
            return archives.in_background(archives.decompress(self.name, compression, map(bytes, stored), CHUNK))
        if len(self.head) < HEAD and re.search(archives.SUFFIX + "$", self.path):
            raise InputError(f"{self.name} is truncated: it is too short to be an archive; get a whole copy")
        return self._from_pipe() if self.live else self._from_file(CHUNK, whole_lines=True)

    def whole(self) -> bytearray:
        """A small file's bytes, as they are stored."""
        with self._open() as file:
            data = unwritten(min(self.size, self._end))
            del data[file.readinto(data) :]
        self.position = self._end = len(data)
        return data

    def _from_file(self, step: int, whole_lines: bool) -> Generator[bytearray, None, None]:
        """Reading the start of a line again costs less than joining it to the next chunk.

        Passes share nothing but the file's end, since a thread of an abandoned one may still be reading.
        """
        position = 0
        with self._open() as file:
            for goal in itertools.count(step, step):
                chunk = unwritten(max(0, min(goal, self._end) - position))
                if not (size := os.preadv(file.fileno(), [chunk], self._start + position)):
                    break
                if whole_lines and position + size == goal:
                    size = chunk.rfind(b"\n") + 1 or size
                del chunk[size:]
                self.position = position = position + size
                yield chunk
        self._end = min(self._end, position)

    def _from_pipe(self) -> Generator[bytes, None, None]:
        data, pipe = self.head, self._open()
        if pipe.closed:
            raise InputError(f"{self.name} can be read only once; give a file to read it again")
        with pipe:
            while data:
                self.position += len(data)
                yield data
                if len(data) < CHUNK // 32:
                    time.sleep(0.002)  # a writer of small pieces gets ahead, and we take many in one block
                data = pipe.read(CHUNK)


def _widen(pipe: io.FileIO) -> None:
    """Let a pipe hold a whole chunk, where the system allows it."""
    with suppress(AttributeError, OSError):
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK)
