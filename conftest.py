"""The docstrings of the modules that import an extra are tests only where that is installed."""

from importlib.util import find_spec

NEEDS = {
    "src/countmin/spark": "pyspark",
    "src/countmin/dask.py": "dask",
    "src/countmin/limits.py": "limits",
    "src/countmin/readers/kafka": "confluent_kafka",
}
collect_ignore = [path for path, package in NEEDS.items() if not find_spec(package)]
