"""A stream less its users' repeats, by the rule of a window: a row is a repeat if one of its user and key was counted
less than `once_per` before or after it.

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

from countmin._kernel.window.ring import FUTURE_LEEWAY
from countmin.text.units import MICROS_PER_SECOND
from countmin.trending.trending import Trending

KEY, TIME = "countmin_key", "countmin_time"
_SHARDS = 256  # a checkpoint depends on it; each costs a batch one call of Python


def is_ahead(time: Column) -> Column:
    """Whether a window would take this time for one from the future."""
    return time.cast("double") > functions.current_timestamp().cast("double") + FUTURE_LEEWAY / MICROS_PER_SECOND


def ahead_as_now(time: Column) -> Column:
    return functions.when(is_ahead(time), functions.current_timestamp()).otherwise(time.cast("timestamp"))


def without_repeats(stream: DataFrame, key: Column, user: Column, time: Column, like: Trending) -> DataFrame:
    """The rows that count, in the columns KEY and TIME. A row without a user always does."""
    key_type, spelling = stream.select(key).schema[0].dataType, like.rules.spelling
    key, user, time = (
        key.cast("string"),
        functions.coalesce(user.cast("string"), functions.lit("")),
        time.cast("timestamp"),
    )
    spelled = functions.udf(lambda text: text and spelling(text))(key) if like.rules.shapes_keys else key
    rows, is_anonymous = stream.where(key.isNotNull() & time.isNotNull()), user.isin("", "-")
    # Only bytes and whole numbers pass through pandas, which changes neither.
    kept = [key.cast("binary").alias("key"), functions.unix_micros(time).alias("time")]
    known = rows.where(~is_anonymous).select(
        *kept,
        functions.xxhash64(spelled, user).alias("pair"),
        functions.unix_micros(ahead_as_now(time)).alias("moment"),
    )
    shards = known.withColumn("shard", functions.pmod("pair", functions.lit(_SHARDS))).groupBy("shard")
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
    once_per: int, window: int, shard: object, parts: Iterable[pandas.DataFrame], state: GroupState
) -> Iterator[pandas.DataFrame]:
    """Give a shard's rows of one batch that count. A pair is kept while a row in the window could repeat it."""
    rows = pandas.concat(parts, ignore_index=True).sort_values(["moment", "time"])
    pairs, moments = (numpy.frombuffer(column, "<i8") for column in (state.get if state.exists else (b"", b"")))
    recur = numpy.isin(pairs, rows["pair"])
    counted = rows[
        _are_new(_sightings(rows["pair"], rows["moment"]), _sightings(pairs[recur], moments[recur]), once_per)
    ]
    pairs, moments = numpy.append(pairs, counted["pair"]), numpy.append(moments, counted["moment"])
    believable = rows["time"][rows["time"] == rows["moment"]]  # a wrong clock must not make it forget
    if len(believable):
        recent = moments > believable.max() - window - once_per
        pairs, moments = pairs[recent], moments[recent]
    state.update((pairs.astype("<i8").tobytes(), moments.astype("<i8").tobytes()))
    yield counted[["key", "time"]]


def _sightings(pairs: Any, moments: Any) -> Iterator[tuple[int, int]]:
    return zip(pairs.tolist(), moments.tolist(), strict=True)


def _are_new(rows: Iterable[tuple[int, int]], earlier: Iterable[tuple[int, int]], once_per: int) -> list[bool]:
    """For each pair and moment of `rows`, in the order of time, whether it counts after those of `earlier` have."""
    counted_before, counted_last, verdicts = defaultdict[int, list[int]](list), dict[int, int](), []
    for pair, moment in earlier:
        counted_before[pair].append(moment)
    for pair, moment in rows:
        is_repeat = pair in counted_last and moment - counted_last[pair] < once_per
        is_repeat = is_repeat or any(abs(moment - other) < once_per for other in counted_before.get(pair, ()))
        if not is_repeat:
            counted_last[pair] = moment
        verdicts.append(not is_repeat)
    return verdicts
