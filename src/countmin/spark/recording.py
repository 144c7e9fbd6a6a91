"""A DataFrame into a history."""

import itertools
import math
import os
import threading
from collections.abc import Iterator

import pyarrow
from pyspark import StorageLevel, TaskContext
from pyspark.sql import Column, DataFrame, functions, types
from pyspark.sql.utils import is_remote

from countmin.clusters.partials import count_batch
from countmin.clusters.roles import Role, by_role
from countmin.history import partials
from countmin.history.access import WriteAccess
from countmin.history.columns import UNNAMED, CountedColumns, checked
from countmin.history.history import History
from countmin.spark.batches import on_connect, read_all, sink_call
from countmin.spark.columns import named, resolve, select_roles
from countmin.spark.counting import by_name
from countmin.text.units import DAY
from countmin.timeline.calendar import EARLIEST, LATEST

_FILES = "number integer, name string, data binary"
_SHARES_OF_A_DAY = 8  # the most tasks that count one day of a history; the driver merges a partial day from each
_recording = threading.Lock()  # a history has one writer, and queries are threads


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
    renamed: bool = False,
) -> bool:
    """Count the rows on the executors, and add them to a history on the driver: all of them, or if it fails, none.

    Within `foreachBatch`, pass on the `batch_id`, and on Spark Connect the query's `checkpoint` too. In another job,
    `batch_id` may be any text, such as the date. A batch that was recorded before is skipped, and this returns False.
    The columns must be those of the earlier rows, unless `renamed` says that they only have other names.
    """
    if not isinstance(history, History):
        raise TypeError(f"history must be a History, such as History('searches'), not {history!r}")
    if time is None:
        raise ValueError("a history needs every row's time: name a column as time=")
    if df.isStreaming:
        raise ValueError("a streaming DataFrame has no end to count to; call record() from foreachBatch()")
    columns = by_role(column, weight, time, user=user, group=group)
    zone = str(history.stats()["timezone"])
    rows = select_roles(df, columns | {"time": _epoch_seconds(df, time, zone)}, history.key_type)
    if not (batch_id is None or isinstance(batch_id, int)):
        batch_id = str(batch_id)
    entry, number = _entry_of(df, columns, history, batch_id, checkpoint)
    access = WriteAccess(history)
    with _recording:
        history.flush()
        writer = access.begin_writing(wait=is_remote())  # there, each query has a process of its own
        try:
            if entry and number <= int(history.metadata.get(entry, -1)):
                if not isinstance(batch_id, str):
                    read_all(df)
                return False
            given = CountedColumns(*map(_names_of, (column, user, weight, group)))
            counted = checked(writer.manifest.columns, given, renamed, history.path)
            _record(rows.where(functions.col("time").isNotNull()), history, zone)
            writer.note_columns(counted if history.key_type else ())
            history.metadata |= {entry: str(number)} if entry else {}
            history.flush()
        finally:
            access.stop_writing()
    return True


def _names_of(column: str | Column | None) -> tuple[str, ...]:
    return () if column is None else (column if isinstance(column, str) else UNNAMED,)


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
    call = sink_call(df, batch_id, checkpoint, on_connect(checkpoint), f"{df.semanticHash()} {columns}")
    return call.entry_in(os.path.realpath(history.path)), batch_id


def _epoch_seconds(df: DataFrame, time: str | Column, zone: str) -> Column:
    """A time without a zone is in this one, and not in the session's."""
    resolve(df, "time", time, None)
    column = named(time) if isinstance(time, str) else time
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
                count_batch(partial, by_name(batch))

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
