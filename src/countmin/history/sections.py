"""A file of sections that can be read one by one. Whatever leads to a section holds its checksum."""

import importlib
from collections.abc import Callable
from typing import Annotated, Any, BinaryIO, TypeVar

import msgspec
from zlib_ng.zlib_ng import crc32

from countmin.errors import FormatError
from countmin.storage.envelope import ZSTD, Bytes

_zstd = importlib.import_module(ZSTD)
_LEVEL = 1

Value = TypeVar("Value")
Whole = Annotated[int, msgspec.Meta(ge=0, le=2**62 - 1)]


class Section(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """Locates one zstd frame in its file. The frame takes `stored` bytes, and holds `size` bytes of data."""

    offset: Whole
    stored: Whole
    size: Whole
    checksum: int


class SectionWriter:
    """Appends sections to a file: bytes with `put`, or a value as MessagePack with `put_value`."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offset = 0
        self._compressor = _zstd.ZstdCompressor(_LEVEL)

    def put(self, data: Bytes) -> Section:
        frame = self._compressor.compress(data, self._compressor.FLUSH_FRAME)
        self._file.write(frame)
        self._offset += len(frame)
        return Section(self._offset - len(frame), len(frame), len(data), crc32(frame))

    def put_value(self, value: object) -> Section:
        return self.put(msgspec.msgpack.encode(value))


class SectionReader:
    """Reads and checks the sections of one file. Any damage raises a FormatError that names the file.

    `read_at` takes an offset and a size, and returns those bytes of the file.
    """

    def __init__(self, path: str, read_at: Callable[[int, int], bytes]) -> None:
        self._path = path
        self._read_at = read_at

    def take(self, section: Section) -> bytes:
        frame = self._read_at(section.offset, section.stored)
        self.require(len(frame) == section.stored, "it is cut short")
        self.require(crc32(frame) == section.checksum, "a checksum is wrong")
        try:
            data: bytes = _zstd.ZstdDecompressor().decompress(frame, section.size + 1)
        except _zstd.ZstdError as error:
            raise damage(self._path, f"it cannot be decompressed: {error}") from None
        self.require(len(data) == section.size, "a section has the wrong size")
        return data

    def take_value(self, section: Section, shape: type[Value] | Any) -> Value:
        try:
            value: Value = msgspec.msgpack.decode(self.take(section), type=shape)
        except msgspec.DecodeError as error:
            raise damage(self._path, str(error)) from None
        return value

    def require(self, condition: object, cause: str) -> None:
        """Report the file as damaged, for this cause, unless the condition holds."""
        if not condition:
            raise damage(self._path, cause)


def damage(path: str, cause: str) -> FormatError:
    return FormatError(f"{path} is damaged ({cause}); restore it from a copy of the history")
