"""The files that the commands read. Each is written at its first use, and kept."""

import functools
import gzip
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from bench.harness import SCRATCH
from bench.workloads import EVENTS, START, searches, with_iso_times, zipf

LINES = 50_000_000
LOG_LINES = 5_000_000
NESTED_ROWS = 2_000_000
UNQUOTED = csv.WriteOptions(include_header=False, quoting_style="none")
AGENT = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/133.0.0.0 Safari/537.36"
FLAT_ROW = '{"time":"@time@","query":"@query@","user":"@user@","region":"@region@","status":@status@}\n'
NESTED_ROW = (
    '{"time":"@time@","level":"info","message":"search for \\"@query@\\" done\\n\\tin 12.5 ms","user":{"id":"@user@",'
    '"name":"Ren\\u00e9e","roles":["reader","buyer"],"trial":false},"request":{"method":"GET",'
    f'"url":"https:\\/\\/example.com\\/search?q=@query@","headers":{{"user-agent":"{AGENT}"}},"query":"@query@"}},'
    '"response":{"status":@status@,"seconds":0.0125,"cache":null},"region":"@region@"}\n'
)


def kept(name: str) -> Callable[[Callable[[Path], None]], Callable[[], Path]]:
    """Make of a function that writes a file one that gives the file's path."""

    def path_of(write: Callable[[Path], None]) -> Path:
        path = SCRATCH / name
        if not path.exists():
            SCRATCH.mkdir(parents=True, exist_ok=True)
            write(unfinished := path.with_name(f"{name}.part"))
            unfinished.rename(path)
        return path

    return lambda write: functools.partial(path_of, write)


def write_rows(path: Path, template: str, table: pa.Table) -> None:
    """A line for each row, in which `@name@` stands for that column."""
    with path.open("wb") as file:
        for batch in table.to_batches(100_000):
            parts = [batch[part].cast(pa.string()) if i % 2 else part for i, part in enumerate(template.split("@"))]
            text = pc.binary_join_element_wise(*parts, "")
            file.write(text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py()])


def write_parquet(path: Path, hours: int) -> None:
    first = searches()
    with pq.ParquetWriter(path, first.schema) as file:
        for seed in range(hours):
            file.write_table(searches(seed=seed) if seed else first)


def in_chinese(keys: pa.Array) -> pa.Array:
    """Each pair of letters as one Han character, and a last odd letter as another. Distinct keys stay distinct."""
    lengths = pc.binary_length(keys).to_numpy()
    padded = pc.ascii_rpad(keys, 14, "{")  # which follows z
    letters = np.frombuffer(padded.buffers()[2], np.uint8, 14 * len(keys)).reshape(-1, 7, 2) - ord("a")
    codes = (0x4E00 + letters[..., 0].astype(np.uint16) * 27 + letters[..., 1])[np.arange(0, 14, 2) < lengths[:, None]]
    offsets = np.concatenate([[0], (3 * ((lengths + 1) // 2)).cumsum()]).astype(np.int32)
    text = codes.tobytes().decode("utf-16-le").encode()
    return pa.StringArray.from_buffers(len(keys), pa.py_buffer(offsets), pa.py_buffer(text))


@kept("lines-50m.txt")
def lines(path: Path) -> None:
    with path.open("wb") as file:
        for seed in range(LINES // EVENTS):
            csv.write_csv(pa.table({"key": zipf(seed=seed)}), file, UNQUOTED)


@kept("searches.csv")
def plain_csv(path: Path) -> None:
    table = with_iso_times(searches())
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, UNQUOTED)


@kept("searches.csv.gz")
def gzipped_csv(path: Path) -> None:
    with plain_csv().open("rb") as text, gzip.open(path, "wb", compresslevel=6) as file:  # the level of `gzip`
        shutil.copyfileobj(text, file)


@kept("searches-chinese.csv")
def quoted_csv(path: Path) -> None:
    table = with_iso_times(searches())
    table = table.set_column(1, "query", in_chinese(table["query"].combine_chunks()))
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="all_valid"))


@kept("searches.jsonl")
def json_lines(path: Path) -> None:
    write_rows(path, FLAT_ROW, with_iso_times(searches()))


@kept("searches-nested.jsonl")
def nested_json(path: Path) -> None:
    write_rows(path, NESTED_ROW, with_iso_times(searches(NESTED_ROWS)))


@kept("searches.parquet")
def parquet(path: Path) -> None:
    write_parquet(path, hours=1)


@kept("searches-duckdb.parquet")
def duckdb_parquet(path: Path) -> None:
    """Its row groups are an eighth as long as pyarrow's."""
    duckdb.sql(f"COPY (FROM '{parquet()}') TO '{path}' (FORMAT parquet)")


@kept("access.log")
def access_log(path: Path) -> None:
    second = np.arange(LOG_LINES) // 10_000
    stamps = [datetime.fromtimestamp(START + i, UTC).strftime("%d/%b/%Y:%H:%M:%S %z") for i in range(second[-1] + 1)]
    table = pa.table({"host": second % 250, "time": pa.array(stamps).take(second), "page": zipf(LOG_LINES)})
    write_rows(path, f'198.51.100.@host@ - - [@time@] "GET /pages/@page@ HTTP/1.1" 200 5120 "-" "{AGENT}"\n', table)
