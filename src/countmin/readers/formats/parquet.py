"""Parquet, in small batches.

A short row group is one batch, which the thread that counts it also decodes. A long one is decoded batch after batch,
by one thread at a time, while the others count theirs. A column of few texts is left as codes into its dictionary.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import pyarrow as pa

# `pyarrow.parquet` first loads every cloud's file system.
from pyarrow._parquet import ColumnChunkMetaData, FileMetaData, ParquetReader

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.errors import InputError
from countmin.keys.normalize import loose
from countmin.readers.batch import Batch, Part, Role
from countmin.readers.faults import Place
from countmin.readers.formats import parquet_values
from countmin.readers.formats.columns import find_columns
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option, quote

FIRST_ROWS = 1024
BATCH_BYTES = 3 * 1024 * 1024
SHORT_GROUP_BYTES = 4 * 1024 * 1024
VALUE_BYTES = 16  # that a column of Texts takes for each value, beside its text
BUFFER = 256 * 1024
CODE_BYTES = 2  # the most that a column of few texts stores for each row; a text that has no code takes over 4
CODE_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}  # pyarrow gives codes for these


class ParquetColumn(NamedTuple):
    name: str  # with dots, inside a struct
    type: pa.DataType
    leaf: int  # its first among the file's stored columns
    extension: str = ""  # the name of the type that gives its stored values their meaning


Decoder = Callable[[], pa.RecordBatch]


@contextmanager
def opened(source: Source) -> Iterator[ParquetReader]:
    """Open a file for a block, in which pyarrow's errors become InputErrors."""
    with _errors(source), _seekable(source) as file:
        yield _reader_of(file)


def _reader_of(file: pa.NativeFile, metadata: FileMetaData | None = None, coded: Sequence[int] = ()) -> ParquetReader:
    """Return a reader that gives the `coded` leaves as dictionary arrays."""
    reader = ParquetReader()
    reader.open(
        file,
        metadata=metadata,
        read_dictionary=coded,
        buffer_size=BUFFER,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # nanoseconds reach only from 1677 to 2262
        page_checksum_verification=True,
    )
    return reader


def whole_rows(source: Source) -> Iterator[pa.RecordBatch]:
    """Yield a file's rows with all their columns."""
    with _errors(source), _seekable(source) as file:
        reader = _reader_of(file)
        for _, decode in _decoders(file, reader, list(range(reader.metadata.num_columns))):
            yield decode()


def parts(source: Source, options: Options) -> Iterator[Part]:
    with _errors(source):
        file = _seekable(source)  # it closes itself when the last part that needs it has been read
        reader = _reader_of(file)
        wanted = wanted_columns(source, reader, options)
        leaves = sorted({column.leaf for column in wanted.values()})
        texts = [column.leaf for column in wanted.values() if column.type == pa.string() and not column.extension]
        origin, total = source.origin._replace(unit="row"), reader.metadata.num_rows
        for turn, (size, decode) in enumerate(_decoders(file, reader, leaves, texts)):
            yield Part(turn, partial(_read, source, decode, leaves, wanted, origin, options))
            origin = origin.after(size)
            source.position = source.size * (origin.number - 1) // max(total, 1)
    source.position = source.size


def _decoders(
    file: pa.NativeFile, reader: ParquetReader, leaves: list[int], texts: Sequence[int] = ()
) -> Iterator[tuple[int, Decoder]]:
    """Yield the number of rows of each batch, and a function that any thread may call to get that batch.

    Batches are sized by the last one that was decoded here in full. The stored size says too little, since a dictionary
    holds a long value once. It serves only to tell that a row group is much larger than the one that was measured.
    In any other group, those of the leaves of `texts` that have few values stay codes.
    """
    rows, row_bytes = FIRST_ROWS, 0
    measured_size = 0
    for number in range(reader.num_row_groups):
        group = reader.metadata.row_group(number)
        left = group.num_rows
        is_like_measured = row_bytes and group.total_byte_size <= 2 * measured_size
        coded = [leaf for leaf in texts if is_like_measured and _has_few_values(group.column(leaf))]
        new_reader = partial(_reader_of, file, reader.metadata, coded)
        if is_like_measured and 0 < left * row_bytes <= SHORT_GROUP_BYTES:
            yield left, partial(_whole_group, new_reader, number, leaves)
            continue
        if not coded:
            measured_size = group.total_byte_size
        its_reader = new_reader() if coded else reader
        for batch in its_reader.iter_batches(rows, [number], leaves, use_threads=False):
            yield batch.num_rows, partial(lambda decoded: decoded, batch)
            left -= batch.num_rows
            if not coded:
                row_bytes = batch.get_total_buffer_size() // max(batch.num_rows, 1) + VALUE_BYTES * max(len(leaves), 1)
                reader.set_batch_size(rows := max(1, BATCH_BYTES // row_bytes))
        if left:
            raise _miscounted(number)


def _has_few_values(chunk: ColumnChunkMetaData) -> bool:
    """Return whether a row group stores a column of text mostly as codes."""
    is_small = chunk.total_uncompressed_size <= CODE_BYTES * chunk.num_values
    return bool(is_small and chunk.has_dictionary_page and CODE_ENCODINGS.issuperset(chunk.encodings))


def _whole_group(new_reader: Callable[[], ParquetReader], number: int, leaves: list[int]) -> pa.RecordBatch:
    reader = new_reader()
    rows = reader.metadata.row_group(number).num_rows
    batches = list(reader.iter_batches(rows, [number], leaves, use_threads=False))
    if [batch.num_rows for batch in batches] != [rows]:
        raise _miscounted(number)
    return batches[0]


def _miscounted(group: int) -> pa.ArrowInvalid:
    return pa.ArrowInvalid(f"row group {group + 1} does not have as many rows as it lists")


def _seekable(source: Source) -> pa.NativeFile:
    """Parquet keeps its index at the end, so a pipe or an archive is first copied to a temporary file."""
    if source.is_at_path and not source.compressed:
        return pa.OSFile(os.fsencode(source.path))
    import tempfile

    with tempfile.NamedTemporaryFile() as copy:
        copy.writelines(source.chunks())
        copy.flush()
        return pa.OSFile(copy.name)


def wanted_columns(source: Source, reader: ParquetReader, options: Options) -> dict[str | Role, ParquetColumn]:
    """Return the chosen columns, but for those that the file's table has gained since the file was written."""
    file, columns, leaf = source.name, [], 0
    for name, kind, extension in _named(reader.schema_arrow):
        columns.append(ParquetColumn(name, kind, leaf, extension))
        leaf += _leaves(kind)
    if any(column.name.endswith(".metadata") for column in columns):
        _refuse_variants(file, reader, options)
    wanted = {}
    names = [column.name for column in columns]
    in_file = set(map(loose, names))
    names += [
        name for name in (source.table.schema if source.table and options.key else ()) if loose(name) not in in_file
    ]
    for chosen, position in find_columns(file, names, options).items():
        if position >= len(columns):
            continue
        column = columns[position]
        if column.type.num_fields:
            raise InputError(f"{file}: column {quote(column.name)} holds {column.type}; choose one of single values")
        stored = reader.metadata.schema.column(column.leaf)
        is_weight = chosen in options.weight and chosen not in (*options.text_columns, *options.time)
        if meaning := _opaque_type(column, stored.logical_type.type, is_weight):
            raise InputError(
                f"{file}: column {quote(column.name)} holds {meaning}, whose stored values are not what they mean; "
                "write the column as text or as plain numbers"
            )
        if stored.physical_type == "INT96":  # Spark, Hive and Impala write instants so, and name no zone
            column = column._replace(type=pa.timestamp("us", "UTC"))
        elif stored.logical_type.type == "UUID":
            column = column._replace(type=pa.uuid())
        wanted[chosen] = column
    return wanted


def _refuse_variants(file: str, reader: ParquetReader, options: Options) -> None:
    """pyarrow shows a VARIANT as a struct of bytes, and only the text of the file's schema says what it is."""
    variants = re.findall(r"group field_id=\S+ (.+) \(Variant\b", str(reader.metadata.schema))
    for column in options.columns:
        if any(f".{loose(name)}." in f".{loose(column)}." for name in variants):
            raise InputError(f"{file}: {quote(column)} is stored as VARIANT; write it as a column of its own type")


def _opaque_type(column: ParquetColumn, logical_type: str, is_weight: bool) -> str | None:
    """The name of a type that has no text. Durations can still be added up, in their own unit."""
    if pa.types.is_duration(column.type) and not is_weight:
        return str(column.type)
    if logical_type in ("INTERVAL", "BSON"):
        return logical_type
    is_text = logical_type in ("STRING", "JSON", "UUID") or column.type == pa.uuid()
    return column.extension if column.extension and not is_text else None


def _named(fields: pa.Schema | pa.StructType, prefix: str = "") -> Iterator[tuple[str, pa.DataType, str]]:
    for field in fields:
        if pa.types.is_struct(kind := _storage(field.type)):
            yield from _named(kind, f"{prefix}{field.name}.")
        else:
            yield prefix + field.name, field.type if field.type == pa.uuid() else kind, _extension(field)


def _extension(field: pa.Field) -> str:
    """The same whether or not the library that defines the type, such as pandas, has been imported."""
    unknown = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode(errors="replace")
    return str(field.type.extension_name if isinstance(field.type, pa.BaseExtensionType) else unknown)


def _storage(kind: pa.DataType) -> pa.DataType:
    return kind.storage_type if isinstance(kind, pa.BaseExtensionType) else kind


def _leaves(kind: pa.DataType) -> int:
    return sum(_leaves(_storage(kind.field(i).type)) for i in range(kind.num_fields)) or 1


def _flattened(arrays: list[pa.Array]) -> Iterator[pa.Array]:
    for array in arrays:
        stored = array.storage if isinstance(array, pa.ExtensionArray) else array
        yield from _flattened(stored.flatten()) if isinstance(stored, pa.StructArray) else [stored]


def _read(
    source: Source,
    decode: Decoder,
    leaves: list[int],
    wanted: dict[str | Role, ParquetColumn],
    origin: Place,
    options: Options,
) -> Batch:
    columns: dict[str | Role, Texts | Numbers] = {}
    with _errors(source):
        decoded = decode()
        arrays = dict(zip(leaves, _flattened(decoded.columns), strict=True))
        for name, column in wanted.items():
            array, needs_text = arrays[column.leaf], name is Role.KEY or name in options.text_columns
            if name in options.weight:
                if not parquet_values.is_numeric(array.type):
                    needs_text = True
                elif options.decimals or len(options.weight) > 1 or (counts := parquet_values.as_counts(array)) is None:
                    columns[name] = parquet_values.as_numerals(array, "," if options.thousands == "." else ".")
                else:
                    columns[Role.COUNT] = counts
            if name in options.time:
                if len(options.time) > 1 or (times := parquet_values.as_times(array)) is None:
                    needs_text = True
                else:
                    has_zone = pa.types.is_timestamp(column.type) and column.type.tz
                    columns[Role.TIME if has_zone else Role.LOCAL_TIME] = times
            if needs_text:
                columns[name] = parquet_values.as_texts(array, column.type)
    if added_later := [name for name in options.columns if name not in wanted]:
        columns |= dict.fromkeys(added_later, Texts.repeat(None, decoded.num_rows))
    return Batch(columns, decoded.num_rows, origin)


@contextmanager
def _errors(source: Source) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and error.errno:  # the system's, and no fault of the file
            raise
        cause = str(error).strip().splitlines()[0]
        if isinstance(error, pa.ArrowNotImplementedError) or "LogicalType that is not recognized" in cause:
            raise InputError(
                f"{source.name} has a type or an encoding that pyarrow {pa.__version__} does not know, as VARIANT is "
                f"to older ones ({cause}); upgrade pyarrow, or write the file without it"
            ) from None
        way_out = f"get a sound copy, or check {option('format')}"
        raise InputError(f"{source.name} is damaged, or not a whole Parquet file ({cause}); {way_out}") from None
