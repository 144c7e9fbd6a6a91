"""Whatever users pass as keys, counts or times, as a column that the kernel reads.

NumPy, pandas and Polars are looked up among the loaded modules: whoever holds their objects has imported them.
"""

import array
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sized
from reprlib import repr as brief
from typing import Any, Protocol, runtime_checkable

from countmin._kernel.columns.arrow import ArrowColumn
from countmin._kernel.columns.buffer import BufferColumn
from countmin._kernel.columns.column import Column, Iterated, Listed, OneTime

_PART = 1 << 14  # rows of an array that become Python objects at a time
_TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class RowStream(ABC):
    """Rows that bring their own counts, times and users, as those of `countmin.read` do."""

    @abstractmethod
    def count_into(self, sketch: Any) -> None:
        """Count every row."""

    @abstractmethod
    def count_again(self, sketch: Any, counter: Any) -> None:
        """Pass the rows that `sketch` has counted to an exact counter of its leaders."""

    @abstractmethod
    def count_into_history(self, history: Any) -> None:
        """Count every row in a history, whether or not it has them already."""

    @abstractmethod
    def record_into(self, history: Any, renamed: bool) -> None:
        """Count the rows that a history lacks, and flush it."""


@runtime_checkable
class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> object: ...


@runtime_checkable
class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> object: ...


@runtime_checkable
class _HasNulls(Protocol):
    """An array of pandas, or a series of a library that imitates pandas."""

    def isna(self) -> object: ...


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Tell whether the value is of one of a module's classes, without importing that module."""
    loaded = sys.modules.get(module)  # if another thread is still importing it, it may lack the classes
    return loaded is not None and isinstance(value, tuple([getattr(loaded, name, ()) for name in classes]))


def is_arrow(value: object) -> bool:
    """Tell whether the value offers its data through Arrow's C interface."""
    return issubclass(type(value), (_ArrowArray, _ArrowStream))  # unlike isinstance, this is cached for a protocol


def _from_numpy(values: Any) -> Column:
    if values.ndim != 1:
        raise TypeError(f"a column has one dimension, not {values.ndim}; flatten it or pick one column")
    dtype = values.dtype
    if dtype.kind not in "iufMOUST":
        raise TypeError(f"cannot read an array of {dtype}; cast it to integers or text")
    masked = is_instance(values, "numpy.ma", "MaskedArray")
    if dtype.kind == "M":
        unit = dtype.name.removeprefix("datetime64[").removesuffix("]")
        unit = unit if unit in _TICKS else "us"
        stamps = (values.filled(dtype.type("NaT", "s")) if masked else values).astype(f"datetime64[{unit}]", copy=False)
        return BufferColumn(stamps.view("int64"), _TICKS[unit])
    if not masked and (dtype.kind in "iu" or dtype.char in "fd"):
        return BufferColumn(values)
    return Listed((values[start : start + _PART].tolist() for start in range(0, len(values), _PART)), True)


def _from_pandas(values: Any) -> Column:
    if is_instance(values.dtype, "numpy", "dtype"):
        return _from_numpy(values.to_numpy())
    has_python_texts = is_instance(values.dtype, "pandas", "StringDtype") and values.dtype.storage == "python"
    if has_python_texts or is_instance(values.dtype, "pandas", "SparseDtype"):
        return _from_numpy(values.to_numpy(dtype=object))
    import pyarrow

    return ArrowColumn(pyarrow.array(values))


def to_column(values: Any, name: str, *, nullable: bool = False) -> Column:
    """None and NaN are nulls in any array or series, and with `nullable` in a plain iterable too."""
    if type(values) in (list, tuple):
        return Listed([values], nullable)
    if isinstance(values, Column):
        return values
    if is_instance(values, "pyarrow", "Array"):  # first, since a stream's batches may be small and many
        return ArrowColumn(values)
    if isinstance(values, str | bytes | bytearray):
        raise TypeError(f"{name} must be a collection, not the text {brief(values)}; put it in a list, or use add()")
    if is_instance(values, "numpy", "ndarray"):
        return _from_numpy(values)
    if is_instance(values, "pandas", "DataFrame"):
        raise TypeError(f"{name} must be one column, not a DataFrame; pick it, as in frame['query']")
    if is_instance(values, "pandas", "Series", "Index"):
        return _from_pandas(values)
    if is_instance(values, "polars", "Series") and values.dtype.is_object():
        return Iterated(values, True)
    if is_arrow(values):
        return ArrowColumn(values)
    if isinstance(values, array.array | memoryview):
        return BufferColumn(values)
    if isinstance(values, Iterable):
        return Iterated(values, nullable or issubclass(type(values), _HasNulls))
    raise TypeError(f"{name} must be an iterable or a column, not {type(values).__name__}: {brief(values)}")


def looks_like_counts(keys: Any) -> bool:
    """Whether this is a pandas Series whose keys are in its index, as from groupby() or value_counts()."""
    if not is_instance(keys, "pandas", "Series") or keys.dtype.kind not in "iuf":
        return False
    named = any(name is not None for name in keys.index.names)
    return named or (keys.name == "count" and not is_instance(keys.index, "pandas", "RangeIndex"))


def feed(
    sketch: Any,
    keys: Any,
    counts: Any,
    at: Any = None,
    *,
    items: Any = None,
    users: Any = None,
    groups: Any = None,
    are_shaped: bool = False,
    may_add_up: bool = False,
) -> None:
    """Count a batch. Keys that `are_shaped` have been through the sketch's rules already.

    With `may_add_up`, each value of a categorical column is counted once, with the number of its rows.
    `items` and `users` are two names for the kernel's second key. Any list of users or groups may hold None.
    """
    if isinstance(keys, RowStream):
        if any(column is not None for column in (counts, at, items, users, groups)):
            raise TypeError("these rows bring their own counts, times, users and groups; name their columns in read()")
        keys.count_into(sketch)
        return
    if isinstance(keys, Mapping):
        if items is not None:
            raise TypeError("a mapping's counts have no place beside items; pass its keys() alone")
        if counts is not None:
            raise TypeError("a mapping holds its own counts; leave out counts=, or pass its keys() alone")
        keys, counts = keys.keys(), keys.values()
    elif counts is None and items is None and users is None and groups is None and looks_like_counts(keys):
        raise TypeError(
            "this numeric Series s has a named index, so it looks like counts by key: "
            "use update(s.index, s), or update(s.to_numpy()) if its values are the keys"
        )
    one_time = at is not None and (isinstance(at, str) or not isinstance(at, Iterable | Column)) and not is_arrow(at)
    sources = {"keys": keys, "counts": counts, "times": None if one_time else at}
    sources |= {"items": items, "users": users, "groups": groups}
    columns = {
        name: to_column(values, name, nullable=name in ("users", "groups"))
        for name, values in sources.items()
        if name == "keys" or values is not None
    }
    if len(columns) > 1:
        sized = {name: columns[name] if isinstance(columns[name], Sized) else sources[name] for name in columns}
        lengths = {name: len(values) for name, values in sized.items() if isinstance(values, Sized)}
        if len(set(lengths.values())) > 1:
            found = " and ".join(f"{length:,} {name}" for name, length in lengths.items())
            raise ValueError(f"the lengths must agree, and there are {found}; nothing was counted")
    elif may_add_up and (sums := columns["keys"].added_up()):
        columns["keys"], columns["counts"] = sums

    times = sketch._placed(OneTime(at) if one_time else columns.get("times"), columns.get("groups"))
    second_keys = columns.get("items", columns.get("users"))
    rows, keys_ended = sketch._feed(columns.pop("keys"), columns.get("counts"), times, second_keys, are_shaped)
    if not keys_ended or any(column.has_more() for column in columns.values()):
        names = " and ".join(["keys", *columns])
        raise ValueError(f"the lengths of {names} part at position {rows}; the items before it were counted")
