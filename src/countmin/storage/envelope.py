"""One envelope for every class: magic, version, kind, parameters, payload, checksum. See docs/file-format.md."""

import io
import itertools
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from countmin.errors import FormatError

MAGIC = b"\x89CMS\r\n\x1a\n"
VERSION = 1

_HEADER = struct.Struct("<8sHHI")  # magic, version, kind, length of the parameters
_CHECKSUM = struct.Struct("<I")
_BLOCK = 1 << 20

Bytes = bytes | bytearray | memoryview


def pack_numbers(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def seal(kind: int, parameters: dict[str, Any], payload: Iterable[Bytes]) -> Iterator[Bytes]:
    """The pieces of a saved file, in order. The payload's pieces pass through uncopied."""
    text = json.dumps(parameters, sort_keys=True, separators=(",", ":")).encode()
    checksum = 0
    for piece in itertools.chain([_HEADER.pack(MAGIC, VERSION, kind, len(text)), text], payload):
        checksum = zlib.crc32(piece, checksum)
        yield piece
    yield _CHECKSUM.pack(checksum)


class Reader:
    """Checks a whole file's envelope, then hands out its payload and never reads past it."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        header = file.read(_HEADER.size)
        if not header.startswith(MAGIC):
            raise FormatError("not a saved countmin sketch" if header else "empty, and so not a saved countmin sketch")
        self._file = file if file.seekable() else io.BytesIO(header + file.read())
        end = self._file.seek(0, io.SEEK_END) - _CHECKSUM.size
        self.require(end >= _HEADER.size, "it is cut short")
        _, version, self.kind, length = _HEADER.unpack(header)
        self._verify(end)
        if version != VERSION:
            raise FormatError(f"format version {version}, and this release reads version {VERSION}; upgrade countmin")

        self._file.seek(_HEADER.size)
        self.remaining = end - _HEADER.size
        text = self.take(length)
        try:
            self.parameters = json.loads(text.decode())
        except (ValueError, RecursionError):
            raise self.damage("its parameters are not JSON") from None

    def _verify(self, end: int) -> None:
        self._file.seek(0)
        checksum = 0
        for start in range(0, end, _BLOCK):
            checksum = zlib.crc32(self._file.read(min(_BLOCK, end - start)), checksum)
        self.require(self._file.read() == _CHECKSUM.pack(checksum), "it is cut short or its checksum is wrong")

    @staticmethod
    def damage(cause: str) -> FormatError:
        return FormatError(f"the saved sketch is damaged: {cause}")

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise self.damage(cause)

    def _claim(self, size: int) -> None:
        self.require(0 <= size <= self.remaining, "it claims more data than it holds")
        self.remaining -= size

    def take(self, size: int) -> bytes:
        self._claim(size)
        data = self._file.read(size)
        self.require(len(data) == size, "it changed while it was read")
        return data

    def fill(self, buffer: memoryview) -> None:
        self._claim(buffer.nbytes)
        self.require(self._file.readinto(buffer) == buffer.nbytes, "it changed while it was read")

    def numbers(self, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}q", self.take(8 * count))
