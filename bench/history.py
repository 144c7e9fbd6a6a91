"""A history: answers about a year beside DuckDB, the error of a stored hour, and `countmin record`."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from bench import workloads
from bench.files import commands
from bench.files.inputs import kept, plain_csv
from bench.harness import SCRATCH, Process, Table, against, interleave, real_data, run_process, timed
from bench.window import RATE, batch_of
from countmin import History

FIRST_DAY, DAYS, EVENTS_A_DAY = date(2025, 1, 1), 365, 1_000_000
PERIODS = {
    "A day": (date(2025, 6, 15), date(2025, 6, 16)),
    "A month": (date(2025, 6, 1), date(2025, 7, 1)),
    "The year": (FIRST_DAY, FIRST_DAY + timedelta(DAYS)),
}
MB = 10**6


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*"))


@kept("year.parquet")
def raw_year(path: Path) -> None:
    """A row group for each day: zipf, and 1,000 events for each of ten keys of the day's own."""
    schema = pa.schema({"time": pa.timestamp("ms", "UTC"), "query": pa.string()})
    with pq.ParquetWriter(path, schema, compression="zstd") as file:
        for day in range(DAYS):
            keys = pa.concat_arrays(
                [workloads.zipf(EVENTS_A_DAY, day), pa.array([f"day {day} {n}" for n in range(10)] * 1000)]
            )
            start = int(datetime.combine(FIRST_DAY + timedelta(day), datetime.min.time(), UTC).timestamp()) * 1000
            times = start + np.arange(len(keys)) * 86400 // len(keys) * 1000
            file.write_table(
                pa.table([times, keys.take(np.random.default_rng(day).permutation(len(keys)))], schema=schema)
            )


@kept("year.duckdb")
def exact_year(path: Path) -> None:
    days = pq.ParquetFile(raw_year())
    with duckdb.connect(path) as database:
        database.sql("CREATE TABLE counts (day DATE, query VARCHAR, n INTEGER)")
        for day in range(DAYS):
            database.register("events", days.read_row_group(day))
            database.execute(
                "INSERT INTO counts SELECT ?, query, count(*) FROM events GROUP BY query", [FIRST_DAY + timedelta(day)]
            )


def top_in_duckdb(database: Path | str, query: str) -> list[tuple[str, int]]:
    with duckdb.connect(database, read_only=isinstance(database, Path)) as connection:
        connection.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        return connection.sql(f"{query} GROUP BY query ORDER BY n DESC, query LIMIT 100").fetchall()


def a_year(folder: Path) -> Iterator[Table]:
    raw, exact = raw_year(), exact_year()
    with History(folder, timezone="UTC") as history:
        for batch in pq.ParquetFile(raw).iter_batches(1 << 20):
            history.update(batch["query"], at=batch["time"])
    header = ["Period", "ms", "True top 100", "Certain", "DuckDB, counts by day", "DuckDB, raw events", "Target"]
    table = Table("The top 100 of a period of the year workload", header)
    for name, (since, until) in PERIODS.items():
        by_day = f"SELECT query, sum(n) n FROM counts WHERE day >= '{since}' AND day < '{until}'"
        events = f"SELECT query, count(*) n FROM '{raw}' WHERE time >= '{since}' AND time < '{until}'"
        trials = {
            "ours": timed(lambda _, since=since, until=until: History(folder).top(100, since=since, until=until)),
            "by day": timed(lambda _, query=by_day: top_in_duckdb(exact, query)),
            "raw": timed(lambda _, query=events: top_in_duckdb(":memory:", query)),
        }
        ours, counts, rows = interleave(trials, repeats=3).values()
        found, truth = History(folder).top(100, since=since, until=until), dict(top_in_duckdb(exact, by_day))
        right = sum(entry.lower <= truth.get(str(entry.key), -1) <= entry.count for entry in found)
        targets = [against(right, 100), against(ours * 1e3, 50, " ms", at_most=True)]
        targets += [against(counts / ours, 10, "x"), against(rows / ours, 100, "x")]
        peers = [f"{seconds * 1e3:,.0f} ms, {seconds / ours:,.0f}x" for seconds in (counts, rows)]
        table.add(name, f"{ours * 1e3:.1f}", right, sum(entry.certain for entry in found), *peers, "; ".join(targets))
    yield table

    table = Table("The disk that the year takes", ["", "MB"])
    table.add("The history, with 35 days of hours", f"{size_of(folder) / MB:,.0f}")
    table.add("DuckDB's table of counts by day", f"{exact.stat().st_size / MB:,.0f}")
    table.add("The raw events in Parquet, with zstd", f"{raw.stat().st_size / MB:,.0f}")
    yield table


def an_hour(folder: Path) -> Table:
    truth, seconds = np.zeros(workloads.KEYS, np.int64), 0.0
    with History(folder, timezone="UTC") as history:
        for second in range(3600):
            np.add.at(truth, numbers := workloads.zipf_numbers(RATE, seed=second), 1)
            batch, start = batch_of(numbers, second), time.perf_counter()
            history.update(batch["key"], at=batch["time"])
            seconds += time.perf_counter() - start
        history.add("the next hour", at=workloads.START + 3600)  # or the day would answer for its only hour
    others = np.random.default_rng(0).integers(100, workloads.KEYS, 2000)
    keys, hour = (
        workloads.vocabulary().take(others).to_pylist(),
        {"since": workloads.START, "until": workloads.START + 3600},
    )
    overcount = np.mean([found.count for found in History(folder).look_up(*keys, **hour)] - truth[others])
    table = Table("The hour workload, stored", ["Measure", "Result", "Target"])
    table.add("Million events a second", f"{truth.sum() / seconds / 1e6:.1f}", "")
    table.add("Mean overcount of 2,000 rare terms", f"{overcount:.1f}", against(overcount, 35, at_most=True))
    return table


def record(path: Path, folder: Path, *options: str) -> Process:
    shutil.rmtree(folder, ignore_errors=True)
    return run_process([sys.executable, "-m", "countmin", "record", folder, "--timezone", "UTC", *options, path])


def write_searches(path: Path, hours: int, shuffled: bool) -> None:
    """Each hour's rows are spread over all the hours if they are `shuffled`."""
    with path.open("wb") as file:
        for hour in range(hours):
            table, random = workloads.searches(seed=hour), np.random.default_rng(hour)
            if shuffled:
                times = workloads.START * 1000 + random.integers(0, hours * 3_600_000, len(table))
                table = table.set_column(0, "time", pa.array(times, table["time"].type))
            options = csv.WriteOptions(include_header=hour == 0, quoting_style="none", quoting_header="none")
            csv.write_csv(workloads.with_iso_times(table), file, options)


def recording(folder: Path) -> Table:
    with_users, history, path = ("--key", "query", "--time", "time", "--user", "user"), folder / "history", plain_csv()
    by_hour = (
        f"SELECT count(*), max(n) FROM (SELECT date_trunc('hour', time), query, count(*) n FROM '{path}' GROUP BY ALL)"
    )
    runs: dict[str, list[Process]] = {"ours": [], "groups": [], "peer": []}

    def trial(name: str, run: partial[Process]) -> float:
        runs[name].append(run())
        return runs[name][-1].seconds

    contenders = {
        "ours": partial(record, path, history, *with_users),
        "groups": partial(record, path, history, *with_users, "--by", "region"),
        "peer": partial(run_process, commands.duckdb(by_hour)),
    }
    seconds = interleave({name: partial(trial, name, run) for name, run in contenders.items()})
    peaks = {name: max(run.peak_bytes for run in ran) / MB for name, ran in runs.items()}
    table = Table(
        "`countmin record` on the searches CSV, with users", ["", "Seconds", "Peak MB", "Our speed-up", "Target"]
    )
    ratio = seconds["peer"] / seconds["ours"]
    for name, label in (("ours", "10 million rows"), ("groups", "… with `--by region`")):
        table.add(
            label, f"{seconds[name]:.2f}", f"{peaks[name]:.0f}", "", against(peaks[name], 150, " MB", at_most=True)
        )
    label = "DuckDB `GROUP BY` of hour and query, without users"
    table.add(label, f"{seconds['peer']:.2f}", f"{peaks['peer']:.0f}", f"{ratio:.1f}x", against(ratio, 1, "x"))
    for label, shuffled in (("100 million rows over ten hours", False), ("… in no order", True)):
        write_searches(large := folder / "large.csv", 10, shuffled)
        done = record(large, history, *with_users)
        table.add(
            label,
            f"{done.seconds:.1f}",
            commands.megabytes(done),
            "",
            against(done.peak_bytes / MB, 150, " MB", at_most=True),
        )
    return table


def real_sales(folder: Path, files: list[Path]) -> Table:
    options = ("--key", "StockCode", "--time", "InvoiceDate", "--user", "CustomerID", "--by", "Country")
    record(files[0], folder, *options, *map(str, files[1:]))
    ours, theirs = size_of(folder), sum(file.stat().st_size for file in files)
    table = Table("Four days of the Online Retail data, with customers and countries", ["", "kB", "Target"])
    table.add("The history", f"{ours / 1e3:,.0f}", against(ours / theirs, 1, "x", at_most=True))
    table.add("The CSV files", f"{theirs / 1e3:,.0f}", "")
    return table


def run() -> Iterator[Table]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as scratch:
        folder = Path(scratch)
        yield from a_year(folder / "year")
        yield an_hour(folder / "hour")
        yield recording(folder)
        if data := real_data():
            yield real_sales(folder / "sales", sorted((data / "online-retail").glob("*.csv")))
