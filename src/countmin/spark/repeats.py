"""Drops the repeats of users from a stream, by the rule of a window.

A row is a repeat if one with its user and key was counted less than `once_per` before or after it.

Spark's own deduplication cannot do that. It keeps one row of a pair in a batch of any length, and drops late rows. So
the pairs are hashed into shards, and each shard's state has the pairs that it counted, with their times.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy
import pandas
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout

from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin.text.units import MICROS_PER_SECOND
from countmin.trending.trending import Trending

KEY = "countmin_key"  # the two columns of a stream without repeats
TIME = "countmin_time"
_SHARDS = 256  # a checkpoint depends on it; each costs a batch one call of Python


def _is_ahead(time: Column) -> Column:
    """Return whether a window would take this time for one from the future."""
    return time.cast("double") > functions.current_timestamp().cast("double") + FUTURE_LEEWAY / MICROS_PER_SECOND


def ahead_as_now(time: Column) -> Column:
    """Return the times as timestamps, with the present in place of any from the future."""
    return functions.when(_is_ahead(time), functions.current_timestamp()).otherwise(time.cast("timestamp"))


def without_repeats(stream: DataFrame, key: Column, user: Column, time: Column, like: Trending) -> DataFrame:
    """Return the rows that count, in the columns KEY and TIME. A row without a user always does."""
    key_type = stream.select(key).schema[0].dataType
    key = key.cast("string")
    user = functions.coalesce(user.cast("string"), functions.lit(""))
    time = time.cast("timestamp")
    spelling = like.rules.spelling
    spelled = functions.udf(lambda text: text and spelling(text))(key) if like.rules.shapes_keys else key
    rows = stream.where(key.isNotNull() & time.isNotNull())
    is_anonymous = user.isin("", "-")
    # Only bytes and whole numbers pass through pandas, which changes neither.
    kept = [key.cast("binary").alias("key"), functions.unix_micros(time).alias("time")]
    with_user = rows.where(~is_anonymous).select(
        *kept,
        functions.xxhash64(spelled, user).alias("pair"),
        functions.unix_micros(ahead_as_now(time)).alias("moment"),  # the time at which it counts
    )
    shards = with_user.withColumn("shard", functions.pmod("pair", functions.lit(_SHARDS))).groupBy("shard")
    counted = shards.applyInPandasWithState(
        partial(_count_shard, round(like.once_per * MICROS_PER_SECOND), round(like.window * MICROS_PER_SECOND)),
        outputStructType="key binary, time long",
        stateStructType="pairs binary, moments binary",
        outputMode="append",
        timeoutConf=GroupStateTimeout.NoTimeout,
    )
    return counted.union(rows.where(is_anonymous).select(*kept)).select(
        functions.col("key").cast("string").cast(key_type).alias(KEY), functions.timestamp_micros("time").alias(TIME)
    )


def _count_shard(
    once_per_micros: int, window_micros: int, shard: object, parts: Iterable[pandas.DataFrame], state: GroupState
) -> Iterator[pandas.DataFrame]:
    """Yield those of a shard's rows in one batch that count, and add them to its state.

    The state keeps a pair for as long as a row in the window could repeat it.
    """
    rows = pandas.concat(parts, ignore_index=True).sort_values(["moment", "time"])
    saved = state.get if state.exists else (b"", b"")
    pairs, moments = (numpy.frombuffer(column, "<i8") for column in saved)
    recur = numpy.isin(pairs, rows["pair"])
    earlier = _sightings(pairs[recur], moments[recur])
    counted = rows[_are_new(_sightings(rows["pair"], rows["moment"]), earlier, once_per_micros)]
    pairs = numpy.append(pairs, counted["pair"])
    moments = numpy.append(moments, counted["moment"])
    believable = rows["time"][rows["time"] == rows["moment"]]  # a time from the future must not make the state forget
    if len(believable):
        recent = moments > believable.max() - window_micros - once_per_micros
        pairs, moments = pairs[recent], moments[recent]
    state.update((pairs.astype("<i8").tobytes(), moments.astype("<i8").tobytes()))
    yield counted[["key", "time"]]


def _sightings(pairs: Any, moments: Any) -> Iterator[tuple[int, int]]:
    return zip(pairs.tolist(), moments.tolist(), strict=True)


def _are_new(rows: Iterable[tuple[int, int]], earlier: Iterable[tuple[int, int]], once_per_micros: int) -> list[bool]:
    """Return whether each pair and moment of `rows`, which are sorted by time, counts after the `earlier` ones."""
    counted_earlier: defaultdict[int, list[int]] = defaultdict(list)
    for pair, moment in earlier:
        counted_earlier[pair].append(moment)
    last_counted: dict[int, int] = {}  # among `rows`
    verdicts = []
    for pair, moment in rows:
        is_repeat = pair in last_counted and moment - last_counted[pair] < once_per_micros
        is_repeat = is_repeat or any(abs(moment - other) < once_per_micros for other in counted_earlier.get(pair, ()))
        if not is_repeat:
            last_counted[pair] = moment
        verdicts.append(not is_repeat)
    return verdicts
