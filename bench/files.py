"""`countmin top` as a whole process, beside DuckDB and the shell, on files in the page cache."""

import compileall
import functools
import importlib.resources
import json
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from bench.harness import SCRATCH, Process, Table, against, interleave, run_process
from bench.workloads import EVENTS, zipf

LINES = 50_000_000
LOG_LINES = 5_000_000
START = 1_740_000_000
MIB = 1 << 20
UNQUOTED = csv.WriteOptions(include_header=False, quoting_style="none")
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0.0.0 Safari/537.36"
DUCKDB = """
import duckdb, json, sys
duckdb.sql("SET enable_progress_bar = false")
print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))
"""

Command = Sequence[str | Path]


def cached(name: str, write: Callable[[Path], None]) -> Path:
    path = SCRATCH / name
    if not path.exists():
        SCRATCH.mkdir(parents=True, exist_ok=True)
        write(unfinished := path.with_name(f"{name}.part"))
        unfinished.rename(path)
    return path


def write_lines(path: Path, lines: int) -> None:
    with path.open("wb") as file:
        for seed, start in enumerate(range(0, lines, EVENTS)):
            csv.write_csv(pa.table({"key": zipf(min(EVENTS, lines - start), seed)}), file, UNQUOTED)


def searches(seed: int) -> pa.Table:
    random = np.random.default_rng(seed)
    countries = pa.array(["US", "CN", "DE", "IN", "BR", "JP"]).take(random.integers(0, 6, EVENTS))
    times = START + (seed * EVENTS + np.arange(EVENTS)) // 100_000
    hits = random.integers(1, 100, EVENTS)
    return pa.table({"time": times, "query": zipf(EVENTS, seed), "country": countries, "hits": hits})


def write_csv(path: Path, parts: int) -> None:
    with path.open("wb") as file:
        file.write(b"time,query,country,hits\n")
        for seed in range(parts):
            csv.write_csv(searches(seed), file, UNQUOTED)


def write_parquet(path: Path, parts: int) -> None:
    first = searches(0)
    with pq.ParquetWriter(path, first.schema) as file:
        for seed in range(parts):
            file.write_table(searches(seed) if seed else first)


def write_log(path: Path) -> None:
    paths, rows = zipf(LOG_LINES), 10_000
    with path.open("w") as file:
        for second, start in enumerate(range(0, LOG_LINES, rows)):
            stamp = datetime.fromtimestamp(START + second, UTC).strftime("%d/%b/%Y:%H:%M:%S %z")
            head, tail = f'198.51.100.{second % 250} - - [{stamp}] "GET /pages/', f' HTTP/1.1" 200 5120 "-" "{AGENT}"\n'
            file.writelines(pc.binary_join_element_wise(head, paths[start : start + rows], tail, "").to_pylist())


def top(path: Path, *options: str) -> Command:
    return [sys.executable, "-m", "countmin", "top", "-n", "100", "--output", "json", *options, path]


def duckdb(query: str) -> Command:
    return [sys.executable, "-c", DUCKDB, query]


def sort_and_count(keys: str) -> Command:
    return ["sh", "-c", f"export LC_ALL=C; {keys} | uniq -c | sort -rn | head -n 100"]


def race(commands: dict[str, Command], repeats: int = 5) -> dict[str, Process]:
    """Each command's median time, highest peak of memory and output."""
    runs: dict[str, list[Process]] = {name: [] for name in commands}

    def trial(name: str) -> float:
        runs[name].append(run_process(commands[name]))
        return runs[name][-1].seconds

    seconds = interleave({name: functools.partial(trial, name) for name in commands}, repeats)
    return {name: Process(seconds[name], max(r.peak_bytes for r in ran), ran[0].output) for name, ran in runs.items()}


def counts_of(process: Process) -> dict[str, Any]:
    """The keys and counts that any of the commands printed. approx_top_k gives no counts."""
    if process.output.startswith(b"{"):
        return {entry["key"]: entry["count"] for entry in json.loads(process.output)["entries"]}
    if process.output.startswith(b"["):
        rows = json.loads(process.output)
        return dict.fromkeys(rows[0][0]) if len(rows) == 1 else dict(rows)
    return {key: int(count) for count, key in map(str.split, process.output.decode().splitlines())}


def compare(title: str, results: dict[str, Process], targets: dict[str, float]) -> Table:
    """The first result is ours, and the last is exact."""
    table = Table(title, ["Command", "Seconds", "Peak MiB", "True top 100", "Worst error", "Our speed-up", "Target"])
    ours, *_, exact = results.values()
    truth = counts_of(exact)
    for name, result in results.items():
        found, ratio = counts_of(result), result.seconds / ours.seconds
        errors = [abs(count / truth[key] - 1) for key, count in found.items() if count and key in truth]
        table.add(
            name,
            f"{result.seconds:.2f}",
            f"{result.peak_bytes / MIB:,.0f}",
            len(found.keys() & truth.keys()),
            f"{max(errors):.2%}" if errors else "no counts",
            "" if result is ours else f"{ratio:.1f}x",
            against(ratio, targets[name], "x") if name in targets else "",
        )
    return table


def run() -> Iterator[Table]:
    for package in ("countmin", "click", "pyarrow", "duckdb"):  # as pip does when it installs them
        compileall.compile_dir(str(importlib.resources.files(package)), quiet=2)
    memory = Table(
        "Peak memory of `countmin top` as the file grows", ["File", "Rows", "Peak", "At 10x the rows", "Target"]
    )

    lines = cached("lines-50m.txt", functools.partial(write_lines, lines=LINES))
    column = f"read_csv('{lines}', header = false, columns = {{'key': 'VARCHAR'}})"
    sketch, shell = "DuckDB `approx_top_k`", "`sort | uniq -c | sort -rn`"
    results = race({"`countmin top`": top(lines), sketch: duckdb(f"SELECT approx_top_k(key, 100) FROM {column}")})
    results |= race({shell: sort_and_count(f"sort {shlex.quote(str(lines))}")}, repeats=3)
    yield compare(f"Top 100 of {LINES:,} lines, whole process", results, {sketch: 2.5, shell: 15})
    small = run_process(top(cached("lines-5m.txt", functools.partial(write_lines, lines=LINES // 10)))).peak_bytes / MIB
    large = results["`countmin top`"].peak_bytes / MIB
    target = against(max(small, large), 64, " MiB", at_most=True)
    memory.add("Lines", f"{LINES // 10:,}", f"{small:.0f} MiB", f"{large:.0f} MiB", target)

    for kind, write in (("CSV", write_csv), ("Parquet", write_parquet)):
        path = cached(f"searches-10m.{kind.lower()}", functools.partial(write, parts=1))
        exact, query = (
            "DuckDB `GROUP BY`",
            f"SELECT query, count(*) n FROM '{path}' GROUP BY 1 ORDER BY n DESC LIMIT 100",
        )
        results = race({"`countmin top`": top(path, "--key", "query"), exact: duckdb(query)})
        yield compare(f"Top 100 of a four-column {kind} file of {EVENTS:,} rows", results, {exact: 1})
        tenfold = cached(f"searches-100m.{kind.lower()}", functools.partial(write, parts=10))
        small, large = (
            r.peak_bytes / 1e6 for r in (results["`countmin top`"], run_process(top(tenfold, "-k", "query")))
        )
        tenfold.unlink()  # gigabytes
        target = against(max(small, large), 150, " MB", at_most=True)
        memory.add(kind, f"{EVENTS:,}", f"{small:.0f} MB", f"{large:.0f} MB", target)

    log = cached("access.log", write_log)
    awk = Path(shutil.which("awk") or "awk").resolve().name
    shell = f"`{awk} '{{print $7}}' | sort | uniq -c | sort -rn`"
    pipeline = sort_and_count(f"awk '{{print $7}}' {shlex.quote(str(log))} | sort")
    results = race({"`countmin top`": top(log, "--key", "path"), shell: pipeline})
    yield compare(f"Top 100 paths of an access log of {LOG_LINES:,} lines", results, {shell: 3})
    yield memory
