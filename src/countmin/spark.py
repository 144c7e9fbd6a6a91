"""Sketches of Spark DataFrames and streams. See docs/clusters.md."""

import collections
import math
import os
import threading
from collections.abc import Callable, Iterator

import pyarrow

from countmin.errors import IncompatibleSketchError
from countmin.partials import (
    FAN_IN,
    NOTHING,
    Family,
    Role,
    S,
    Template,
    by_role,
    check_type,
    missing_column,
    missing_extra,
    require_sketch,
)
from countmin.sketches.base import Sketch
from countmin.trending.window import Trending

try:
    import pandas  # noqa: F401  # Spark's Arrow functions need it
    from pyspark.sql import Column, DataFrame, functions, types
    from pyspark.sql.functions import arrow_udf
except ImportError as error:
    raise missing_extra("spark", error) from error

__all__ = ["sketch", "trending_sink", "with_estimates"]

_FAMILIES: dict[Family, tuple[type, ...]] = {
    "text": (types.StringType, types.CharType, types.VarcharType, types.BinaryType),
    "integer": (types.IntegralType,),
    "time": (types.TimestampType, types.TimestampNTZType, types.DateType),
    "unknown": (types.NullType,),
}
_FILE_LOCKS: dict[str, threading.Lock] = collections.defaultdict(threading.Lock)  # a driver's queries are threads


def sketch(
    df: DataFrame, column: str | Column, like: S, weight: str | Column | None = None, time: str | Column | None = None
) -> S:
    """Count a column into a new sketch with the class and parameters of `like`, whose own counts play no part.

    `weight` is a column of counts, and `time`, for a Trending, one of timestamps or epoch seconds. A row with a null in
    any of these columns is skipped.
    """
    template = Template(like, timed=time is not None)
    return _count(_select(df, by_role(column, weight, time), template.key_type), template)


def with_estimates(df: DataFrame, column: str | Column, sketch: Sketch, name: str = "estimate") -> DataFrame:
    """`df` with one more column, `name`: the estimate of each row's key in `sketch` as it is now. A null key gets 0."""
    require_sketch("sketch", sketch)
    keys = _resolve(df, "column", column, sketch.key_type)
    if _has_column(df, name):
        raise ValueError(f"there is a column {name!r} already; give the estimates another, as name='hits'")
    shared = df.sparkSession.sparkContext.broadcast(sketch)

    def estimate(batch: pyarrow.Array) -> pyarrow.Array:
        return pyarrow.array(shared.value.estimate_many(batch), pyarrow.int64())

    return df.withColumn(name, arrow_udf(estimate, types.LongType())(keys))


def trending_sink(
    path: str | os.PathLike[str],
    column: str | Column,
    like: Trending,
    weight: str | Column | None = None,
    time: str | Column | None = None,
) -> Callable[[DataFrame, int], None]:
    """A function for `foreachBatch` that adds each batch to the window saved at `path`, a file on the driver.

    The file holds each query's last batch id too, and is replaced whole, so a batch that Spark replays counts once.
    """
    if not isinstance(like, Trending):
        raise TypeError(f"like must be a Trending, such as Trending(window='1h'), not {like!r}")
    template, columns = Template(like, timed=time is not None), by_role(column, weight, time)
    clock = like.clock or ("wall" if time is None else "event")
    file = os.path.realpath(path)
    if not os.path.isdir(os.path.dirname(file)):
        raise FileNotFoundError(f"cannot save to {os.fspath(path)!r}: it must be in a folder that exists on the driver")

    def open_window() -> Trending:
        return _load_matching(file, template.empty(), clock) if os.path.exists(file) else template.empty()

    def add_batch(batch: DataFrame, batch_id: int) -> None:
        query = batch.sparkSession.sparkContext.getLocalProperty("sql.streaming.queryId")
        if query is None:
            raise RuntimeError("no streaming query is running this sink; pass it to writeStream.foreachBatch()")
        marker = f"spark.query.{query}"
        with _FILE_LOCKS[file]:
            window = open_window()
            if batch_id <= int(window.metadata.get(marker, -1)):
                batch.write.format("noop").mode("overwrite").save()  # a stateful query commits only rows that are read
                return
            following = Template(window, timed=time is not None)
            following.follow(window)
            window.merge(_count(_select(batch, columns, window.key_type), following))
            window.metadata[marker] = str(batch_id)
            window.save(file)

    open_window()  # refuse the wrong file before the query starts
    return add_batch


def _load_matching(file: str, empty: Trending, clock: str) -> Trending:
    window = Trending.load(file)
    way_out = "pass the like= and time= that it was started with, or save to another path"
    if window.clock not in (None, clock):
        raise IncompatibleSketchError(f"{file} runs on the {window.clock} clock, not the {clock} clock; {way_out}")
    if window._shape != empty._shape:
        raise IncompatibleSketchError(f"{file} holds a {window!r}, which is unlike a {empty!r}; {way_out}")
    return window


def _has_column(df: DataFrame, name: str) -> bool:
    """Spark ignores case by default, and words the error itself if it is set not to."""
    return name.lower() in map(str.lower, df.columns)


def _resolve(df: DataFrame, role: Role, column: str | Column, key_type: type | None) -> Column:
    """The column, checked for its role, in a form that every executor reads alike."""
    if not isinstance(df, DataFrame):
        raise TypeError(f"df must be a pyspark.sql.DataFrame, not a {type(df).__module__}.{type(df).__name__}")
    if isinstance(column, str):
        if not _has_column(df, column):
            raise missing_column(column, df.columns)
        column = functions.col("`" + column.replace("`", "``") + "`")
    elif not isinstance(column, Column):
        raise TypeError(f"{role} must be a column's name or a Column, not {column!r}")
    (field,) = df.select(column).schema
    family: Family = next((each for each in _FAMILIES if isinstance(field.dataType, _FAMILIES[each])), "other")
    if role == "time" and isinstance(field.dataType, types.FractionalType):
        return column.cast("double")
    check_type(role, field.name, field.dataType.simpleString(), family, key_type)
    return column.cast("timestamp") if family == "time" else column  # in the session's zone, not each executor's


def _select(df: DataFrame, columns: dict[Role, str | Column], key_type: type | None) -> DataFrame:
    """Only the columns to count, named by their roles."""
    resolved = [_resolve(df, role, column, key_type).alias(role) for role, column in columns.items()]
    if df.isStreaming:
        raise ValueError("a streaming DataFrame has no end to count to; use trending_sink() with foreachBatch()")
    return df.select(resolved)


def _count(rows: DataFrame, template: Template[S]) -> S:
    def count_partition(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        partial = template.count(dict(zip(batch.column_names, batch.columns, strict=True)) for batch in batches)
        yield pyarrow.record_batch({"partial": [partial]})

    partials = rows.mapInArrow(count_partition, "partial binary").rdd.map(lambda row: bytes(row.partial))
    depth = math.ceil(math.log(max(partials.getNumPartitions(), FAN_IN), FAN_IN))
    return template.finish(partials.treeAggregate(NOTHING, template.merge, template.merge, depth))
