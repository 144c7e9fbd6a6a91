"""The W3C extended log of IIS and CloudFront. Each `#Fields:` line names the columns of the rows below it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta
from functools import partial
from itertools import dropwhile
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.fields import split_fields
from countmin._kernel.scan.keys import compare_texts
from countmin.errors import InputError
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.dates import EPOCH, TimeKind, read_time
from countmin.readers.faults import AmbiguousValueError, Place
from countmin.readers.formats.columns import find_column, find_columns, no_rows, of_width
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option

DIRECTIVES = re.compile(rb"(?:(?:\xef\xbb\xbf)?#[^\n]*\n?)+")
DIRECTIVE = re.compile(rb"(?im)^(?:\xef\xbb\xbf)?#(fields|date):(.*)")
STRING = re.compile(rb'"((?:[^"]|"")*+)"')
FILLED_LINE = re.compile(rb"\S[^\n]*")
ABSENT = 2**31  # a position that no line has
DISORDER = timedelta(hours=1)  # by which a row may be behind its #Date: line, and not be on the next day


class Fields(NamedTuple):
    positions: dict[str | Role, int]
    width: int
    hint: str = ""
    clock: tuple[int, datetime] | None = None  # for rows without a date: their time's position, and the #Date: line


def parts(source: Source, options: Options) -> Iterator[Part]:
    names, written, fields, delimiter, is_settled = None, None, None, None, False
    for block, are_directives in runs(read_blocks(source, options.encoding)):
        if are_directives:
            for found in DIRECTIVE.finditer(block.data):
                value, is_settled = found[2].decode(errors="surrogateescape"), False
                if found[1].lower() == b"date":
                    written = _moment(value)
                else:
                    names = value.split()
        elif first := FILLED_LINE.search(block.data):
            if names is None:
                place = block.origin.after(block.data.count(b"\n", 0, first.start()))
                raise InputError(f"{place}: no #Fields: line above it names its columns; check {option('format')}")
            if fields is None or not is_settled:
                fields, is_settled = _fields(names, written, fields, block.origin, options), True
                delimiter = b"\t" if first[0].count(b"\t") == fields.width - 1 else None  # then a value may hold spaces
            yield Part(block.turn, partial(read_block, block, fields, delimiter))
            continue
        yield Part(block.turn, partial(no_rows, block, options))


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    from_first_row = dropwhile(lambda run: run[1], runs(read_blocks(source, options.encoding)))
    return (block for block, _ in from_first_row)


def runs(blocks: Iterator[Block]) -> Iterator[tuple[Block, bool]]:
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


def _moment(text: str) -> datetime | None:
    with suppress(AmbiguousValueError, OverflowError):
        if (reading := read_time(text, None, UTC)) and reading.kind is not TimeKind.DATELESS:
            return EPOCH + timedelta(microseconds=reading.time)
    return None


def _fields(
    names: list[str], written: datetime | None, before: Fields | None, place: Place, options: Options
) -> Fields:
    """A column that a later line drops is absent from its rows, as when a server's settings were changed."""
    width, clock, lowered = len(names), None, [name.lower() for name in names]
    if written and "time" in lowered and "date" not in lowered and "date" in map(str.lower, options.columns):
        names, clock = [*names, "date"], (lowered.index("time"), written)
    if before is None:
        return Fields(find_columns(place.name, names, options), width, clock=clock)
    positions, hint = dict(before.positions), ""
    for column in options.columns:
        try:
            positions[column] = find_column(place.name, names, column)
        except InputError:
            positions[column], hint = ABSENT, f"; the #Fields: line above it does not name {column}"
    return Fields(positions, width, hint, clock)


def _dates(times: Texts, written: datetime) -> Texts:
    """The date of each time of day, in the 24 hours that begin just before the #Date: line."""
    start = max(written - DISORDER, datetime.combine(written, time()))
    days = Texts.of(str(start.date() + timedelta(days)).encode() for days in (0, 1))
    later = compare_texts(times, f"{start:%H:%M}".encode()).between(most=-1)
    return days.take(Numbers.repeat(0, len(times)).replace(later, Numbers.repeat(1, len(later))))


def _unquoted(column: Texts) -> Texts:
    values, codes = column.distinct()
    strings = ((value, STRING.fullmatch(value)) for value in values)
    return Texts.of(found[1].replace(b'""', b'"') if found else value for value, found in strings).take(codes)


def read_block(block: Block, fields: Fields, delimiter: bytes | None) -> Batch:
    split = partial(split_fields, block.data, block.line_feeds, delimiter=delimiter, quoted=True, doubled=True)
    columns, widths = split(fields.positions.values())
    if b'"' in block.data and (delimiter or b'""' in block.data):
        columns = list(map(_unquoted, columns))
    named: dict[str | Role, Texts] = dict(zip(fields.positions, columns, strict=True))
    if fields.clock:
        position, written = fields.clock
        dates = _dates(split([position])[0][0], written)
        named |= {name: dates for name, at in fields.positions.items() if at == fields.width}
    batch = Batch(named, len(widths), block.origin, hint=fields.hint, block=block)
    return of_width(batch, widths, fields.width)
