"""Sketches of Spark DataFrames and streams, in classic sessions and on Spark Connect. See docs/clusters.md."""

import itertools
import math
import os
import threading
import uuid
from collections.abc import Callable, Iterator

import pyarrow

from countmin.clusters.packed import PackedSketch, S
from countmin.clusters.partials import Template, count_batch
from countmin.clusters.roles import Family, Role, by_role, check_roles, check_type, missing_column, require_sketch
from countmin.clusters.saved_window import SavedWindow
from countmin.clusters.sink_calls import SinkCall
from countmin.errors import missing_extra
from countmin.history import partials
from countmin.history.calendar import DAY, EARLIEST, LATEST
from countmin.history.history import History
from countmin.sketches.base import Sketch
from countmin.trending.trending import Trending

try:
    import pandas  # noqa: F401  # Spark's Arrow functions need it
    from pyspark import StorageLevel, TaskContext
    from pyspark.cloudpickle import dumps
    from pyspark.sql import Column, DataFrame, functions, is_remote, types
    from pyspark.sql.functions import arrow_udf
except ImportError as error:
    raise missing_extra("spark", error) from error

__all__ = ["record", "sketch", "trending_sink", "with_estimates"]

_FAMILIES: dict[Family, tuple[type, ...]] = {
    "text": (types.StringType, types.CharType, types.VarcharType, types.BinaryType),
    "integer": (types.IntegralType,),
    "time": (types.TimestampType, types.TimestampNTZType, types.DateType),
    "unknown": (types.NullType,),
}
_TO_DRIVER = 8  # the most partial sketches that the driver receives
_LARGE = 8 << 20  # the bytes of a sketch that repays a second round of merging, which costs a job about 0.1 s
_FIRST_ROUND = 32  # how many of those one task merges in the first
_PARTIALS = "number integer, partial binary"
_FILES = "number integer, name string, data binary"
_SHARES_OF_A_DAY = 8  # the most tasks that count one day of a history; the driver merges a partial day from each
_recording = threading.Lock()  # a history has one writer, and queries are threads


def sketch(
    df: DataFrame,
    column: str | Column,
    like: S,
    weight: str | Column | None = None,
    time: str | Column | None = None,
    *,
    distinct: str | Column | None = None,
    user: str | Column | None = None,
    group: str | Column | None = None,
) -> S:
    """Count a column into a new sketch with the class and parameters of `like`, whose own counts play no part.

    `weight` is a column of counts, and `time`, for a Trending, one of timestamps or epoch seconds. `distinct` has the
    items that a TopDistinct counts. A row with a null in any of these columns is skipped.

    With `user`, a Trending counts each user once for a key in each `once_per`. That takes a shuffle of the rows.
    `group` has the groups of a TopGroups, and a null there is the empty group.
    """
    columns = by_role(column, weight, time, distinct, user, group)
    check_roles(like, columns)
    template = Template(like, dumps)
    rows = _select(df, columns, template.key_type)
    return _count(rows if user is None else _gather_repeats(rows), template)


def with_estimates(df: DataFrame, column: str | Column, sketch: Sketch, name: str = "estimate") -> DataFrame:
    """`df` with one more column, `name`: the estimate of each row's key in `sketch` as it is now. A null key gets 0."""
    require_sketch("sketch", sketch)
    keys = _resolve(df, "column", column, sketch.key_type)
    if _has_column(df, name):
        raise ValueError(f"there is a column {name!r} already; give the estimates another, as name='hits'")
    packed = PackedSketch(sketch, dumps)

    def estimate(batch: pyarrow.Array) -> pyarrow.Array:
        return packed.shared.estimate_many(batch)

    return df.withColumn(name, arrow_udf(estimate, types.LongType())(keys))


def trending_sink(
    path: str | os.PathLike[str],
    column: str | Column,
    like: Trending,
    weight: str | Column | None = None,
    time: str | Column | None = None,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Callable[[DataFrame, int], None]:
    """A function for `foreachBatch` that adds each batch to the window saved at `path`, a file on the driver.

    The file holds each query's last batch id too, and is replaced whole, so a batch that Spark replays counts once.
    Spark Connect does not tell a sink its query's id, so there `checkpoint` must be the query's checkpointLocation.
    """
    if not isinstance(like, Trending):
        raise TypeError(f"like must be a Trending, such as Trending(window='1h'), not {like!r}")
    columns, file = by_role(column, weight, time), os.fspath(path)
    check_roles(like, columns)
    clock = like.clock or ("wall" if time is None else "event")
    is_connect = _is_connect(checkpoint)
    if not is_connect:  # this process is the driver, so a wrong file can be refused before the query starts
        SavedWindow(file, like, clock).load()
        file = os.path.realpath(file)
    packed, token = PackedSketch(like.empty_like(), dumps), uuid.uuid4().hex

    def add_batch(batch: DataFrame, batch_id: int) -> None:
        def count(window: Trending) -> Trending:
            return _count(_select(batch, columns, window.key_type), Template(window, dumps, follow=True))

        call = _sink_call(batch, batch_id, checkpoint, is_connect, token)
        if not SavedWindow(file, packed.empty_like(), clock).add_once(call, count):
            _read_all(batch)

    return add_batch


def record(
    df: DataFrame,
    history: History,
    column: str | Column,
    weight: str | Column | None = None,
    time: str | Column | None = None,
    *,
    user: str | Column | None = None,
    group: str | Column | None = None,
    batch_id: int | str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> bool:
    """Count the rows on the executors, and add them to a history on the driver: all of them, or if it fails, none.

    Within `foreachBatch`, pass on the `batch_id`, and on Spark Connect the query's `checkpoint` too. In another job,
    `batch_id` may be any text, such as the date. A batch that was recorded before is skipped, and this returns False.
    """
    if not isinstance(history, History):
        raise TypeError(f"history must be a History, such as History('searches'), not {history!r}")
    if time is None:
        raise ValueError("a history needs every row's time: name a column as time=")
    if df.isStreaming:
        raise ValueError("a streaming DataFrame has no end to count to; call record() from foreachBatch()")
    columns = by_role(column, weight, time, user=user, group=group)
    zone = str(history.stats()["timezone"])
    rows = _select(df, columns | {"time": _epoch_seconds(df, time, zone)}, history.key_type)
    if not (batch_id is None or isinstance(batch_id, int)):
        batch_id = str(batch_id)
    entry, number = _entry_of(df, columns, history, batch_id, checkpoint)
    with _recording:
        history.flush()
        history._begin_writing(wait=is_remote())  # there, each query has a process of its own
        try:
            if entry and number <= int(history.metadata.get(entry, -1)):
                if not isinstance(batch_id, str):
                    _read_all(df)
                return False
            _record(rows.where(functions.col("time").isNotNull()), history, zone)
            history.metadata |= {entry: str(number)} if entry else {}
            history.flush()
        finally:
            history._drop_changes()
    return True


def _entry_of(
    df: DataFrame,
    columns: dict[Role, str | Column],
    history: History,
    batch_id: int | str | None,
    checkpoint: str | os.PathLike[str] | None,
) -> tuple[str | None, int]:
    """The entry of the metadata that tells whether this batch was recorded, and the number that it then has."""
    if batch_id is None or isinstance(batch_id, str):
        return batch_id and f"spark.batch.{batch_id}", 0
    call = _sink_call(df, batch_id, checkpoint, _is_connect(checkpoint), f"{df.semanticHash()} {columns}")
    return call.entry_in(os.path.realpath(history.path)), batch_id


def _epoch_seconds(df: DataFrame, time: str | Column, zone: str) -> Column:
    """A time without a zone is in this one, and not in the session's."""
    _resolve(df, "time", time, None)
    column = _named(time) if isinstance(time, str) else time
    kind = df.select(column).schema[0].dataType
    if isinstance(kind, types.TimestampNTZType | types.DateType):
        in_utc = functions.convert_timezone(functions.lit(zone), functions.lit("UTC"), column.cast("timestamp_ntz"))
        return (in_utc - functions.lit("1970-01-01").cast("timestamp_ntz")).cast("long")
    return functions.floor(column.cast("double"))


def _record(rows: DataFrame, history: History, zone: str) -> None:
    seconds, span = functions.col("time"), (0.0, -math.inf)
    if "user" in rows.columns and history.key_type:  # each task must know who has counted on these days
        earliest, latest = rows.select(functions.min(seconds), functions.max(seconds)).first()
        span = span if earliest is None else (earliest, latest)
    blank = partials.blank_copy(history, *span)

    def count_partition(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        def count(partial: History) -> None:
            for batch in itertools.chain(first, batches):
                count_batch(partial, dict(zip(batch.column_names, batch.columns, strict=True)))

        if first := list(itertools.islice(batches, 1)):
            number = pyarrow.array([TaskContext.get().partitionId()], pyarrow.int32())
            for name, data in partials.count_in_copy(blank, count):
                yield pyarrow.record_batch({"number": number, "name": [name], "data": [data]})

    within_calendar = functions.least(functions.greatest(seconds, functions.lit(EARLIEST)), functions.lit(LATEST))
    on_clocks = functions.from_utc_timestamp(functions.timestamp_seconds(within_calendar), zone)
    day = functions.floor(functions.unix_seconds(on_clocks) / DAY)
    share = functions.hash("column")
    if "user" in rows.columns:  # keys that differ here may be one key by the history's rules
        share = functions.when(functions.col("user").isNull(), share).otherwise(functions.hash("user"))
    shared_out = rows.repartition(day, functions.pmod(share, _SHARES_OF_A_DAY))
    files = shared_out.mapInArrow(count_partition, _FILES).persist(StorageLevel.DISK_ONLY)
    try:
        files.count()  # all tasks run at once, and then the driver takes one's files at a time
        partials.add_all(history, ((row.number, row.name, bytes(row.data)) for row in files.toLocalIterator()))
    finally:
        files.unpersist()


def _is_connect(checkpoint: str | os.PathLike[str] | None) -> bool:
    """For a stream's sink, which on Spark Connect must have been given the checkpoint."""
    if (is_connect := bool(is_remote())) and checkpoint is None:
        raise ValueError("on Spark Connect, pass the query's checkpointLocation as checkpoint=, to tell replays by")
    return is_connect


def _sink_call(
    batch: DataFrame, batch_id: int, checkpoint: str | os.PathLike[str] | None, is_connect: bool, sink: str
) -> SinkCall:
    """On Spark Connect each run of a query has a process of its own, and so needs no name."""
    run = None if is_connect else batch.sparkSession.sparkContext.getLocalProperty("spark.jobGroup.id")
    return SinkCall(f"spark.query.{_query_id(batch, checkpoint)}", run, batch_id, sink)


def _read_all(batch: DataFrame) -> None:
    """A stateful query commits only rows that are read, also those of a batch that is skipped."""
    batch.write.format("noop").mode("overwrite").save()


def _query_id(batch: DataFrame, checkpoint: str | os.PathLike[str] | None) -> str:
    """The id that a streaming query keeps for as long as it keeps its checkpoint."""
    session = batch.sparkSession
    if checkpoint is None:
        query = session.sparkContext.getLocalProperty("sql.streaming.queryId")
    else:
        query = session.read.json(os.path.join(checkpoint, "metadata"), schema="id string").first().id
    if query is None:
        raise RuntimeError("no streaming query is running this sink; pass it to writeStream.foreachBatch()")
    return str(query)


def _has_column(df: DataFrame, name: str) -> bool:
    """Spark ignores case by default, and words the error itself if it is set not to."""
    return name.lower() in map(str.lower, df.columns)


def _named(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def _resolve(df: DataFrame, role: Role, column: str | Column, key_type: type | None) -> Column:
    """The column, checked for its role, in a form that every executor reads alike."""
    if not isinstance(df, DataFrame):
        raise TypeError(f"df must be a pyspark.sql.DataFrame, not a {type(df).__module__}.{type(df).__name__}")
    if isinstance(column, str):
        if not _has_column(df, column):
            raise missing_column(column, df.columns)
        column = _named(column)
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


def _gather_repeats(rows: DataFrame) -> DataFrame:
    """All of one user's rows for one key in one partition, in order of time: a sketch sees no other's repeats."""
    gathered = rows.repartition("column", "user")
    return gathered.sortWithinPartitions("time") if "time" in rows.columns else gathered


def _count(rows: DataFrame, template: Template[S]) -> S:
    def count_partition(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        if partial := template.count(dict(zip(batch.column_names, batch.columns, strict=True)) for batch in batches):
            yield _partial_row(TaskContext.get().partitionId(), partial)

    def merge_group(
        group: tuple[pyarrow.Scalar, ...], batches: Iterator[pyarrow.RecordBatch]
    ) -> Iterator[pyarrow.RecordBatch]:
        partials = (partial.as_py() for batch in batches for partial in batch["partial"])
        yield _partial_row(group[0].as_py(), template.merge(partials))

    # Spark Connect cannot tell how many partitions there are, so the groups suit any number. Empty ones cost nothing.
    number = functions.col("number")
    rounds = [functions.floor(number / _FIRST_ROUND)] if template.nbytes > _LARGE else []
    rounds.append(functions.floor(number / _TO_DRIVER) % _TO_DRIVER)
    level = rows.mapInArrow(count_partition, _PARTIALS)
    for group in rounds:
        level = level.groupBy(group.alias("group")).applyInArrow(merge_group, _PARTIALS)
    return template.finish(partial.as_py() for partial in level.toArrow()["partial"])


def _partial_row(number: int, partial: bytes) -> pyarrow.RecordBatch:
    return pyarrow.record_batch({"number": pyarrow.array([number], pyarrow.int32()), "partial": [partial]})
