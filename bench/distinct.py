"""`countmin top --distinct` and `--by` as whole processes, beside DuckDB and ClickHouse, on files in the page cache."""

import compileall
import importlib.resources
import json
import statistics
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bench.files.commands import clickhouse, countmin, counts_of, duckdb, megabytes, race
from bench.files.inputs import kept, plain_csv
from bench.harness import Process, Table, against
from bench.workloads import EVENTS, searches, with_iso_times

MANY_REGIONS = 200
MB = 10**6


@kept("searches-many-regions.csv")
def csv_of_many_regions(path: Path) -> None:
    table, names = with_iso_times(searches()), pa.array([f"region{number}" for number in range(MANY_REGIONS)])
    regions = names.take(np.random.default_rng(13).integers(0, MANY_REGIONS, EVENTS))
    table = table.set_column(table.column_names.index("region"), "region", regions)
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))


def distinct_users(path: Path) -> Table:
    ranked = "GROUP BY query ORDER BY n DESC, query LIMIT 100"
    ours = countmin("top", path, "--key", "query", "--distinct", "user")
    commands = {
        "`countmin top --distinct user`": ours,
        "The same with `--memory 32MiB`": [*ours, "--memory", "32MiB"],
        "The same with `--exact`": [*ours, "--exact"],
        "ClickHouse `uniq`": clickhouse(
            f"SELECT query, toInt32(uniq(user)) n FROM file('{path}', CSVWithNames) {ranked}"
        ),
        "DuckDB `count(DISTINCT)`": duckdb(f"SELECT query, count(DISTINCT \"user\") n FROM '{path}' {ranked}"),
    }
    results = race(commands, repeats=3)
    default, *_, sketched, exact = results.values()
    truth = counts_of(exact)
    table = Table(
        f"The 100 queries with the most distinct users, in a five-column CSV file of {EVENTS:,} rows",
        ["Command", "Seconds", "Peak MB", "True top 100", "Mean error", "Our speed-up", "Target"],
    )
    for name, result in results.items():
        found, ratio, targets = counts_of(result), result.seconds / default.seconds, ""
        right = found.keys() & truth.keys()
        error = statistics.mean(abs(found[key] / truth[key] - 1) for key in right)
        if result is default:
            memory = against(result.peak_bytes / MB, 200, " MB", at_most=True)
            targets = f"{memory}; {against(len(right), 95, ' keys')}; {against(100 * error, 3, '%', at_most=True)}"
        is_peer = result is sketched or result is exact
        speed = (f"{ratio:.1f}x", against(ratio, 1.5, "x")) if is_peer else ("", targets)
        table.add(name, *_cost(result), len(right), f"{error:.2%}", *speed)
    return table


def groups(path: Path) -> Table:
    counted = f"SELECT region, query, count(*) n FROM '{path}' GROUP BY ALL"
    best = "QUALIFY row_number() OVER (PARTITION BY region ORDER BY n DESC, query) <= 100"
    results = race(
        {
            "`countmin top --by region`": countmin("top", path, "--key", "query", "--by", "region"),
            "`countmin top`, without groups": countmin("top", path, "--key", "query"),
            "DuckDB `GROUP BY` and `QUALIFY`": duckdb(f"SELECT * FROM ({counted}) {best}"),
        },
        repeats=3,
    )
    ours, _, exact = results.values()
    truth = {(region, query): count for region, query, count in json.loads(exact.output)}
    answer = json.loads(ours.output)["groups"]
    found = {(group["group"], entry["key"]): entry["count"] for group in answer for entry in group["entries"]}
    right = [sum(found.get(row) == count for row, count in truth.items()), None, len(truth)]
    table = Table(
        f"The top 100 queries of each of {MANY_REGIONS} regions, in the same rows",
        ["Command", "Seconds", "Peak MB", "True entries with the exact count", "Target"],
    )
    for (name, result), count in zip(results.items(), right, strict=True):
        target = against(result.peak_bytes / MB, 200, " MB", at_most=True) if result is ours else ""
        table.add(name, *_cost(result), "" if count is None else f"{count / len(truth):.1%}", target)
    return table


def _cost(process: Process) -> tuple[str, str]:
    return f"{process.seconds:.2f}", megabytes(process)


def run() -> Iterator[Table]:
    for package in ("countmin", "click", "duckdb", "chdb"):  # as pip does when it installs them
        compileall.compile_dir(str(importlib.resources.files(package)), quiet=2)
    yield distinct_users(plain_csv())
    yield groups(csv_of_many_regions())
