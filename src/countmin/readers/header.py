"""Finds the delimiter and the header of a table, below any title."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from countmin.readers.blocks import MAX_RECORD
from countmin.readers.columns import loose
from countmin.readers.options import ReadOptions, field_number

DELIMITERS = ",;\t|"
SAMPLE = 100  # records

csv.field_size_limit(max(csv.field_size_limit(), 4 * MAX_RECORD))


class Record(NamedTuple):
    cells: list[str]
    line: int  # from 0
    end: int  # the line after it


class Layout(NamedTuple):
    delimiter: str
    names: list[str]  # "1", "2" and so on without a header
    skip: int  # lines before the first row
    has_columns: bool  # all the names asked for
    records: int  # of the sample that are as wide as the header, itself included


def records(data: bytes | bytearray, delimiter: str, quoted: bool) -> Iterator[Record]:
    """The records of `data` with their lines. Too slow for a whole file, but it knows where each one is."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", "surrogateescape", newline="")
    lines = 0

    def counted() -> Iterator[str]:
        nonlocal lines
        for line in text:
            lines += not line.endswith("\r")
            yield line

    start = 0
    for cells in csv.reader(counted(), delimiter=delimiter, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE):
        yield Record(cells, start, lines)
        start = lines


def is_empty(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def find_layout(data: bytes | bytearray, options: ReadOptions, quoted: bool) -> Layout | None:
    """The reading of the first records that finds the chosen columns in the most regular table. None if blank."""
    wanted = {loose(column) for column in options.columns if field_number(column) is None}
    usual = "\t" if options.format == "tsv" else ","
    # Commas are ordinary in a TSV, so only a header with the chosen names can show that they are its delimiter.
    delimiters = options.delimiter or usual + (DELIMITERS.replace(usual, "") if wanted or usual == "," else "")
    layouts = []
    for delimiter in delimiters:
        sample = list(islice((r for r in records(data, delimiter, quoted) if not is_empty(r.cells)), SAMPLE))
        if sample:
            layouts.append(_layout(sample, delimiter, wanted, options.header))
    return max(layouts, key=lambda found: (found.has_columns, len(found.names) > 1, found.records), default=None)


def _layout(sample: list[Record], delimiter: str, wanted: set[str], has_header: bool) -> Layout:
    width = _usual_width(sample)
    if not has_header:
        names = [str(number + 1) for number in range(width)]
        return Layout(delimiter, names, 0, not wanted, sum(len(r.cells) == width for r in sample))
    named = [r for i, r in enumerate(sample) if wanted <= set(map(loose, r.cells)) and _may_be_header(sample, i)]
    if wanted and named:
        header = next((r for r in named if not _is_title(r, width)), named[0])
    else:
        header = next((r for r in sample if not _is_title(r, width)), sample[0])
    names, rows = header.cells, sample[sample.index(header) + 1 :]
    if rows and all(is_empty(r.cells[min(width, len(names)) :]) for r in (header, *rows)):
        names = (names + [""] * width)[:width]  # only the header, or only the rows, end in a delimiter
    return Layout(delimiter, names, header.end, bool(named), 1 + sum(len(r.cells) == len(names) for r in rows))


def _may_be_header(sample: list[Record], index: int) -> bool:
    """Below a full record it is a row that happens to hold the name, unless it has no numbers and the next has."""
    width = len(sample[index].cells)
    above = (r for r in sample[:index] if len(r.cells) == width)
    if not any(sum(not is_empty([cell]) for cell in r.cells) > max(1, width // 2) for r in above):
        return True
    has_digits = [any(cell.strip()[:1].isdigit() for cell in r.cells) for r in sample[index : index + 2]]
    return has_digits == [False, True]


def _usual_width(sample: list[Record]) -> int:
    widths = Counter(len(record.cells) for record in sample)
    return max(widths, key=lambda width: (widths[width], width))


def _is_title(record: Record, width: int) -> bool:
    return width > 1 and (len(record.cells) <= width // 2 or is_empty(record.cells[1:]))
