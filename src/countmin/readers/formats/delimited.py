"""CSV and TSV. The kernel takes the fields of plain records, and Python's `csv` judges each of the others."""

import codecs
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import chain

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.delimited import pick
from countmin._kernel.scan.records import whole_records
from countmin.readers.batch import Batch, Part
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.faults import Fault, Skip
from countmin.readers.formats.columns import no_rows, wrong_width
from countmin.readers.formats.dialect import Dialect, is_blank
from countmin.readers.formats.header import HeaderSearch, Layout
from countmin.readers.formats.opening import Opening
from countmin.readers.formats.small_tables import joined_blocks
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option

LONG_RECORD = f"a record is longer than 1 MiB; check {option('format')}"
WRONG_QUOTES = {
    "whole": "text follows the quote that closes a field",
    "unclosed": "a quote opens and never closes",
    "overlong": "a quote opens and does not close within 1 MiB, the most that a record may be",
}


def parts(source: Source, options: Options, following: deque[Source]) -> Iterator[Part]:
    """It may go on with some of the sources that follow, and then removes those."""
    blocks = read_blocks(source, options.encoding, too_long=LONG_RECORD)
    layout, first, above = HeaderSearch(Opening(blocks, source.origin), options).read()
    if layout is None:
        yield Part(first.turn, partial(no_rows, first, options))
        return
    remarks, turn = layout.remarks, 0
    for block, has_quotes in between_records(chain([first], blocks), layout.dialect):
        yield Part(block.turn, partial(read_block, block, layout, has_quotes, above, remarks))
        above, remarks, turn = 0, (), block.turn
    is_plain = layout.header and layout.origin.number == 1 and layout.fewest == layout.most
    if is_plain and not (options.encoding or options.time):  # times depend on the rows before them in their file
        for block, headers in joined_blocks(following, layout, turn):
            has_quotes = layout.dialect.quoted and b'"' in block.data
            yield Part(block.turn, partial(read_block, block, layout, has_quotes, headers))


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    blocks = read_blocks(source, options.encoding, too_long=LONG_RECORD)
    _, first, _ = HeaderSearch(Opening(blocks, source.origin), options).read()
    return chain([first], blocks)


def heading_of(source: Source, options: Options) -> tuple[Layout | None, bytes]:
    """Return a table's layout, and the text above its rows: its header, and any title."""
    opening = Opening(read_blocks(source, options.encoding, too_long=LONG_RECORD), source.origin)
    layout, first, _ = HeaderSearch(opening, options).read()
    return layout, bytes(opening.data[: len(opening.data) - len(first.data)])


def between_records(blocks: Iterator[Block], dialect: Dialect) -> Iterator[tuple[Block, bool]]:
    """Blocks of whole lines, cut again so that no quoted field lies in two, and whether each has quotes to undo."""
    rest = None
    for data, turn, origin, line_feeds in blocks:
        if rest:
            data, origin, line_feeds = rest.data + data, rest.origin, rest.line_feeds + line_feeds
        has_quotes = dialect.quoted and b'"' in data
        end = whole_records(data, dialect) if has_quotes else len(data)
        left = data.count(b"\n", end)
        rest = Block(data[end:], turn, origin.after(line_feeds - left), left) if end < len(data) else None
        del data[end:]
        yield Block(data, turn, origin, line_feeds - left), has_quotes
    if rest:
        yield rest, True


def read_block(block: Block, layout: Layout, has_quotes: bool, above: int = 0, remarks: tuple[str, ...] = ()) -> Batch:
    positions = sorted(set(layout.positions.values()))
    dialect = layout.dialect._replace(quoted=has_quotes)
    columns, size, lines, empty, odd = pick(
        block.data, block.line_feeds, dialect, positions, layout.fewest, layout.most, layout.header
    )
    by_position = dict(zip(positions, columns, strict=True))
    batch = Batch(
        {name: by_position[position] for name, position in layout.positions.items()},
        size,
        block.origin,
        lines,
        ignored=above + empty,
        remarks=remarks,
        block=block,
    )
    return _judge(batch, ((row, block.data[start:end], ending) for row, start, end, ending in odd), layout)


def _judge(batch: Batch, odd: Iterator[tuple[int, bytearray, str]], layout: Layout) -> Batch:
    """The batch with each odd record filled in, ignored or skipped."""
    good: dict[int, list[bytes]] = {}
    ignored, bad, first = [], [], None
    for row, record, ending in odd:
        cells = layout.dialect.cells(record) if ending == "whole" else None
        is_header = layout.header and record.removeprefix(codecs.BOM_UTF8).rstrip(b"\r") == layout.header
        if is_header or (cells and all(map(is_blank, cells))):
            ignored.append(row)
        elif cells and layout.fewest <= len(cells) <= layout.most:
            good[row] = cells + [b""] * (layout.most - len(cells))
        else:
            bad.append(row)
            first = first or (batch.place(row), _cause(record, cells, ending, layout))
    if good:
        rows = Numbers.of(good)
        for name, position in layout.positions.items():
            values = Texts.of(cells[position] for cells in good.values())
            batch = batch.with_column(name, batch.texts(name).replace(rows, values))
    if not (dropped := Numbers.of(ignored + bad)):
        return batch
    skips = (Skip(Fault.MALFORMED, len(bad), *first),) if first else ()
    return batch.without(dropped)._replace(ignored=batch.ignored + len(ignored), skips=skips)


def _cause(record: bytearray, cells: list[bytes] | None, ending: str, layout: Layout) -> str:
    cause = wrong_width(len(cells), layout.most) if cells else WRONG_QUOTES[ending]
    if layout.dialect.quoted and not layout.dialect.escape and b'\\"' in record:
        return f'{cause}; if the file writes a quote as \\", give ' + option("escape", "\\")
    if cells and not layout.dialect.quoted and any(cell.startswith(b'"') for cell in cells):
        return f"{cause}; if quotes hold a field together, give {option('quoted', True)}"
    if cells and layout.most == 1:
        return f"{cause}; if line {layout.origin.number} is a title, choose the columns by name"
    return cause
