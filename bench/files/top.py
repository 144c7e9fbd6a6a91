"""`countmin top` on each kind of file."""

import shlex
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.files import inputs
from bench.files.commands import (
    accuracy,
    clickhouse,
    countmin,
    duckdb,
    duckdb_exact,
    megabytes,
    polars_exact,
    race,
    sort_and_count,
    xan,
)
from bench.harness import Process, Table, against

OURS = "`countmin top`"
EXACT = "DuckDB `GROUP BY`"
APPROXIMATE = "DuckDB `approx_top_k`"
CLICKHOUSE = "ClickHouse `topK`"
POLARS = "Polars `group_by`"
XAN = "xan `frequency --approx`"
FASTEST = "the fastest"

SCAN_CSV, SCAN_JSON, SCAN_PARQUET = "pl.scan_csv('{}')", "pl.scan_ndjson('{}')", "pl.scan_parquet('{}')"
XAN_CSV = ("--select", "query", "--parallel")


class File(NamedTuple):
    title: str
    path: Callable[[], Path]
    key: str | None
    clickhouse_format: str
    targets: dict[str, float]  # the least speed-up over a peer
    polars_scan: str
    xan_options: tuple[str, ...] | None = None  # if it reads the format
    duckdb_rows: str = "'{}'"

    @property
    def options(self) -> tuple[str, ...]:
        return ("--key", self.key) if self.key else ()


FILES = {
    "top-csv": File("CSV", inputs.plain_csv, "query", "CSVWithNames", {FASTEST: 2}, SCAN_CSV, XAN_CSV),
    "top-quoted": File(
        "CSV, all quoted, Chinese keys", inputs.quoted_csv, "query", "CSVWithNames", {EXACT: 1}, SCAN_CSV, XAN_CSV
    ),
    "top-gzip": File(
        "CSV, gzipped",
        inputs.gzipped_csv,
        "query",
        "CSVWithNames",
        {FASTEST: 1.2},
        SCAN_CSV,
        ("--select", "query"),  # it cannot read a gzipped file in parallel
    ),
    "top-jsonl": File("JSON Lines", inputs.json_lines, "query", "JSONEachRow", {FASTEST: 1.5}, SCAN_JSON),
    "top-nested": File(
        "Nested JSON, 2 million rows",
        inputs.nested_json,
        "request.query",
        "JSONEachRow",
        {EXACT: 1},
        SCAN_JSON + ".select(pl.col('request').struct.field('query').alias('request.query'))",
    ),
    "top-parquet": File("Parquet, by pyarrow", inputs.parquet, "query", "Parquet", {FASTEST: 1}, SCAN_PARQUET),
    "top-parquet-duckdb": File(
        "Parquet, by DuckDB", inputs.duckdb_parquet, "query", "Parquet", {CLICKHOUSE: 1}, SCAN_PARQUET
    ),
    "top-parquet-few": File(
        "The same, a column of 30 values", inputs.duckdb_parquet, "region", "Parquet", {EXACT: 1}, SCAN_PARQUET
    ),
    "top-lines": File(
        "50 million lines",
        inputs.lines,
        None,
        "LineAsString",
        {FASTEST: 2, APPROXIMATE: 2.5},
        "pl.scan_csv('{}', has_header=False, new_columns=['line'])",
        ("--no-headers", "--parallel"),
        "read_csv('{}', header = false, columns = {{'line': 'VARCHAR'}})",
    ),
}
ROWS = (*FILES, "top-sort", "top-awk")


def against_databases(file: File) -> tuple[dict[str, Process], dict[str, float]]:
    path, key = file.path(), file.key or "line"
    rows = file.duckdb_rows.format(path)
    results = race(
        {
            OURS: countmin("top", path, *file.options),
            CLICKHOUSE: clickhouse(f"SELECT topK(100)({key}) FROM file('{path}', {file.clickhouse_format})"),
            **({} if file.xan_options is None else {XAN: xan(*file.xan_options, path)}),
            POLARS: polars_exact(key, file.polars_scan.format(path)),
            APPROXIMATE: duckdb(f"SELECT approx_top_k({key}, 100) FROM {rows}"),
            EXACT: duckdb_exact(key, rows),
        }
    )
    fastest = min(results.keys() - {OURS}, key=lambda name: results[name].seconds)
    targets = {name: file.targets.get(name, 0) for name in results}
    targets[fastest] = max(targets[fastest], file.targets.get(FASTEST, 0))
    return results, targets


def against_sort() -> tuple[dict[str, Process], dict[str, float]]:
    path, shell = inputs.lines(), "`sort | uniq -c | sort -rn`"
    commands = {OURS: countmin("top", path), shell: sort_and_count(f"sort {shlex.quote(str(path))}")}
    return race(commands, repeats=3), {shell: 15}


def against_awk() -> tuple[dict[str, Process], dict[str, float]]:
    path, awk = inputs.access_log(), Path(shutil.which("awk") or "awk").resolve().name
    shell = f"`{awk} '{{print $7}}' | sort | uniq -c | sort -rn`"
    pipeline = sort_and_count(f"awk '{{print $7}}' {shlex.quote(str(path))} | sort")
    return race({OURS: countmin("top", path, "--key", "path"), shell: pipeline}), {shell: 3}


def run(rows: Sequence[str]) -> Iterator[Table]:
    table = Table(
        "The top 100 of a file",
        ["File", "Command", "Seconds", "Peak MB", "True top 100", "Worst error", "Our speed-up", "Target"],
    )
    for row in rows:
        if row == "top-sort":
            title, (results, targets) = FILES["top-lines"].title, against_sort()
        elif row == "top-awk":
            title, (results, targets) = "Access log, 5 million lines", against_awk()
        else:
            title, (results, targets) = FILES[row].title, against_databases(FILES[row])
        ours, *_, exact = results.values()
        for name, result in results.items():
            ratio = result.seconds / ours.seconds
            table.add(
                title if result is ours else "",
                name,
                f"{result.seconds:.2f}",
                megabytes(result),
                *accuracy(result, exact),
                "" if result is ours else f"{ratio:.1f}x",
                against(ratio, targets[name], "x") if targets.get(name) else "",
            )
    yield table
