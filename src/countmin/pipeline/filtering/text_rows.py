"""Copies the chosen records of text files, with their own bytes, under one header."""

import codecs
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import BinaryIO, NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.excerpts import records_at, without_lines
from countmin.errors import InputError
from countmin.pipeline.filtering.choice import Choice, Filtered, splits_field
from countmin.pipeline.filtering.targets import unlike_files
from countmin.pipeline.filtering.written_fields import FieldFinder, finder_for
from countmin.readers.batch import Batch
from countmin.readers.formats import delimited, json_array, named_lines, w3c
from countmin.readers.formats.dialect import Dialect
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option


class TextForm(NamedTuple):
    """How one file is written. Its blocks have lost some of that, since they are UTF-8 with line feeds."""

    kind: str  # its format, "JSON array" or "zeek"
    encoding: str
    line_end: bytes  # that of its first line
    opening: bytes  # its byte-order mark, and whatever a table has above its rows
    header: bytes = b""
    dialect: Dialect | None = None
    finder: FieldFinder | None = None

    @property
    def outline(self) -> object:
        """What files must share for their rows to stand under one header."""
        return self.kind, self.header, self.dialect and (self.dialect.delimiter, self.dialect.quoted)


class TextWriter:
    """Writes the rows of some files as one, in the form of the first. `prepare` may run on any thread."""

    def __init__(self, inputs: Mapping[Source, Options]) -> None:
        found = {source: form for source, options in inputs.items() if (form := _form_of(source, options))}
        self._forms = {source.origin.source: form for source, form in found.items()}
        self._first = next(iter(found.values()), TextForm("lines", "utf-8", b"\n", b""))
        if unlike := next((source for source, form in found.items() if form.outline != self._first.outline), None):
            raise unlike_files(next(iter(found)), unlike, "format or header")
        self._is_array = self._first.kind == "JSON array"
        self._encoder = codecs.getincrementalencoder(self._first.encoding)("surrogateescape")
        self._separator = b""  # what must be written before any further row

    def begin(self, file: BinaryIO) -> None:
        self._file = file
        self._put(self._first.opening)
        if self._is_array:
            self._put(b"[\n")
        elif self._first.opening.removeprefix(codecs.BOM_UTF8):
            self._end_line_later(self._first.opening)

    def prepare(self, batch: Batch, choice: Choice) -> tuple[bytes, Filtered]:
        """Return the bytes to write for a batch, and the figures for it."""
        block, form = batch.block, self._forms.get(batch.origin.source)
        if block is None or form is None:
            return b"", choice.figures
        if form.kind in ("w3c", "zeek") and w3c.DIRECTIVES.fullmatch(block.data):
            return bytes(block.data), choice.figures  # directives name the columns of the rows below
        dialect = form.dialect if form.dialect and form.dialect.quoted and b'"' in block.data else None
        records, figures = records_at(block.data, block.line_feeds, choice.rows, dialect), choice.figures
        if form.finder and choice.cut_rows:
            records, figures = _cut(records, choice, form.finder)
        return records.pack()[1], figures

    def write(self, data: bytes) -> None:
        if not data:
            return
        self._put(self._separator)
        if self._is_array:
            self._put(data.removesuffix(b"\n").replace(b"\n", b",\n"))
            self._separator = b",\n"
        else:
            self._put(data)
            self._end_line_later(data)

    def end(self) -> None:
        if self._is_array:
            self._put(b"\n]\n")
        del self._file  # a compressor's memory goes with it

    def _end_line_later(self, data: bytes) -> None:
        """A file's last line may lack its end, which it gets only if another file's rows follow."""
        self._separator = b"" if data.endswith(b"\n") else b"\r\n" if self._first.line_end == b"\r\n" else b"\n"

    def _put(self, data: bytes) -> None:
        if self._first.line_end == b"\r":
            data = data.replace(b"\n", b"\r")
        if self._first.encoding != "utf-8":
            data = self._encoder.encode(data.decode(errors="surrogateescape"))
        self._file.write(data)


def _cut(records: Texts, choice: Choice, finder: FieldFinder) -> tuple[Texts, Filtered]:
    """Return the chosen records without the lines to take out, and figures that allow for fields that are no text."""
    positions = Numbers.repeat(0, choice.rows[-1] + 1).replace(choice.rows, Numbers.range(0, len(records)))
    changed, cut_rows = positions.take(choice.cut_rows).runs(1)
    copies, fields = finder.find(records.take(changed))
    shorter = without_lines(copies, fields, cut_rows, choice.cut_numbers, finder.has_escapes)
    figures = choice.figures
    if uncut := fields.missing():
        figures = figures._replace(dropped_lines=len(fields.take(cut_rows).present()), uncut=figures.uncut + uncut)
    return records.replace(changed, shorter), figures


def _form_of(source: Source, options: Options) -> TextForm | None:
    """Return None for a file that has nothing to write."""
    with closing(source.chunks()) as chunks:
        start = bytes(next(chunks, b""))
    if not start:
        return None
    encoding, mark = _encoding_of(source, options, start)
    text = start.decode(encoding, "replace")
    first_line, line_feed, _ = text.partition("\n")
    line_end = (b"\r\n" if first_line.endswith("\r") else b"\n") if line_feed else b"\r" if "\r" in text else b"\n"
    form, layout = TextForm(str(options.format), encoding, line_end, mark), None
    if form.kind in ("csv", "tsv"):
        layout, above = delimited.heading_of(source, options)
        if layout is None:
            return None
        header = b"" if options.header is False else layout.header or above.strip()
        form = form._replace(kind="table", opening=mark + above, header=header, dialect=layout.dialect)
    elif form.kind == "named_lines":
        header = named_lines.header_line(source, options)
        opening = mark + header + (b"\r\n" if line_end == b"\r\n" else b"\n")
        form = form._replace(opening=opening, header=header) if header else form._replace(kind="zeek")
    elif form.kind == "json":
        form = form._replace(kind="JSON array" if json_array.is_array(source, options) else "jsonl")
    return form._replace(finder=finder_for(source, options, layout)) if splits_field(options) else form


def _encoding_of(source: Source, options: Options, start: bytes) -> tuple[str, bytes]:
    """Return a codec that writes as the file is written and adds no mark, and the file's byte-order mark as UTF-8."""
    if options.encoding is None and start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{source.name} begins as UTF-16 text does; give {option('encoding', 'utf-16')}")
    encoding = codecs.lookup(options.encoding or "utf-8").name.removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        encoding += "-be" if start.startswith("\ufeff".encode(f"{encoding}-be")) else "-le"
    with suppress(UnicodeEncodeError):
        if start.startswith("\ufeff".encode(encoding)):
            return encoding, codecs.BOM_UTF8
    return encoding, b""
