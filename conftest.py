"""The adapters' docstrings are tests only where their engines are installed."""

from importlib.util import find_spec

ENGINES = {"src/countmin/spark": "pyspark", "src/countmin/dask.py": "dask"}
collect_ignore = [module for module, engine in ENGINES.items() if not find_spec(engine)]
