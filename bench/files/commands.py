"""The contenders as commands, a race between them, and the lists that they print."""

import csv
import functools
import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench.harness import REPEATS, Process, interleave, run_process

DUCKDB = """
import duckdb, json, sys
duckdb.sql("SET enable_progress_bar = false")
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))
"""
CLICKHOUSE = """
import chdb, sys
sys.stdout.buffer.write(b"[" + b",".join(chdb.query(sys.argv[1], "JSONCompactEachRow").bytes().splitlines()) + b"]")
"""
POLARS = """
import json, polars as pl, sys
counts = eval(sys.argv[2]).group_by(sys.argv[1]).len().top_k(100, by="len")
print(json.dumps(counts.collect(engine="streaming").rows()))
"""

Command = Sequence[str | Path]


def countmin(command: str, path: Path, *options: str) -> Command:
    length = () if command == "spikes" else ("-n", "100")
    return [sys.executable, "-m", "countmin", command, *length, "--output", "json", *options, path]


def duckdb(query: str) -> Command:
    return [sys.executable, "-c", DUCKDB, query]


def duckdb_exact(key: str, rows: str) -> Command:
    return duckdb(f"SELECT {key}, count(*) n FROM {rows} GROUP BY 1 ORDER BY n DESC LIMIT 100")


def clickhouse(query: str) -> Command:
    return [sys.executable, "-c", CLICKHOUSE, query]


def polars_exact(key: str, scan: str) -> Command:
    return [sys.executable, "-c", POLARS, key, scan]


def xan(*arguments: str | Path) -> Command:
    return ["xan", "frequency", "--approx", "--limit", "100", "--no-extra", *arguments]


def sort_and_count(keys: str) -> Command:
    return ["sh", "-c", f"export LC_ALL=C; {keys} | uniq -c | sort -rn | head -n 100"]


def race(commands: Mapping[str, Command], repeats: int = REPEATS) -> dict[str, Process]:
    """Each command's median time, highest peak of memory and output."""
    runs: dict[str, list[Process]] = {name: [] for name in commands}

    def trial(name: str) -> float:
        runs[name].append(run_process(commands[name]))
        return runs[name][-1].seconds

    seconds = interleave({name: functools.partial(trial, name) for name in commands}, repeats)
    return {name: Process(seconds[name], max(r.peak_bytes for r in ran), ran[0].output) for name, ran in runs.items()}


def counts_of(process: Process) -> dict[str, int | None]:
    """The keys and counts that any of the commands printed. `approx_top_k` and `topK` give no counts."""
    if process.output.startswith(b"{"):
        return {entry["key"]: entry["count"] for entry in json.loads(process.output)["entries"]}
    if process.output.startswith(b"["):
        rows = json.loads(process.output)
        return dict.fromkeys(rows[0][0]) if len(rows) == 1 else dict(rows)
    if process.output.startswith(b"field,value,count"):
        return {row["value"]: int(row["count"]) for row in csv.DictReader(process.output.decode().splitlines())}
    return {key: int(count) for count, key in map(str.split, process.output.decode().splitlines())}


def accuracy(process: Process, exact: Process) -> tuple[int, str]:
    """How many of the true top 100 it listed, and its worst error in their counts."""
    found, truth = counts_of(process), counts_of(exact)
    errors = [abs(count / true - 1) for key, count in found.items() if count and (true := truth.get(key))]
    return len(found.keys() & truth.keys()), f"{max(errors):.2%}" if errors else "no counts"


def megabytes(process: Process) -> str:
    return f"{process.peak_bytes / 1e6:,.0f}"
