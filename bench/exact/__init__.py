"""`top --min-count` and `filter` as whole processes, beside DuckDB, ClickHouse and a script with a Counter.

Every contender writes its answer to a file, and a peer's must equal countmin's.
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from bench.exact import inputs
from bench.files import compile_packages
from bench.files.commands import Command, megabytes, race
from bench.files.inputs import plain_csv
from bench.harness import SCRATCH, Table, against

OURS = "countmin"
DUCKDB = """
import duckdb, sys
duckdb.sql("SET enable_progress_bar = false")
duckdb.sql(f"COPY ({sys.argv[1]}) TO '/dev/stdout' ({sys.argv[2]})")
"""
CLICKHOUSE = """
import chdb, sys
sys.stdout.buffer.write(chdb.query(sys.argv[1], "TSVRaw").bytes())
"""
COUNTER = """
import collections, json, sys
counts = collections.Counter()
for row in open(sys.argv[1], encoding="utf-8"):
    counts.update(json.loads(row)["text"].split("\\n"))
for row in open(sys.argv[1], encoding="utf-8"):
    page = json.loads(row)
    page["text"] = "\\n".join([line for line in page["text"].split("\\n") if not line or counts[line] <= 6])
    sys.stdout.write(json.dumps(page) + "\\n")
"""
AS_TSV = "FORMAT csv, DELIMITER '\t', HEADER false"


class Job(NamedTuple):
    title: str
    commands: Callable[[], Mapping[str, Command]]
    target: float | None  # the least speed-up over every peer
    repeats: int = 3
    in_order: bool = True  # whether a peer promises the order of its lines


def countmin(*arguments: str | Path) -> Command:
    return [sys.executable, "-m", "countmin", *arguments]


def script(code: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-c", code, *arguments]


def at_least(count: int, keys: str) -> str:
    return f"SELECT k, count(*) AS n FROM ({keys}) GROUP BY k HAVING n >= {count} ORDER BY n DESC, k"


def frequent_queries() -> dict[str, Command]:
    path = plain_csv()
    return {
        OURS: countmin("top", "--key", "query", "--min-count", "3", path),
        "ClickHouse": script(CLICKHOUSE, at_least(3, f"SELECT query AS k FROM file('{path}', CSVWithNames)")),
        "DuckDB": script(DUCKDB, at_least(3, f"SELECT query AS k FROM '{path}'"), AS_TSV),
    }


def frequent_phrases(folder: Path, with_duckdb: bool = True) -> dict[str, Command]:
    shingles = "arrayStringConcat(arrayJoin(arrayShingles(tokens(raw_blob), 5)), ' ')"
    shifted = ", ".join(f"unnest(w[{first}:len(w) - {5 - first}])" for first in range(1, 6))
    words = f"SELECT regexp_extract_all(content, '[a-z]+') AS w FROM read_text('{folder}/*')"
    commands = {
        OURS: countmin("top", "--ngram", "5", "--min-count", "4", folder),
        "ClickHouse": script(CLICKHOUSE, at_least(4, f"SELECT {shingles} AS k FROM file('{folder}/*', RawBLOB)")),
        "DuckDB": script(DUCKDB, at_least(4, f"SELECT concat_ws(' ', {shifted}) AS k FROM ({words})"), AS_TSV),
    }
    return {name: command for name, command in commands.items() if with_duckdb or name != "DuckDB"}


def rare_queries() -> dict[str, Command]:
    path = plain_csv()
    rows = f"read_csv('{path}', all_varchar = true)"
    query = f"SELECT * FROM {rows} ANTI JOIN (SELECT query FROM {rows} GROUP BY 1 HAVING count(*) > 6) USING (query)"
    return {
        OURS: countmin("filter", "--key", "query", "--max-count", "6", path),
        "DuckDB": script(DUCKDB, query, "FORMAT csv, HEADER"),
    }


def boilerplate() -> dict[str, Command]:
    return {
        OURS: countmin("filter", "--key", "text", "--lines", "--max-count", "6", inputs.pages()),
        "A script with a `Counter`": script(COUNTER, inputs.pages()),
    }


JOBS = {
    "queries": Job("Queries that occur 3 times or more, searches CSV", frequent_queries, 1.2, repeats=5),
    "phrases": Job("5-grams that occur 4 times or more, 100 books", lambda: frequent_phrases(inputs.books()), 1.2),
    "more-phrases": Job("The same, 1,000 books", lambda: frequent_phrases(inputs.many_books(), False), None),
    "rare": Job("`filter --max-count 6`, searches CSV", rare_queries, 2, repeats=5, in_order=False),
    "boilerplate": Job("`filter --lines --max-count 6`, pages", boilerplate, 5),
}


def lines_of(path: Path, in_order: bool) -> list[bytes]:
    lines = path.read_bytes().splitlines()
    path.unlink()
    return lines if in_order else sorted(lines)


def measure(job: Job, table: Table) -> None:
    commands = job.commands()
    outputs = {name: SCRATCH / f"answer-{number}" for number, name in enumerate(commands)}
    to_file = 'rm -f "$0"; exec "$@" > "$0"'
    results = race({name: ["sh", "-c", to_file, outputs[name], *commands[name]] for name in commands}, job.repeats)
    answer = lines_of(outputs[OURS], job.in_order)
    for name, result in results.items():
        figures = name, f"{result.seconds:.2f}", megabytes(result)
        if name == OURS:
            table.add(job.title, f"{len(answer):,}", *figures, "", "")
            continue
        if lines_of(outputs[name], job.in_order) != answer:
            raise AssertionError(f"{job.title}: the answer of {name} differs")
        ratio = result.seconds / results[OURS].seconds
        table.add("", "", *figures, f"{ratio:.1f}x", against(ratio, job.target, "x") if job.target else "")


def run(jobs: Mapping[str, Job] = JOBS) -> Iterator[Table]:
    compile_packages()
    header = ["Job", "Lines of output", "Command", "Seconds", "Peak MB", "Our speed-up", "Target"]
    table = Table("Exact answers", header)
    for job in jobs.values():
        measure(job, table)
    yield table
