"""The peak memory of `countmin top` on a file, and on one of ten times its rows."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from bench.files import inputs, top
from bench.files.commands import countmin, megabytes
from bench.harness import SCRATCH, Table, against, run_process

FILES = {
    name.replace("top", "memory"): (file.title, file.path, file.options)
    for name, file in top.FILES.items()
    if file.path is not inputs.duckdb_parquet
}
FILES["memory-log"] = ("Access log, 5 million lines", inputs.access_log, ())
MOST_MEGABYTES = {"memory-lines": 64, "memory-parquet": 150}  # and 100 for the others
ROWS = tuple(FILES)


def write_tenfold(path: Path, tenfold: Path) -> None:
    """A text file ten times over. Parquet cannot be joined so, and gets ten hours of searches."""
    if path.suffix == ".parquet":
        inputs.write_parquet(tenfold, hours=10)
        return
    with tenfold.open("wb") as whole:
        for _ in range(10):
            with path.open("rb") as part:
                shutil.copyfileobj(part, whole, 1 << 20)


def run(rows: Sequence[str]) -> Iterator[Table]:
    table = Table("Peak memory of `countmin top` as the file grows", ["File", "Peak MB", "At 10x the rows", "Target"])
    for row in rows:
        title, file, options = FILES[row]
        small = run_process(countmin("top", file(), *options))
        with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:  # up to 11 GB
            write_tenfold(file(), tenfold := Path(folder, file().name))
            large = run_process(countmin("top", tenfold, *options))
        peak = max(small.peak_bytes, large.peak_bytes) / 1e6
        target = against(peak, MOST_MEGABYTES.get(row, 100), " MB", at_most=True)
        table.add(title, megabytes(small), megabytes(large), target)
    yield table
