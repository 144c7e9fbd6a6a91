"""Parquet, a row group to a thread, in small batches."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from countmin.readers.batch import Batch, Column, Fields, Piece
from countmin.readers.columns import find_columns
from countmin.readers.faults import InputError, Place, quote
from countmin.readers.rows import Rows
from countmin.readers.source import Source

BATCH_ROWS = 32 * 1024
BUFFER = 1024 * 1024


def pieces(source: Source, rows: Rows) -> Iterator[Piece]:
    with _errors(source):
        file = _seekable(source)
        whole = pq.ParquetFile(file)
        names = whole.schema_arrow.empty_table()
    while any(pa.types.is_struct(kind) for kind in names.schema.types):
        names = names.flatten()
    wanted = [names.column_names[i] for i in find_columns(source.name, names.column_names, rows.options)]
    for name in wanted:
        if pa.types.is_nested(kind := names.schema.field(name).type):
            raise InputError(f"{source.name}: column {quote(name)} holds {kind}; choose a column of single values")

    def read(group: int, origin: Place) -> Iterator[Batch]:
        with _errors(source):
            reader = pq.ParquetFile(file, metadata=whole.metadata, pre_buffer=False, buffer_size=BUFFER)
            for batch in reader.iter_batches(BATCH_ROWS, [group], sorted(set(wanted)), use_threads=False):
                yield from rows.batches(Fields([_column(batch, name) for name in wanted], origin, origin.after))
                origin = origin.after(batch.num_rows)

    origin = source.origin._replace(unit="row")
    for group in range(whole.num_row_groups):
        source.position = source.size * group // whole.num_row_groups
        yield Piece(group, partial(read, group, origin))
        origin = origin.after(whole.metadata.row_group(group).num_rows)
    source.position = source.size


def _seekable(source: Source) -> pa.NativeFile:
    """Parquet keeps its index at the end, so a pipe or an archive is first copied to a temporary file."""
    if not (source.live or source.archive or source.path == "-"):
        return pa.OSFile(source.path)
    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(source.chunks())
        copy.flush()
        return pa.OSFile(copy.name)


def _column(batch: pa.RecordBatch, path: str) -> Column:
    """The column at a dotted path, with its text as bytes and empty text as null, as the other formats give it."""
    table = pa.Table.from_batches([batch])
    while path not in table.column_names:
        table = table.flatten()
    column = table[path].chunk(0)
    if isinstance(column, pa.ExtensionArray):
        is_uuid = column.type.extension_name == "arrow.uuid"
        column = pa.array([v and str(v) for v in column.to_pylist()], pa.string()) if is_uuid else column.storage
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    column = column.cast(pa.binary())
    lengths = pc.binary_length(column)
    return pc.if_else(pc.equal(lengths, 0), None, column) if pc.min(lengths).as_py() == 0 else column


@contextmanager
def _errors(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source.name} is not a whole Parquet file ({error}); check --format") from None
