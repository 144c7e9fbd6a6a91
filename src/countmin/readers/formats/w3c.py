"""The W3C extended log of IIS and CloudFront. Each `#Fields:` line names the columns of the rows below it."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.fields import filled_lines, split_fields, whole_lines
from countmin.messages import option
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.faults import Fault, InputError, Place, Skip
from countmin.readers.formats.columns import find_column, find_columns, no_rows, wrong_width
from countmin.readers.options import Options
from countmin.readers.source import Source

DIRECTIVES = re.compile(rb"(?:(?:\xef\xbb\xbf)?#[^\n]*\n?)+")
FIELDS = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?#fields:(.*)")
FILLED_LINE = re.compile(rb"\S[^\n]*")
ABSENT = 2**31  # a position that no line has


class Fields(NamedTuple):
    positions: dict[str | Role, int]
    width: int
    hint: str = ""


def parts(source: Source, options: Options) -> Iterator[Part]:
    fields, delimiter, is_settled = None, None, False
    for block, are_directives in _runs(read_blocks(source, options.encoding)):
        if are_directives:
            for found in FIELDS.finditer(block.data):
                names = found[1].decode(errors="surrogateescape").split()
                fields, is_settled = _fields(names, fields, block.origin, options), False
        elif first := FILLED_LINE.search(block.data):
            if fields is None:
                place = block.origin.after(block.data.count(b"\n", 0, first.start()))
                raise InputError(f"{place}: no #Fields: line above it names its columns; check {option('format')}")
            if not is_settled:  # between tabs, a value may hold spaces
                delimiter, is_settled = b"\t" if first[0].count(b"\t") == fields.width - 1 else None, True
            yield Part(block.turn, partial(read_block, block, fields, delimiter))
            continue
        yield Part(block.turn, partial(no_rows, block, options))


def _runs(blocks: Iterator[Block]) -> Iterator[tuple[Block, bool]]:
    """The blocks, cut into runs of rows and runs of directives, and whether each is of directives."""
    for block in blocks:
        data, origin, done = block.data, block.origin, 0
        while done < len(data):
            directives = _next_directives(data, done)
            if not directives and not done:
                yield block, False
                break
            start, end = directives.span() if directives else (len(data), len(data))
            for run, are_directives in (data[done:start], False), (data[start:end], True):
                if run:
                    line_feeds = run.count(b"\n")
                    yield Block(run, block.turn, origin, line_feeds), are_directives
                    origin = origin.after(line_feeds)
            done = end


def _next_directives(data: bytearray, at: int) -> re.Match[bytes] | None:
    while (mark := data.find(b"#", at)) >= 0:  # many times quicker than a search for the pattern
        if found := DIRECTIVES.match(data, data.rfind(b"\n", 0, mark) + 1):
            return found
        at = data.find(b"\n", mark) + 1 or len(data)
    return None


def _fields(names: list[str], before: Fields | None, place: Place, options: Options) -> Fields:
    """A column that a later line drops is absent from its rows, as when a server's settings were changed."""
    if before is None:
        return Fields(find_columns(place.name, names, options), len(names))
    positions, hint = dict(before.positions), ""
    for column in options.columns:
        try:
            positions[column] = find_column(place.name, names, column)
        except InputError:
            positions[column], hint = ABSENT, f"the #Fields: line above it does not name {column}"
    return Fields(positions, len(names), hint)


def read_block(block: Block, fields: Fields, delimiter: bytes | None) -> Batch:
    columns, widths = split_fields(block.data, block.line_feeds, fields.positions.values(), delimiter, quoted=True)
    named: dict[str | Role, Texts] = dict(zip(fields.positions, columns, strict=True))
    batch = Batch(named, len(widths), block.origin, hint=fields.hint)
    if widths.extremes() == (fields.width, fields.width) and columns and not columns[0].missing():
        return batch
    filled = filled_lines(whole_lines(block.data, block.line_feeds))
    batch, widths = batch.take(filled)._replace(ignored=batch.size - len(filled)), widths.take(filled)
    whole = widths.between(fields.width, fields.width)
    if len(whole) == batch.size:
        return batch
    first = min([*widths.between(most=fields.width - 1)][:1] + [*widths.between(fields.width + 1)][:1])
    skip = Skip(Fault.MALFORMED, batch.size - len(whole), batch.place(first), wrong_width(widths[first], fields.width))
    return batch.take(whole)._replace(skips=(skip,))
