"""Sketches of Dask DataFrames, Series and bags. See docs/clusters.md."""

from collections.abc import Hashable, Iterable
from datetime import UTC, date, datetime, tzinfo
from reprlib import repr as brief
from typing import Any

import pyarrow

from countmin.clusters.partials import Batch, Template
from countmin.clusters.roles import Family, Role, by_role, check_roles, check_type, missing_column
from countmin.clusters.zone import LocalZone
from countmin.errors import missing_extra
from countmin.sketches.base import Sketch
from countmin.sketches.columns import looks_like_counts

try:
    import numpy
    import pandas
    from cloudpickle import dumps
    from dask import delayed
    from dask.bag import Bag
    from dask.dataframe import DataFrame, Series
    from dask.dataframe.utils import has_known_categories
    from dask.delayed import Delayed
    from toolz import partition_all
except ImportError as error:
    raise missing_extra("dask", error) from error

__all__ = ["sketch"]

_FAN_IN = 8  # partial sketches that one task merges
_BAG_BATCH = 1 << 14  # items of a bag that are in memory at a time
_FAMILIES: dict[Family, tuple[str, ...]] = {  # by the names of pyarrow's type tests
    "text": ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "fixed_size_binary"),
    "integer": ("integer",),
    "float": ("float32", "float64"),
    "time": ("timestamp", "date"),
    "unknown": ("null",),
}


def sketch(
    collection: DataFrame | Series | Bag,
    like: Sketch,
    column: Hashable = None,
    weight: Hashable = None,
    time: Hashable = None,
    *,
    distinct: Hashable = None,
    user: Hashable = None,
    group: Hashable = None,
) -> Delayed:
    """A lazy sketch with the class and parameters of `like`, whose own counts play no part. `compute()` fills it.

    `column` has the keys, `weight` their counts, `time` their times for a Trending, and `distinct` the items that a
    TopDistinct counts. For a DataFrame each names a column or the index. For a bag each is a field of its items, or a
    function of one. A Series, and a bag without `column`, are the keys themselves. A row with a null in any of these
    is skipped.

    With `user`, a Trending counts each user once for a key in each `once_per`. That takes a DataFrame, and a shuffle.
    `group` has the groups of a TopGroups, and a null there is the empty group.
    """
    columns = by_role(column, weight, time, distinct, user, group)
    check_roles(like, columns)
    template = Template(like, dumps)
    zone = UTC if time is None else LocalZone()  # of times that have none: this machine's, wherever the workers are
    if isinstance(collection, Bag):
        if user is not None:
            raise TypeError("user= needs a shuffle, to bring each user's rows together; pass bag.to_dataframe()")
        parts = collection.map_partitions(_count_items, template, columns, zone)
    elif isinstance(collection, DataFrame | Series):
        frame, columns = _select(collection, columns, template.key_type)
        if user is not None:  # a partition's sketch sees no repeats but its own
            frame = frame.shuffle(list(dict.fromkeys([columns["column"], user])), ignore_index=True)
        parts = frame.map_partitions(_count_frame, template, columns, zone, meta=(None, object))
    else:
        given = f"{type(collection).__module__}.{type(collection).__name__}"
        raise TypeError(
            f"collection must be a Dask DataFrame, Series or Bag, not a {given}; update() counts local data"
        )

    level = parts.to_delayed()
    while len(level) > _FAN_IN:
        level = [delayed(_merge)(template, *some) for some in partition_all(_FAN_IN, level)]
    return delayed(_finish)(template, *level)


def _merge(template: Template[Sketch], *parts: Iterable[bytes]) -> list[bytes]:
    return [template.merge(partial for (partial,) in parts)]


def _finish(template: Template[Sketch], *parts: Iterable[bytes]) -> Sketch:
    return template.finish(partial for (partial,) in parts)


def _select(
    frame: DataFrame | Series, columns: dict[Role, Hashable], key_type: type | None
) -> tuple[DataFrame, dict[Role, Hashable]]:
    """A DataFrame of only the columns to count, each checked for its role, and their names in it."""
    if isinstance(frame, Series):
        if list(columns) == ["column"] and looks_like_counts(frame._meta):
            raise TypeError(
                "this numeric Series s has a named index, so it looks like counts by key: pass s.reset_index() with "
                "column= and weight=, or s.to_frame() if its values are the keys"
            )
        frame = frame.to_frame()
    if columns["column"] is None:
        if len(frame.columns) != 1:
            raise ValueError(f"name the keys' column as column=; the columns are {list(frame.columns)}")
        columns = {**columns, "column": frame.columns[0]}
    for role, name in columns.items():
        if not (numpy.isscalar(name) or isinstance(name, tuple)):
            raise TypeError(f"{role} must be a column's name, not a {type(name).__name__}; assign() it to the frame")
        if name not in frame.columns:
            if name not in frame._meta.index.names:
                raise missing_column(name, frame.columns)
            frame = frame.reset_index()
        values = frame._meta[name]
        check_type(role, name, values.dtype, _family(values), key_type)
    return frame[list(dict.fromkeys(columns.values()))], columns


def _family(values: pandas.Series | pandas.Index) -> Family:
    if isinstance(values.dtype, pandas.CategoricalDtype):
        return _family(values.cat.categories) if has_known_categories(values) else "unknown"
    try:
        arrow_type = pyarrow.array(values[:0]).type
    except pyarrow.ArrowException:
        return "other"
    if pyarrow.types.is_dictionary(arrow_type):
        arrow_type = arrow_type.value_type
    for family, tests in _FAMILIES.items():
        if any(getattr(pyarrow.types, f"is_{test}")(arrow_type) for test in tests):
            return family
    return "other"


def _count_frame(
    frame: pandas.DataFrame, template: Template[Sketch], columns: dict[Role, Hashable], zone: tzinfo
) -> pandas.Series:
    batch = {role: frame[name].reset_index(drop=True).rename(None) for role, name in columns.items()}
    if "time" in batch:
        batch["time"] = _column_in_zone(batch["time"], zone)
        if "user" in batch:  # the shuffle lost their order
            order = batch["time"].sort_values(kind="stable").index
            batch = {role: values[order] for role, values in batch.items()}
    return pandas.Series([template.count([batch] if len(frame) else [])], dtype=object)


def _column_in_zone(times: pandas.Series, zone: tzinfo) -> pandas.Series:
    if isinstance(times.dtype, pandas.CategoricalDtype):
        times = pandas.Series(times.to_numpy())
    if times.dtype == object:
        return pandas.Series([_in_zone(moment, zone) for moment in times], dtype=object)
    if _family(times) != "time":
        return times
    if pyarrow.types.is_timestamp(arrow_type := pyarrow.array(times[:0]).type) and arrow_type.tz:
        return times
    local = times.astype("datetime64[us]")
    quarters = local.dt.floor("15min")  # zones change on quarters of an hour
    offsets = {quarter: zone.utcoffset(quarter.to_pydatetime()) for quarter in quarters.dropna().unique()}
    return (local - quarters.map(offsets).astype("timedelta64[us]")).dt.tz_localize("UTC")


def _in_zone(moment: Any, zone: tzinfo) -> Any:
    if isinstance(moment, numpy.datetime64):
        moment = moment.astype("datetime64[us]").item()
    elif type(moment) is date:
        moment = datetime(moment.year, moment.month, moment.day)
    return moment.replace(tzinfo=zone) if isinstance(moment, datetime) and moment.tzinfo is None else moment


def _count_items(
    items: Iterable[Any], template: Template[Sketch], columns: dict[Role, Hashable], zone: tzinfo
) -> list[bytes]:
    def batch(some: tuple[Any, ...]) -> Batch:
        picked = {
            role: some if name is None else [_pick(item, name) for item in some] for role, name in columns.items()
        }
        if "time" in picked:
            picked["time"] = [_in_zone(moment, zone) for moment in picked["time"]]
        return {role: numpy.fromiter(values, object) for role, values in picked.items()}  # columns: None is skipped

    return [template.count(map(batch, partition_all(_BAG_BATCH, items)))]


def _pick(item: Any, field: Hashable) -> Any:
    if callable(field):
        return field(item)
    try:
        return None if item is None else item[field]
    except (LookupError, TypeError):
        way_out = "where items may lack it, pass a function that gives None for those"
        raise ValueError(f"the item {brief(item)} has no field {field!r}; {way_out}") from None
