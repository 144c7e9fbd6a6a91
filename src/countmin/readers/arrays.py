"""Small steps on Arrow columns that keys, weights and times share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from countmin.readers.batch import Column


class AmbiguousValueError(ValueError):
    """A value has several meanings, so that neither guessing nor skipping it would give a right answer."""

    def __init__(self, value: str, message: str) -> None:
        super().__init__(message)
        self.value = value


def as_bytes(column: Column) -> Column:
    """A column of any type as the text that a CSV would hold for it. NaN is null."""
    if column.type == pa.binary():
        return column
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64()) if column.type == pa.float16() else column
        small = pc.less(pc.abs(column), 2.0**63)
        whole = pc.if_else(pc.and_(small, pc.equal(pc.floor(column), column)), column, None)
        text = pc.if_else(pc.is_nan(column), None, column.cast(pa.string()))
        return pc.coalesce(whole.cast(pa.int64(), safe=False).cast(pa.string()), text).cast(pa.binary())
    return column.cast(pa.string()).cast(pa.binary())


def map_distinct(column: Column, convert: Callable[[str], Any], kind: pa.DataType) -> Column:
    """Apply a Python function to a column of bytes, once for each distinct value."""
    encoded = column.dictionary_encode()
    values = [convert(value.decode(errors="surrogateescape")) for value in encoded.dictionary.to_pylist()]
    return pa.array(values, kind).take(encoded.indices)


def try_cast(column: Column, kind: pa.DataType) -> Column | None:
    """The column as another type, or None if any value does not fit."""
    try:
        return (column.view(pa.string()) if column.type == pa.binary() else column).cast(kind)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, UnicodeDecodeError):
        return None


def text_bytes(column: Column) -> bytes:
    """A buffer with all the text of a column of bytes, and perhaps more."""
    data = column.buffers()[2]
    return b"" if data is None else bytes(data)


def floats(column: Column) -> memoryview[float]:
    """A column of doubles without nulls, for indexing and bisection."""
    return memoryview(column.buffers()[1]).cast("B")[8 * column.offset :][: 8 * len(column)].cast("d")


def extremes(column: Column) -> tuple[Any, Any]:
    found = pc.min_max(column)
    return found["min"].as_py(), found["max"].as_py()
