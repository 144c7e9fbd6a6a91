"""Cuts a source's text between records, into blocks that parse on their own.

The text is divided into turns of CHUNK bytes, and a record belongs to the turn in which it ends. A pipe may give many
small blocks in one turn, but each turn holds the same records however the bytes arrived.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from countmin._kernel.scan.blocks import count_lines
from countmin.errors import InputError
from countmin.readers.faults import Place
from countmin.readers.source import CHUNK, Source
from countmin.storage import MAGIC
from countmin.text.messages import option

Chunks = Iterator[bytes | bytearray]

MAX_RECORD = 1024 * 1024
USUAL_RECORD = 4096
LONG_LINE = (
    f"a line is longer than 1 MiB; check {option('format')}, "
    f"or count the words of long lines with {option('words', True)}"
)
NOT_TEXT = {
    re.escape(MAGIC): "a saved sketch, which has no rows; where a sketch is taken, give it by name and uncompressed",
    rb"(?s).{257}ustar(\x0000|  \x00)": "a tar archive; unpack it and give the folder, or pipe in `tar -xOf`",
    rb"PK\x03\x04": "a zip archive or a spreadsheet; unpack it, pipe in `unzip -p`, or save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "a spreadsheet or another Office document; save the sheet as CSV",
    rb"Obj\x01": "an Avro file; export it as Parquet or JSON Lines",
    rb"7z\xbc\xaf\x27\x1c": "a 7z archive; unpack it and give the folder",
    rb"\x04\x22\x4d\x18": "compressed with LZ4; pipe in `lz4 -dc`",
}


class Block(NamedTuple):
    """Whole records, as UTF-8. Only a source's last record may lack its line feed."""

    data: bytearray
    turn: int
    origin: Place
    line_feeds: int


def line_end(data: bytearray) -> int:
    """The length of the whole lines in `data`."""
    return data.rfind(b"\n") + 1


def read_blocks(
    source: Source, encoding: str | None, end_of: Callable[[bytearray], int] = line_end, too_long: str = LONG_LINE
) -> Iterator[Block]:
    """The source's records in blocks, each as soon as it is complete. `end_of` says where the last one ends."""
    if source.has_messages:
        for lines in source.chunks():
            assert isinstance(lines, bytearray)
            yield Block(lines, 0, source.origin, count_lines(lines))
    else:
        yield from cut_blocks(read_text(source, encoding), source.origin, end_of, too_long)


def cut_blocks(
    text: Chunks, origin: Place, end_of: Callable[[bytearray], int] = line_end, too_long: str = LONG_LINE
) -> Iterator[Block]:
    rest, turn = bytearray(), 0
    for turn, chunk in _turns(text):
        data = chunk if isinstance(chunk, bytearray) and not rest else rest + chunk
        may_be_long = not b"\r\n".startswith(data[MAX_RECORD : MAX_RECORD + 2]) and not end_of(data[:USUAL_RECORD])
        if may_be_long and not end_of(data[: MAX_RECORD + 1]):
            raise InputError(f"{origin}: {too_long}")
        end = end_of(data)
        rest = data[end:]
        del data[end:]
        if data:
            line_feeds = count_lines(data)
            yield Block(data, turn, origin, line_feeds)
            origin = origin.after(line_feeds)
    if rest:
        yield Block(rest, turn, origin, count_lines(rest))


def read_text(source: Source, encoding: str | None) -> Chunks:
    """A source's content as UTF-8 with line feeds, without a byte-order mark. Stray bytes stay as they are.

    The NULs at its start go too. They are the hole that is left when a log is truncated while it is written.
    """
    chunks = source.chunks() if encoding is None else _decoded(source, encoding)
    first = next(chunks, b"")
    while first.startswith(b"\0"):
        first = first.lstrip(b"\0") or next(chunks, b"")
    while len(first) < 3 and codecs.BOM_UTF8.startswith(first) and (more := next(chunks, b"")):
        first += more
    for magic, what in NOT_TEXT.items():
        if re.match(magic, first):
            raise InputError(f"{source.name} is {what}")
    return _with_line_feeds(chain(iter([first[3:] if first.startswith(codecs.BOM_UTF8) else first]), chunks))


def _with_line_feeds(chunks: Chunks) -> Chunks:
    """If the first MiB has a CR and no line feed, as in the "CSV (Macintosh)" of spreadsheets, CR ends a line too."""
    held, room = bytearray(), MAX_RECORD
    for chunk in chunks:
        if chunk.find(b"\n", 0, room) >= 0:
            yield held + chunk if held else chunk
            yield from chunks
            return
        if held or chunk.find(b"\r", 0, room) >= 0:
            held += chunk
        else:
            yield chunk
        if (room := room - len(chunk)) <= 0:
            break
    yield from _returns_as_line_feeds(chain([held], chunks)) if held else chunks


def _returns_as_line_feeds(chunks: Chunks) -> Chunks:
    after_return = False
    for chunk in filter(None, chunks):
        text = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        yield text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def _decoded(source: Source, encoding: str) -> Chunks:
    try:
        for text in codecs.iterdecode(map(bytes, source.chunks()), encoding, "surrogateescape"):
            yield text.encode(errors="surrogateescape")
    except UnicodeError as error:
        raise InputError(f"{source.name} is not {encoding} text ({error}); name another {option('encoding')}") from None


def _turns(chunks: Chunks) -> Iterator[tuple[int, bytes | bytearray]]:
    offset = 0
    for chunk in chunks:
        while chunk:
            turn, room = offset // CHUNK, CHUNK - offset % CHUNK
            if len(chunk) > room and chunk.find(b"\n", 0, room) < 0:  # no record ends in what is left of this turn
                turn, room = turn + 1, room + CHUNK
            part, chunk = (chunk, b"") if len(chunk) <= room else (chunk[:room], chunk[room:])
            offset += len(part)
            yield turn, part
