"""A file or standard input as a stream of bytes, decompressed."""

from __future__ import annotations

import importlib
import io
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress

from countmin.readers.faults import InputError, Place

CHUNK = 1024 * 1024
HEAD = 10  # bytes that tell every kind of file apart
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
ARCHIVES = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "lzma": rb"\xfd7zXZ\x00",
    ZSTD: rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
}
ARCHIVE_SUFFIX = r"\.(gz|bz2|xz|zstd?)"


class Source:
    """One input. `-` is standard input.

    A regular file can be read again, and then gives the same bytes even if it has grown. Anything else is `live`:
    its bytes are handed on as they arrive.
    """

    def __init__(self, path: str, index: int = 0) -> None:
        self.path = path
        self.name = "standard input" if path == "-" else path
        self.origin = Place(index, self.name, 1)
        status = os.fstat(0) if path == "-" else os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            raise InputError(f"{self.name} is a directory; name the files in it, as in {os.path.join(path, '*')}")
        self.live = not stat.S_ISREG(status.st_mode)
        self.size = 0 if self.live else status.st_size
        self.position = 0
        self.chunk = CHUNK  # a reader that is short of memory lowers it
        self._start = os.lseek(0, 0, os.SEEK_CUR) if path == "-" and not self.live else 0
        self._limit: int | None = None
        self._pipe: io.FileIO | None = None
        self._head: bytes | None = None

    def open(self) -> io.FileIO:
        """The bytes as they are stored. From a pipe, those after `head`."""
        if self._pipe is not None:
            return self._pipe
        file = io.FileIO(0, closefd=False) if self.path == "-" else io.FileIO(self.path)
        if self.live:
            self._pipe = file
            _widen(file)
        else:
            file.seek(self._start)
        return file

    @property
    def head(self) -> bytes:
        """The first bytes. From a pipe this waits for no more than a line."""
        if self._head is None:
            file, head = self.open(), b""
            while len(head) < HEAD and b"\n" not in head and (more := file.read(self.chunk if self.live else HEAD)):
                head += more
            if not self.live:
                file.close()
            self._head = head
        return self._head

    @property
    def archive(self) -> str | None:
        """The module that decompresses this input, if it needs one."""
        return next((module for module, magic in ARCHIVES.items() if re.match(magic, self.head)), None)

    def chunks(self) -> Iterator[bytes]:
        """The content, in parts of at most `chunk` bytes."""
        if self.archive is None and len(self.head) < HEAD and re.search(ARCHIVE_SUFFIX + "$", self.path):
            raise InputError(f"{self.name} is truncated: it is too short to be an archive; get a whole copy")
        self.position = 0
        with self.open() as file:
            stored = _Stored(self, file, self.head if self.live else b"", self._limit)
            yield from self._expand(stored) if self.archive else iter(lambda: stored.read(self.chunk), b"")
        self._limit = self.position

    def _expand(self, stored: _Stored) -> Iterator[bytes]:
        module = importlib.import_module(self.archive or "")
        damage = (OSError, zlib.error, *(getattr(module, n) for n in ("LZMAError", "ZstdError") if hasattr(module, n)))
        try:
            with module.open(stored) as archive:
                read = archive.read1 if self.live else archive.read
                yield from iter(lambda: read(self.chunk), b"")
        except EOFError:
            raise InputError(f"{self.name} is truncated: the archive ends too early; get a whole copy") from None
        except damage as error:
            raise InputError(f"{self.name} is a damaged archive ({error}); get a good copy") from None


class _Stored(io.RawIOBase):
    """A source's file with its head put back, its progress noted, and an end at `limit` bytes."""

    def __init__(self, source: Source, file: io.FileIO, head: bytes, limit: int | None) -> None:
        self._source, self._file, self._head = source, file, head
        self._limit = sys.maxsize if limit is None else limit
        self._trickle = False

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        size = min(CHUNK if size < 0 else size, self._limit - self._source.position)
        if self._head:
            data, self._head = self._head[:size], self._head[size:]
        else:
            if self._trickle:
                time.sleep(0.002)  # a writer of small pieces gets ahead, and we take many in one block
            data = self._file.read(size)
            self._trickle = self._source.live and len(data) < size // 32
        self._source.position += len(data)
        return data


def _widen(pipe: io.FileIO) -> None:
    """Let a pipe hold a whole chunk, where the system allows it."""
    with suppress(ImportError, AttributeError, OSError):
        import fcntl

        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, CHUNK)
