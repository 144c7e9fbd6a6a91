"""Sketches of Spark DataFrames and streams, in classic sessions and on Spark Connect. See docs/clusters.md."""

from countmin.errors import missing_extra

try:
    import pandas  # noqa: F401  # Spark's Arrow functions need it
    import pyspark  # noqa: F401
except ImportError as error:
    raise missing_extra("spark", error) from error

from countmin.spark.counting import sketch, with_estimates
from countmin.spark.recording import record
from countmin.spark.sinks import trending_sink

__all__ = ["record", "sketch", "trending_sink", "with_estimates"]
