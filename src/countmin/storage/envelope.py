"""One envelope for every class: magic, version, kind, parameters, payload, checksum. See docs/file-format.md."""

import importlib
import io
import itertools
import json
import struct
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from countmin.errors import FormatError

MAGIC = b"\x89CMS\r\n\x1a\n"
VERSION = 2  # of every kind but a window
WINDOW_VERSION = 3  # the latest of any kind
UNCOMPRESSED = 1  # the version that has its payload as it is
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"

_HEADER = struct.Struct("<8sHHI")  # magic, version, kind, length of the parameters
_CHECKSUM = struct.Struct("<I")
_BLOCK = 1 << 18
_LEVEL = 1
_LONGEST_WINDOW = 23  # bits; a frame that needs more to be read was not written here
_MOST_SHRINKING = 1 << 15  # a block of zstd takes at least 4 bytes, and holds at most 128 KiB

Bytes = bytes | bytearray | memoryview


def pack_numbers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def seal(
    version: int, kind: int, parameters: dict[str, Any], payload: Callable[[], Iterable[Bytes]]
) -> Iterator[Bytes]:
    """The pieces of a saved file, in order. The payload is made twice, to state its size without holding it."""
    size = sum(map(len, payload()))
    return enveloped(version, kind, parameters, itertools.chain([pack_numbers(size)], _compressed(payload())))


def seal_uncompressed(kind: int, payload: Iterable[Bytes], **parameters: int) -> bytes:
    """A payload in the envelope of version 1."""
    return b"".join(enveloped(UNCOMPRESSED, kind, parameters, payload))


def enveloped(version: int, kind: int, parameters: dict[str, Any], body: Iterable[Bytes]) -> Iterator[Bytes]:
    text = json.dumps(parameters, sort_keys=True, separators=(",", ":")).encode()
    checksum = 0
    for piece in itertools.chain([_HEADER.pack(MAGIC, version, kind, len(text)), text], body):
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


def _compressed(pieces: Iterable[Bytes]) -> Iterator[bytes]:
    frame = importlib.import_module(ZSTD).ZstdCompressor(_LEVEL)
    for piece in pieces:
        for start in range(0, len(piece), _BLOCK):
            yield frame.compress(memoryview(piece)[start : start + _BLOCK])
    yield frame.flush()


class SavedFile:
    """Checks a whole file's envelope, then hands out its payload. `remaining` is what is left of the stated size."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        header = file.read(_HEADER.size)
        if not header:
            raise FormatError("empty, and so not a saved countmin sketch")
        if not header.startswith(MAGIC):
            raise FormatError("not a saved countmin sketch; if it is one that was compressed, decompress it first")
        self._file = file if file.seekable() else io.BytesIO(header + file.read())
        self._end = self._file.seek(0, io.SEEK_END) - _CHECKSUM.size
        self.require(self._end >= _HEADER.size, "it is cut short")
        _, self.version, self.kind, length = _HEADER.unpack(header)
        self._verify()
        if self.version not in (UNCOMPRESSED, VERSION, WINDOW_VERSION):
            raise FormatError(
                f"format version {self.version}, and this release reads up to {WINDOW_VERSION}; upgrade countmin"
            )

        self._file.seek(_HEADER.size)
        self.remaining, self._frame = self._end - _HEADER.size, None
        text = self.take(length)
        try:
            self.parameters = json.loads(text.decode())
        except (ValueError, RecursionError):
            raise self.damage("its parameters are not JSON") from None
        if self.version != UNCOMPRESSED:
            self._open_frame()

    def _verify(self) -> None:
        self._file.seek(0)
        checksum = 0
        for start in range(0, self._end, _BLOCK):
            checksum = zlib.crc32(self._file.read(min(_BLOCK, self._end - start)), checksum)
        self.require(self._file.read() == _CHECKSUM.pack(checksum), "it is cut short or its checksum is wrong")

    def _open_frame(self) -> None:
        (size,) = self.numbers(1)
        self.require(0 <= size <= self.remaining * _MOST_SHRINKING, "it claims more data than it holds")
        zstd = importlib.import_module(ZSTD)
        self._frame = zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW})
        self._frame_error, self.remaining = zstd.ZstdError, size

    @staticmethod
    def damage(cause: str) -> FormatError:
        return FormatError(f"the saved sketch is damaged: {cause}")

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise self.damage(cause)

    def _read(self, most: int) -> bytes:
        """Some more of the payload, or nothing at its end."""
        if self._frame is None:
            return self._file.read(min(most, self._end - self._file.tell()))
        data = b""
        while not (data or self._frame.eof):
            stored = b""
            if self._frame.needs_input:
                stored = self._file.read(min(_BLOCK, self._end - self._file.tell()))
                self.require(stored, "its compressed data is cut short")
            try:
                data = self._frame.decompress(stored, most)
            except self._frame_error as error:
                raise self.damage(f"it cannot be decompressed ({error})") from None
        return data

    def _blocks(self, size: int) -> Iterator[bytes]:
        self.require(0 <= size <= self.remaining, "it claims more data than it holds")
        self.remaining -= size
        while size:
            block = self._read(min(size, _BLOCK))
            self.require(block, "it claims more data than it holds")
            size -= len(block)
            yield block

    def take(self, size: int) -> bytes:
        return b"".join(self._blocks(size))

    def fill(self, zeros: memoryview) -> None:
        """Read into a buffer of zeros. A stretch of zeros is not written, so it takes no memory."""
        start = 0
        for block in self._blocks(zeros.nbytes):
            if block != bytes(len(block)):
                zeros[start : start + len(block)] = block
            start += len(block)

    def numbers(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}q", self.take(8 * count))

    def finish(self) -> None:
        """Check that all of the file has been read."""
        is_read = not self.remaining and not self._read(1) and self._file.tell() == self._end
        self.require(is_read and not (self._frame and self._frame.unused_data), "it holds more data than it claims")
