"""Copies the chosen rows of Parquet files, with all their columns.

Counting decodes only the columns that it needs. So the writer reads each file itself, in step with the choices.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.scan.excerpts import without_lines
from countmin.errors import InputError, OptionError
from countmin.keys.arrow import to_integers, to_strings
from countmin.pipeline.filtering.choice import Choice, Filtered
from countmin.pipeline.filtering.targets import unlike_files
from countmin.readers.batch import Batch, Role
from countmin.readers.faults import Place
from countmin.readers.formats import parquet, parquet_values
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option, quote

ROW_GROUP_BYTES = 32 << 20
CODECS = {"UNCOMPRESSED": "none", "LZ4_RAW": "lz4"}  # as a file names them, and as the writer does


class ParquetForm(NamedTuple):
    schema: pa.Schema
    settings: dict[str, Any]  # of a writer that stores values as the file does
    text_column: str | None  # from which lines are taken out


class ParquetWriter:
    """Writes the rows of some files with one schema as one file."""

    _source: Source | None
    _batches: Iterator[pa.RecordBatch]
    _batch: pa.RecordBatch
    _start: int  # the position of that batch's first row in its file

    def __init__(self, inputs: Mapping[Source, Options]) -> None:
        forms = {source: _form_of(source, options) for source, options in inputs.items()}
        first, self._form = next(iter(forms.items()))
        if unlike := next((source for source, form in forms.items() if form.schema != self._form.schema), None):
            raise unlike_files(first, unlike, "columns")
        self._sources = {source.origin.source: source for source in inputs}
        self._turn_to(None)
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0

    def begin(self, file: BinaryIO) -> None:
        if file.isatty():
            raise OptionError(f"Parquet is not for a terminal; redirect the output, or give {option('into')}")
        self._writer = pq.ParquetWriter(file, self._form.schema, **self._form.settings)

    def prepare(self, batch: Batch, choice: Choice) -> tuple[tuple[Place, Choice], Filtered]:
        return (batch.origin, choice), choice.figures

    def write(self, prepared: tuple[Place, Choice]) -> None:
        origin, choice = prepared
        if (source := self._sources[origin.source]) is not self._source:
            self._turn_to(source)
        rows, cut_rows = choice.rows.plus(origin.number - 1), choice.cut_rows.plus(origin.number - 1)
        done = 0
        while done < len(rows):
            while rows[done] >= self._start + self._batch.num_rows:
                self._start += self._batch.num_rows
                self._batch = next(self._batches)
            here, batch = self._within_batch(rows), self._batch
            if self._form.text_column and (cuts := self._within_batch(cut_rows)):
                lines = cut_rows.take(cuts).plus(-self._start), choice.cut_numbers.take(cuts)
                columns = _cut_among(batch.schema, batch.columns, self._form.text_column, *lines)
                batch = pa.RecordBatch.from_arrays(columns, schema=batch.schema)
            self._add(_taken(batch, rows.take(here).plus(-self._start)))
            done += len(here)

    def end(self) -> None:
        self._write_row_group()
        self._writer.close()
        self._turn_to(None)

    def _turn_to(self, source: Source | None) -> None:
        """Let go of the file that was being read, and begin with this one."""
        self._source = source
        self._batches = iter(()) if source is None else parquet.whole_rows(source)
        self._batch = pa.RecordBatch.from_pylist([])
        self._start = 0

    def _within_batch(self, rows: Numbers) -> Numbers:
        return Numbers.range(bisect_left(rows, self._start), bisect_left(rows, self._start + self._batch.num_rows))

    def _add(self, rows: pa.Table) -> None:
        self._waiting.append(rows)
        self._waiting_bytes += rows.get_total_buffer_size()
        if self._waiting_bytes >= ROW_GROUP_BYTES:
            self._write_row_group()

    def _write_row_group(self) -> None:
        if self._waiting:
            self._writer.write_table(pa.concat_tables(self._waiting))
        self._waiting, self._waiting_bytes = [], 0


def _taken(batch: pa.RecordBatch, rows: Numbers) -> pa.Table:
    try:
        return pa.Table.from_batches([batch.take(to_integers(rows))])
    except pa.ArrowNotImplementedError:  # pyarrow takes no rows of some types, such as string_view
        return pa.Table.from_batches([batch.slice(row, 1) for row in rows]).combine_chunks()


def _form_of(source: Source, options: Options) -> ParquetForm:
    with parquet.opened(source) as reader:
        metadata, settings = reader.metadata, {}
        if metadata.num_row_groups:
            codec = metadata.row_group(0).column(0).compression
            settings["compression"] = CODECS.get(codec, codec)
        stored_types = {metadata.schema.column(leaf).physical_type for leaf in range(metadata.num_columns)}
        settings["use_deprecated_int96_timestamps"] = "INT96" in stored_types
        if not options.lines:
            return ParquetForm(reader.schema_arrow, settings, None)
        column = parquet.wanted_columns(source, reader, options).get(options.key[0] if options.key else Role.KEY)
        if column is None:  # the file is older than that column of its table
            return ParquetForm(reader.schema_arrow, settings, None)
        kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if kind not in (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
            raise InputError(f"{source.name}: column {quote(column.name)} holds {kind}, which has no lines to take out")
        return ParquetForm(reader.schema_arrow, settings, column.name)


def _cut_among(fields: Any, arrays: list[pa.Array], name: str, rows: Numbers, numbers: Numbers) -> list[pa.Array]:
    """Return the arrays of a batch or a struct, of which the one with this dotted name has lost some lines."""
    changed = []
    for field, array in zip(fields, arrays, strict=True):
        if field.name == name:
            texts = parquet_values.as_texts(array, field.type)
            shorter = to_strings(without_lines(texts, texts, rows, numbers, False))
            array = pc.if_else(array.is_valid(), shorter, None).cast(field.type)
        elif pa.types.is_struct(field.type) and name.startswith(f"{field.name}."):
            members = [array.field(i) for i in range(field.type.num_fields)]
            members = _cut_among(field.type, members, name.removeprefix(f"{field.name}."), rows, numbers)
            array = pa.StructArray.from_arrays(members, fields=list(field.type), mask=array.is_null())
        changed.append(array)
    return changed
