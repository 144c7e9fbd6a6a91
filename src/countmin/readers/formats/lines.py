"""One record a line. The key is the whole line, and a column is a field as awk counts them, or cut with a delimiter."""

from collections.abc import Iterator
from functools import partial

from countmin._kernel.scan.fields import filled_lines, split_fields, whole_lines
from countmin.errors import OptionError
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.faults import Fault
from countmin.readers.kafka.topic import hint_on_metadata
from countmin.readers.options import Options, field_number
from countmin.readers.source import Source
from countmin.text.messages import option, quote


def parts(source: Source, options: Options) -> Iterator[Part]:
    positions = _positions(source.name, options)
    for block in read_blocks(source, options.encoding):
        yield Part(block.turn, partial(read_block, block, positions, options))


def _positions(file: str, options: Options) -> dict[str, int]:
    positions = {}
    for column in options.columns:
        if (number := field_number(column)) is None:
            raise OptionError(
                f"the messages of {file} are read as plain lines, whose fields have numbers and no names; for the "
                f"column {quote(column)}, give their {option('format')}, such as jsonl"
                + hint_on_metadata(options.columns)
            )
        positions[column] = number - 1
    if (options.delimiter or options.quoted) and not positions:
        given = option("delimiter") if options.delimiter else option("quoted", True)
        raise OptionError(f"{given} has no effect on whole lines; choose a field with {option('key')}")
    if options.delimiter and options.quoted:
        way_out = f"{option('format', 'csv')} and {option('header', False)}"
        raise OptionError(f"quoted fields between delimiters are a table; give {way_out}")
    return positions


def read_block(block: Block, positions: dict[str, int], options: Options) -> Batch:
    delimiter = options.delimiter.encode() if options.delimiter else None
    if options.key:
        fields, widths = split_fields(block.data, block.line_feeds, positions.values(), delimiter, options.quoted)
        batch = Batch(dict(zip(positions, fields, strict=True)), len(widths), block.origin, block=block)
        if fields and not fields[0].missing():
            return batch
        filled = filled_lines(whole_lines(block.data, block.line_feeds), delimiter)
        return batch.take(filled)._replace(ignored=batch.size - len(filled))
    lines = whole_lines(block.data, block.line_feeds)
    batch = Batch({Role.KEY: lines}, len(lines), block.origin, block=block)
    if positions:
        fields, _ = split_fields(block.data, block.line_feeds, positions.values(), delimiter, options.quoted)
        batch = batch._replace(columns={Role.KEY: lines, **dict(zip(positions, fields, strict=True))})
    return batch.skip_missing(lines, Fault.BLANK, lambda _: "")
