"""A DataFrame into a sketch, and a sketch's estimates into a DataFrame."""

import itertools
import operator
from collections.abc import Iterator

import pyarrow
from pyspark import TaskContext, __version__
from pyspark.cloudpickle import dumps
from pyspark.sql import Column, DataFrame, functions, types

from countmin.clusters.packed import PackedSketch, S
from countmin.clusters.partials import Template
from countmin.clusters.roles import Role, by_role, check_roles, require_sketch
from countmin.sketches.base import Sketch
from countmin.spark.columns import has_column, resolve, select_roles

_TO_DRIVER = 8  # the most partial sketches that the driver receives
_LARGE_BYTES = 8 << 20  # a sketch above this repays a second round of merging, which costs a job about 0.1 s
_FIRST_ROUND = 32  # how many such large sketches one task merges in the first round
PARTIALS = "number long, partial binary"  # the schema of rows that each hold a saved sketch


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
    rows = select_roles(df, columns, template.key_type)
    return count_rows(rows if user is None else _gather_repeats(rows), template)


def with_estimates(df: DataFrame, column: str | Column, sketch: Sketch, name: str = "estimate") -> DataFrame:
    """Return `df` with a column `name` of each key's estimate in `sketch` as it is now. A null key gets 0."""
    if not hasattr(functions, "arrow_udf"):
        raise ImportError(f"with_estimates needs PySpark 4.1, not {__version__}; call estimate_many in mapInArrow")
    require_sketch("sketch", sketch)
    keys = resolve(df, "column", column, sketch.key_type)
    if has_column(df, name):
        raise ValueError(f"there is a column {name!r} already; give the estimates another, as name='hits'")
    packed = PackedSketch(sketch, dumps)

    def estimate(batch: pyarrow.Array) -> pyarrow.Array:
        return packed.shared.estimate_many(batch)

    return df.withColumn(name, functions.arrow_udf(estimate, types.LongType())(keys))


def _gather_repeats(rows: DataFrame) -> DataFrame:
    """Put all of one user's rows for one key in one partition, in the order of time.

    Each partition has a sketch of its own, which can only find the repeats among its own rows.
    """
    gathered = rows.repartition("column", "user")
    return gathered.sortWithinPartitions("time") if "time" in rows.columns else gathered


def count_rows(rows: DataFrame, template: Template[S]) -> S:
    """Count each partition into a sketch on its executor, and merge those in rounds into one on the driver."""

    def count_partition(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        if partial := template.count(map(by_name, batches)):
            yield partial_row(TaskContext.get().partitionId(), partial)

    # Spark Connect cannot tell how many partitions there are, so the groups suit any number. Empty ones cost nothing.
    number = functions.col("number")
    rounds = [functions.floor(number / _FIRST_ROUND)] if template.nbytes > _LARGE_BYTES else []
    rounds.append(functions.floor(number / _TO_DRIVER) % _TO_DRIVER)
    level = rows.mapInArrow(count_partition, PARTIALS)
    for group in rounds:
        level = merged_by_number(level.withColumn("number", group), template)
    return template.finish(bytes(row.partial) for row in level.collect())


def merged_by_number(partials: DataFrame, template: Template[S]) -> DataFrame:
    """Merge the partial sketches that have the same number, on the executors, and return one row for each number."""

    def merge(batches: Iterator[pyarrow.RecordBatch]) -> Iterator[pyarrow.RecordBatch]:
        rows = (row for batch in batches for row in zip(batch["number"].to_pylist(), batch["partial"], strict=True))
        for number, alike in itertools.groupby(rows, operator.itemgetter(0)):
            yield partial_row(number, template.merge(partial.as_py() for _, partial in alike))

    return partials.repartition("number").sortWithinPartitions("number").mapInArrow(merge, PARTIALS)


def by_name(batch: pyarrow.RecordBatch) -> dict[Role, pyarrow.Array]:
    """Return the columns of a batch from `select_roles`, by their roles."""
    return dict(zip(batch.column_names, batch.columns, strict=True))


def partial_row(number: int, partial: bytes) -> pyarrow.RecordBatch:
    """Return a saved sketch as one row of the schema PARTIALS."""
    return pyarrow.record_batch({"number": pyarrow.array([number], pyarrow.int64()), "partial": [partial]})
