"""JSON: an array of objects when the text starts with `[`, and otherwise JSON Lines.

An array is rewritten as JSON Lines while it is read, so memory holds a block of its items and never all of it.
"""

from collections.abc import Iterator
from itertools import chain

from countmin._kernel.scan.json_array import ArraySplitter
from countmin.errors import InputError
from countmin.readers.batch import Part
from countmin.readers.blocks import MAX_RECORD, Block, Chunks, cut_blocks, read_text
from countmin.readers.formats import json_lines
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option

LONG_ITEM = "an item is longer than 1 MiB, or lacks a closing bracket"


def parts(source: Source, options: Options) -> Iterator[Part]:
    blocks, are_items = _blocks(source, options)
    grammar = json_lines.grammar_of(options.columns)
    if are_items:
        grammar = grammar._replace(complaint=lambda _: "is not a valid JSON object")
    yield from json_lines.parts_of(blocks, options, grammar)


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    return _blocks(source, options)[0]


def is_array(source: Source, options: Options) -> bool:
    return _blocks(source, options)[1]


def _blocks(source: Source, options: Options) -> tuple[Iterator[Block], bool]:
    """The objects as lines, and whether they were the items of an array."""
    chunks = read_text(source, options.encoding)
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if chunk.strip() or len(start) > MAX_RECORD:
            break
    chunks = chain([start], chunks)
    if not start.lstrip().startswith(b"["):
        return json_lines.blocks_of_objects(chunks, source.origin), False
    return cut_blocks(_items_as_lines(chunks, source), source.origin._replace(unit="item"), too_long=LONG_ITEM), True


def _items_as_lines(chunks: Chunks, source: Source) -> Chunks:
    splitter = ArraySplitter()
    for chunk in chunks:
        yield splitter.split(chunk)
        if splitter.broken:
            place = source.origin.after(splitter.line_feeds)
            way_out = f"if the file has one object a line, give {option('format', 'jsonl')}"
            raise InputError(
                f"{place}: a comma, quote or bracket of the JSON array is missing or out of place; {way_out}"
            )
    if not splitter.closed:
        raise InputError(f"{source.name} is truncated: its JSON array has no closing bracket; get a whole copy")
