"""Plain lines whose columns are chosen by name, as in the logs of Zeek and the flow logs of AWS.

The header is the first line, or in Zeek's logs each `#fields` line. Fields lie between tabs if the header has any, and
otherwise between blanks. A field that is only a dash has no value.
"""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from countmin._kernel.scan.fields import split_fields, whole_lines
from countmin._kernel.scan.keys import compare_texts
from countmin.errors import InputError, OptionError
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.formats import w3c
from countmin.readers.formats.columns import find_columns, listing, no_rows, of_width
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.readers.stages.values import without_dashes
from countmin.text.messages import option, quote

ZEEK_OPENING = re.compile(rb"\s*#(separator |fields\t)")
ZEEK_FIELDS = re.compile(rb"(?m)^#fields\t(.*)")
FIRST_LINE = re.compile(rb"\s*?([^\n]*\S[^\n]*)\n?")


class NamedFields(NamedTuple):
    line: bytes
    delimiter: bytes | None
    width: int
    positions: dict[str | Role, int]


def parts(source: Source, options: Options) -> Iterator[Part]:
    for block, header in _with_headers(source, options):
        yield Part(block.turn, partial(_read, block, header, options) if header else partial(no_rows, block, options))


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    return (block for block, header in _with_headers(source, options) if header)


def header_line(source: Source, options: Options) -> bytes:
    """Return the line that names the columns of the first rows, unless it is one of Zeek's."""
    first, _ = next((each for each in _with_headers(source, options) if each[0].data.strip()), (None, None))
    return b"" if first is None or ZEEK_OPENING.match(first.data) else bytes(first.data).strip(b"\r\n")


def _with_headers(source: Source, options: Options) -> Iterator[tuple[Block, NamedFields | None]]:
    """Yield the text in blocks, each with the header of its rows, or with None if it has no rows."""
    blocks = read_blocks(source, options.encoding)
    for block in blocks:
        if ZEEK_OPENING.match(block.data):
            yield from _of_zeek(chain([block], blocks), options)
        elif block.data.strip() and (found := FIRST_LINE.match(block.data)):
            header = _header_in(bytes(found[1]), source.name, options)
            above = block.data.count(b"\n", 0, found.end())
            yield Block(block.data[: found.end()], block.turn, block.origin, above), None
            rest = Block(block.data[found.end() :], block.turn, block.origin.after(above), block.line_feeds - above)
            yield from ((each, header) for each in chain([rest], blocks) if each.data)
        else:
            yield block, None


def _of_zeek(blocks: Iterator[Block], options: Options) -> Iterator[tuple[Block, NamedFields | None]]:
    header = None
    for block, are_directives in w3c.runs(blocks):
        if are_directives:
            for found in ZEEK_FIELDS.finditer(block.data):
                header = _header_in(bytes(found[1]), block.origin.name, options)
        elif header is None and block.data.strip():
            raise InputError(f"{block.origin}: no #fields line above it names its columns; get a whole copy")
        yield block, None if are_directives else header


def _header_in(line: bytes, file: str, options: Options) -> NamedFields:
    line = line.rstrip(b"\r")
    delimiter = b"\t" if b"\t" in line else None
    _, widths = split_fields(line, 0, [], delimiter, options.quoted)
    cells, _ = split_fields(line, 0, range(widths[0]), delimiter, options.quoted)
    names = [cell[0].decode(errors="surrogateescape") for cell in cells]
    try:
        return NamedFields(line, delimiter, len(names), find_columns(file, names, options))
    except InputError:
        raise OptionError(
            f"{file} is read as plain lines, and its header, {quote(line)}, does not name each of "
            f"{listing(options.columns)} once; choose a {option('key')} that it names, or give the file's "
            f"{option('format')}, such as csv, jsonl or w3c"
        ) from None


def _read(block: Block, header: NamedFields, options: Options) -> Batch:
    positions = header.positions
    fields, widths = split_fields(block.data, block.line_feeds, positions.values(), header.delimiter, options.quoted)
    batch = Batch(dict(zip(positions, fields, strict=True)), len(widths), block.origin, block=block)
    batch = of_width(batch, widths, header.width)
    if header.width > 1 and header.line in block.data:  # again, as after `cat` of several logs
        lines = whole_lines(block.data, block.line_feeds).take(batch.line_numbers)
        headers = compare_texts(lines, header.line).between(0, 0)
        batch = batch.without(headers)._replace(ignored=batch.ignored + len(headers))
    return batch._replace(columns={name: without_dashes(batch.texts(name)) for name in positions})
