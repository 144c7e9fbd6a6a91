"""A hash for each row of a file, at far less cost than reading its columns.

A row of text is a line below the header, as it is written. A row of Parquet is its key, time, weight and group.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.history.row_marks import mix_numbers, mix_texts
from countmin._kernel.scan.fields import whole_lines
from countmin.readers import formats
from countmin.readers.batch import Batch
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.options import Options
from countmin.readers.source import Source


class RowHashes(NamedTuple):
    """Those of some rows, of which the first has the line or the number `first`. An empty line has the hash 0."""

    first: int
    hashes: memoryview
    open_length: int = 0  # that of the last line, if it has no line feed


def hashing_jobs(source: Source, options: Options, seed: int) -> Iterator[Callable[[], RowHashes]]:
    """A job for each part of the file, which any thread can run."""
    if options.format == "parquet":
        parts = formats.parts(source, replace(options, where=(), extract=(), user=None))
        return (partial(_of_values, part.read, seed) for part in parts)
    return (partial(_of_lines, block, seed) for block in _blocks_of(source, options))


def line_at(source: Source, options: Options, number: int) -> bytes:
    """The text of one line. The file is read again up to it."""
    return _line_among(_blocks_of(source, options), number)


def header_of(source: Source, options: Options, first: int) -> bytes:
    """The line above the `first` row, which stands again wherever such files were joined."""
    return _line_among(read_blocks(source, options.encoding), first - 1) if first > 1 else b""


def _line_among(blocks: Iterator[Block], number: int) -> bytes:
    for block in blocks:
        if (row := number - block.origin.number) < block.line_feeds + (not block.data.endswith(b"\n")):
            return whole_lines(block.data, block.line_feeds)[row]
    return b""


def hash_of_line(text: bytes, seed: int) -> int:
    return _hashes(1, [Texts.of([text])], seed)[0]


def _blocks_of(source: Source, options: Options) -> Iterator[Block]:
    return (block for block in formats.blocks_of_rows(source, options) if block.data)


def _of_lines(block: Block, seed: int) -> RowHashes:
    lines = whole_lines(block.data, block.line_feeds)
    open_length = 0 if block.data.endswith(b"\n") else len(lines[len(lines) - 1])
    return RowHashes(block.origin.number, _hashes(len(lines), [lines], seed), open_length)


def _of_values(read: Callable[[], Batch], seed: int) -> RowHashes:
    batch = read()
    return RowHashes(batch.origin.number, _hashes(batch.size, list(batch.columns.values()), seed))


def _hashes(size: int, columns: list[Texts | Numbers], seed: int) -> memoryview:
    hashes = memoryview(bytearray(8 * size)).cast("Q")
    for column in columns:
        if isinstance(column, Texts):
            mix_texts(hashes, column, seed)
        else:
            mix_numbers(hashes, column, seed)
    return hashes
