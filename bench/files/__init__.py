"""The commands as whole processes, beside DuckDB, ClickHouse, Polars, xan and the shell, on files in the page cache.

`inputs` writes the files, `commands` runs and times the contenders, and each other module measures one job.
"""

import compileall
import importlib.resources
from collections.abc import Collection, Iterator

from bench.files import everyday, memory, start, top, windows
from bench.harness import Table

JOBS = (top, windows, everyday, start, memory)
ROWS = tuple(name for job in JOBS for name in job.ROWS)


def compile_packages() -> None:
    """Compile the contenders' Python files, as pip does when it installs them."""
    for package in ("countmin", "click", "pyarrow", "duckdb", "chdb", "polars"):
        compileall.compile_dir(str(importlib.resources.files(package)), quiet=2)


def run(rows: Collection[str] = ROWS) -> Iterator[Table]:
    compile_packages()
    for job in JOBS:
        if chosen := [name for name in job.ROWS if name in rows]:
            yield from job.run(chosen)
