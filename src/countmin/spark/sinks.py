"""A stream into a saved window or a board, each batch once."""

import os
import uuid
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import pyarrow
import pyarrow.compute
from pyspark import StorageLevel
from pyspark.cloudpickle import dumps
from pyspark.sql import Column, DataFrame, functions, types

from countmin.client.client import Client
from countmin.clusters.packed import PackedSketch
from countmin.clusters.partials import Template
from countmin.clusters.roles import Role, by_role, check_roles
from countmin.clusters.saved_window import SavedWindow
from countmin.clusters.sink_calls import SinkCall
from countmin.spark import repeats
from countmin.spark.batches import on_connect, read_all, sink_call
from countmin.spark.columns import resolve, select_roles
from countmin.spark.counting import PARTIALS, by_name, count_rows, merged_by_number, partial_row
from countmin.text.zones import name_of_zone
from countmin.trending.trending import Trending

_MOST_SKETCHES = 10**6  # of one batch; a board knows each by a number that is made of the batch's and its own


def trending_sink(
    path: str | os.PathLike[str] | Client,
    column: str | Column,
    like: Trending | None = None,
    weight: str | Column | None = None,
    time: str | Column | None = None,
    *,
    user: str | Column | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> "TrendingSink":
    """Return a function for `foreachBatch` that adds each batch to a Client's board, or to a window saved at `path`.

    A file is on the driver, and is like `like`. A board gives its own window. Either stores each query's last batch
    id with the counts, so a batch that Spark replays counts once. Spark Connect does not tell a sink its query's id,
    so there `checkpoint` must be the query's checkpointLocation.

    A time without a zone is in the board's, or if there is none in the session's.

    With `user`, write the stream that the sink's `without_repeats(stream)` gives.
    """
    if not (isinstance(like, Trending) or (like is None and isinstance(path, Client))):
        raise TypeError(f"like must be a Trending, such as Trending(window='1h'), not {like!r}")
    if user is not None and (time is None or weight is not None):
        raise ValueError("a row with a user counts once in some time, so user= needs time=, and takes no weight=")
    zone = None
    if isinstance(path, Client):
        like = path.empty_like()
        zone = name_of_zone(of_board) if (of_board := path.timezone) else None
    assert like is not None
    return TrendingSink(path, like, by_role(column, weight, time), user, checkpoint, zone)


class TrendingSink:
    """The function that `trending_sink` returns. On Spark Connect it is pickled, and called in another process."""

    def __init__(
        self,
        target: str | os.PathLike[str] | Client,
        like: Trending,
        columns: dict[Role, str | Column],
        user: str | Column | None,
        checkpoint: str | os.PathLike[str] | None,
        zone: str | None,
    ) -> None:
        check_roles(like, columns)
        self._zone = zone
        self._target = target if isinstance(target, Client) else os.fspath(target)
        self._columns = columns
        self._user = user
        self._checkpoint = checkpoint
        self._clock = like.clock or ("event" if "time" in columns else "wall")
        self._is_connect = on_connect(checkpoint)
        if isinstance(self._target, str) and not self._is_connect:  # this is the driver, so a wrong file shows now
            SavedWindow(self._target, like, self._clock).load()
            self._target = os.path.realpath(self._target)
        self._like = PackedSketch(like.empty_like(), dumps)
        self._name = uuid.uuid4().hex  # tells this sink from others of the same query

    def without_repeats(self, stream: DataFrame) -> DataFrame:
        """Return the stream's keys and times, less each user's repeats within `once_per`, for this sink to read."""
        if self._user is None:
            raise ValueError("repeats are those of a user; name the users' column as user= of trending_sink")
        key = resolve(stream, "column", self._columns["column"], None)
        user = resolve(stream, "user", self._user, None)
        time = resolve(stream, "time", self._columns["time"], None, self._zone)
        return repeats.without_repeats(stream, key, user, time, self._like.empty_like())

    def __call__(self, batch: DataFrame, batch_id: int) -> None:
        if self._user is not None and repeats.KEY not in batch.columns:
            raise ValueError("with user=, the stream must be that of the sink's without_repeats(stream)")
        columns = self._columns if self._user is None else by_role(repeats.KEY, None, repeats.TIME)
        call = sink_call(batch, batch_id, self._checkpoint, self._is_connect, self._name)
        if isinstance(self._target, Client):
            self._add_to_board(self._target, select_roles(batch, columns, None, self._zone), call)
            return

        def count(window: Trending) -> Trending:
            return count_rows(select_roles(batch, columns, window.key_type), Template(window, dumps, follow=True))

        if not SavedWindow(self._target, self._like.empty_like(), self._clock).add_once(call, count):
            read_all(batch)

    def _add_to_board(self, client: Client, rows: DataFrame, call: SinkCall) -> None:
        """Count a batch into sketches, and merge those into the board, oldest first.

        The board may reach back further than one window, so each window's length of the batch has its own sketch.
        """
        like = self._like.empty_like()
        if isinstance(rows.schema["column"].dataType, types.IntegralType):
            rows = rows.withColumn("column", functions.col("column").cast("string"))
        if "time" in rows.columns:
            time = functions.col("time")
            rows = rows.withColumn("number", functions.floor(time.cast("double") / like.window)).dropna(subset="number")
            rows = rows.withColumn("time", repeats.ahead_as_now(time))  # second, so that a replay has the same numbers
        else:
            rows = rows.withColumn("number", functions.lit(0))
        sketches = _counted_by_number(rows, Template(like, dumps)).persist(StorageLevel.DISK_ONLY)
        try:
            for place, number in enumerate(sorted(row.number for row in sketches.select("number").collect())):
                window = Trending.from_bytes(sketches.where(functions.col("number") == number).first().partial)
                client.merge(window, source=call.entry_in(repr(client)), batch=call.batch * _MOST_SKETCHES + place)
        finally:
            sketches.unpersist()


def _counted_by_number(rows: DataFrame, template: Template[Trending]) -> DataFrame:
    """Count the rows of each number into a sketch of their own, and return one row for each number."""

    def count(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        parts = (
            (number.as_py(), batch.filter(pyarrow.compute.equal(batch["number"], number)))
            for batch in batches
            for number in batch["number"].unique()
        )
        for number, alike in groupby(parts, itemgetter(0)):
            yield partial_row(number, template.count(by_name(part) for _, part in alike))

    return merged_by_number(rows.sortWithinPartitions("number").mapInArrow(count, PARTIALS), template)
