"""Compressed input, known by its first bytes."""

import importlib
import re
import threading
from collections.abc import Callable, Generator, Iterator
from queue import SimpleQueue
from typing import Any, BinaryIO, NamedTuple, cast

from countmin.errors import InputError
from countmin.storage.envelope import ZSTD

SUFFIX = r"\.(gz|bz2|xz|zstd?)"
GZIP_LEVEL = 6  # that of the gzip command
LONGEST_ZSTD_WINDOW = 31  # bits, as `zstd --long=31` writes


class _Inflater:
    """zlib's decompressor, with the interface that the other three share."""

    def __init__(self, zlib: Any) -> None:
        self._stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
        self.needs_input = True

    def decompress(self, data: bytes, max_length: int) -> bytes:
        text: bytes = self._stream.decompress(data or self._stream.unconsumed_tail, max_length)
        self.needs_input = not self._stream.unconsumed_tail and len(text) < max_length
        return text

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class Compression(NamedTuple):
    magic: bytes
    module: str
    start: Callable[[Any], Any]  # from the module, a decompressor of one stream
    error: str | None  # the module's name for damage, if that is no OSError


COMPRESSIONS = (
    Compression(rb"\x1f\x8b", "zlib_ng.zlib_ng", _Inflater, "error"),
    Compression(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", "bz2", lambda bz2: bz2.BZ2Decompressor(), None),
    Compression(rb"\xfd7zXZ\x00", "lzma", lambda lzma: lzma.LZMADecompressor(lzma.FORMAT_XZ), "LZMAError"),
    Compression(
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        ZSTD,
        lambda zstd: zstd.ZstdDecompressor(options={zstd.DecompressionParameter.window_log_max: LONGEST_ZSTD_WINDOW}),
        "ZstdError",
    ),
)


def compression_of(head: bytes) -> Compression | None:
    return next((compression for compression in COMPRESSIONS if re.match(compression.magic, head)), None)


def compressing(file: BinaryIO, compression: Compression) -> BinaryIO:
    """Return a stream that writes to the file in this compression. Closing it leaves the file open."""
    if compression.start is _Inflater:
        return cast(BinaryIO, importlib.import_module("zlib_ng.gzip_ng").GzipFile("", "wb", GZIP_LEVEL, file, mtime=0))
    return cast(BinaryIO, importlib.import_module(compression.module).open(file, "wb"))


def decompress(name: str, compression: Compression, stored: Iterator[bytes], most: int) -> Iterator[bytes]:
    """The content of one stream after another, in chunks of at most `most` bytes. Only NULs may lie between them."""
    module = importlib.import_module(compression.module)
    damage = getattr(module, compression.error) if compression.error else OSError
    stream = None
    for data in stored:
        while True:
            if stream is None:
                if not (data := data.lstrip(b"\0")):
                    break
                stream = compression.start(module)
            try:
                text = stream.decompress(data, most)
            except damage as error:
                raise InputError(f"{name} is a damaged archive ({error}); get a good copy") from None
            data = b""
            if text:
                yield text
            if stream.eof:
                data, stream = stream.unused_data, None
            elif stream.needs_input:
                break
    if stream is not None:
        raise InputError(f"{name} is truncated: the archive ends too early; get a whole copy")


def in_background(chunks: Iterator[bytes]) -> Generator[bytes, None, None]:
    """Decompress on a thread of its own. It is the slowest step, so it should never wait for its turn."""
    made: SimpleQueue[bytes | BaseException] = SimpleQueue()
    wanted: SimpleQueue[bool] = SimpleQueue()

    def make() -> None:
        try:
            for chunk in chunks:
                made.put(chunk)
                if not wanted.get():
                    return
            made.put(b"")
        except BaseException as error:
            made.put(error)

    wanted.put(True)
    threading.Thread(target=make, daemon=True).start()
    try:
        while chunk := made.get():
            if isinstance(chunk, BaseException):
                raise chunk
            wanted.put(True)
            yield chunk
    finally:
        wanted.put(False)
