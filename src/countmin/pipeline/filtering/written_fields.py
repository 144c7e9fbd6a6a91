"""Finds a field within its record, as it is written there, with its escapes.

The format's picker finds it in the plain records. In any other, a marker is put in the place of one text after another,
until the format's library reads that marker as the field.
"""

import os
import re
from array import array
from collections.abc import Callable
from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan import delimited
from countmin._kernel.scan.blocks import count_lines
from countmin._kernel.scan.json_lines import JsonPicker
from countmin.errors import OptionError
from countmin.readers.batch import Role
from countmin.readers.formats import json_lines, logfmt
from countmin.readers.formats.header import Layout
from countmin.readers.formats.picking import Grammar, as_bytes
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option

PADDING = b"\n" * 128  # a picker reads the end of a block from a copy, so no record may lie there
ESCAPED_STRING = rb'"((?:[^"\\]|\\.)*+)"'


class FieldFinder(NamedTuple):
    pick: Callable[[bytes], Texts] | None  # gives each record's field, or a missing value
    texts: re.Pattern[bytes]  # its last group is a text that may be the field
    value_in: Callable[[bytes], bytes | None]  # by the library
    has_escapes: bool  # JSON's

    def find(self, records: Texts) -> tuple[Texts, Texts]:
        """Return a copy of the records, and each one's field within that copy. A field that is no text is missing."""
        offsets, data = records.pack()
        data += PADDING
        starts = memoryview(offsets).cast("i")
        copies = Texts.unpack(starts, data)
        fields = self.pick(data) if self.pick else Texts.repeat(None, len(records))
        odd, edges = fields.absent(), array("i")
        for row in odd:
            edges.extend(starts[row] + at for at in self._search(copies[row]))
        found = Texts.unpack(memoryview(edges), data).take(Numbers.of(range(0, len(edges), 2)))
        return copies, fields.replace(odd, found)

    def _search(self, record: bytes) -> tuple[int, int]:
        marker, record = os.urandom(8).hex().encode(), record.rstrip(b"\r\n")
        spans = [found.span(found.lastindex or 0) for found in self.texts.finditer(record)]
        for start, end in sorted(spans, key=lambda span: span[0] - span[1]):  # a text is most often the longest
            if self.value_in(record[:start] + marker + record[end:]) == marker:
                return start, end
        return 0, 0


def finder_for(source: Source, options: Options, layout: Layout | None) -> FieldFinder:
    """Return the finder of the key's field. A table has a `layout`."""
    if layout is not None:
        return _in_table(layout, layout.positions[options.key[0] if options.key else Role.KEY])
    if options.format == "logfmt":
        texts = re.compile(rb"=(?:%s|([^ \t]*))" % ESCAPED_STRING)
        return FieldFinder(None, texts, _by_library(logfmt.grammar_of(options.key)), has_escapes=True)
    if options.format not in ("jsonl", "json"):
        raise OptionError(
            f"the fields of {source.name}, which is read as {options.format}, have one line each; "
            f"leave {option('lines', True)} out to drop whole rows"
        )

    def pick(data: bytes) -> Texts:
        return JsonPicker(list(map(as_bytes, options.key)), True).pick(data, count_lines(data))[0][0]

    value_in = _by_library(json_lines.grammar_of(options.key))
    return FieldFinder(pick, re.compile(ESCAPED_STRING), value_in, has_escapes=True)


def _by_library(grammar: Grammar) -> Callable[[bytes], bytes]:
    return lambda record: grammar.library(Texts.of([record])).columns[0][0]


def _in_table(layout: Layout, position: int) -> FieldFinder:
    dialect = layout.dialect

    def pick(data: bytes) -> Texts:
        return delimited.pick(data, count_lines(data), dialect, [position], layout.fewest, layout.most, b"", True)[0][0]

    def value_in(record: bytes) -> bytes | None:
        cells = dialect.cells(record) or []
        return cells[position] if position < len(cells) else None

    escaped = f"{re.escape(dialect.escape)}.|" if dialect.escape else ""
    quoted = f' *"((?:{escaped}""|[^"])*+)"|' if dialect.quoted else ""
    texts = re.compile(f"(?s){quoted}([^{re.escape(dialect.delimiter)}]+)".encode())
    return FieldFinder(pick, texts, value_in, has_escapes=False)
