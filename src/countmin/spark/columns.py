"""The columns of a job, checked for their roles before it starts."""

from pyspark.sql import Column, DataFrame, functions, types

from countmin.clusters.roles import Family, Role, check_type, missing_column

_FAMILIES: dict[Family, tuple[type, ...]] = {
    "text": (types.StringType, types.CharType, types.VarcharType, types.BinaryType),
    "integer": (types.IntegralType,),
    "time": (types.TimestampType, types.TimestampNTZType, types.DateType),
    "unknown": (types.NullType,),
}


def _is_sparks(value: object, name: str) -> bool:
    """Return whether a value is of PySpark's class of this name.

    `isinstance` would not do: before Spark 4, the classes of Spark Connect share only names with the classic ones.
    """
    return any(kind.__name__ == name and kind.__module__.startswith("pyspark.sql.") for kind in type(value).__mro__)


def has_column(df: DataFrame, name: str) -> bool:
    """Return whether there is such a column, ignoring case as Spark does unless it is set not to."""
    return name.lower() in map(str.lower, df.columns)


def named(name: str) -> Column:
    """Return the top-level column of this very name, whatever dots or other marks it has."""
    return functions.col("`" + name.replace("`", "``") + "`")


def resolve(df: DataFrame, role: Role, column: str | Column, key_type: type | None, zone: str | None = None) -> Column:
    """Check a column for its role, and return it in a form that every executor reads alike.

    A time without a zone is in `zone`, or else in the session's, and never in that of an executor.
    """
    if not _is_sparks(df, "DataFrame"):
        raise TypeError(f"df must be a pyspark.sql.DataFrame, not a {type(df).__module__}.{type(df).__name__}")
    if isinstance(column, str):
        if not has_column(df, column):
            raise missing_column(column, df.columns)
        column = named(column)
    elif not _is_sparks(column, "Column"):
        raise TypeError(f"{role} must be a column's name or a Column, not {column!r}")
    (field,) = df.select(column).schema
    family: Family = next((each for each in _FAMILIES if isinstance(field.dataType, _FAMILIES[each])), "other")
    if role == "time" and isinstance(field.dataType, types.FractionalType):
        return column.cast("double")
    check_type(role, field.name, field.dataType.simpleString(), family, key_type)
    if zone and isinstance(field.dataType, types.TimestampNTZType | types.DateType):
        return _in_zone(column, zone)
    return column.cast("timestamp") if family == "time" else column


def _in_zone(column: Column, zone: str) -> Column:
    """Return the timestamps at which a zone's clocks showed these times. The session's zone plays no part."""
    in_utc = functions.convert_timezone(functions.lit(zone), functions.lit("UTC"), column.cast("timestamp_ntz"))
    since_epoch = in_utc - functions.lit("1970-01-01").cast("timestamp_ntz")
    return functions.timestamp_seconds(since_epoch.cast("decimal(18, 6)"))


def select_roles(
    df: DataFrame, columns: dict[Role, str | Column], key_type: type | None, zone: str | None = None
) -> DataFrame:
    """Return only the columns to count, each as `resolve` gives it, and named by its role."""
    resolved = [resolve(df, role, column, key_type, zone).alias(role) for role, column in columns.items()]
    if df.isStreaming:
        raise ValueError("a streaming DataFrame has no end to count to; use trending_sink() with foreachBatch()")
    return df.select(resolved)
