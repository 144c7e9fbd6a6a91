"""Everyday options, beside ClickHouse's `topK` over the equivalent expression."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.files import everyday_inputs as inputs
from bench.files.commands import accuracy, clickhouse, countmin, megabytes, race
from bench.harness import Table, against, run_process
from bench.workloads import START

KEY = ("--key", "query")
CSV, LINES = "file('{}', CSVWithNames)", "file('{}', LineAsString)"
IN_THE_HOUR = f"time >= toDateTime({START}) AND time < toDateTime({START + 3600})"
TIME_AND_IP, IP = r"^(?P<t>\w+ +\d+ \S+) .* from (?P<ip>\S+) port", r"from (?P<ip>\S+) port"


def quoted(pattern: str) -> str:
    return "'" + pattern.replace("\\", "\\\\") + "'"


def pairs_of_words(lines: str) -> str:
    pairs = "arrayMap((a, b) -> concat(a, ' ', b), arrayPopBack(words), arrayPopFront(words))"
    return f"(SELECT arrayJoin({pairs}) AS gram FROM (SELECT tokens(lowerUTF8(line)) AS words FROM {lines}))"


class Job(NamedTuple):
    title: str
    path: Callable[[], Path]
    command: Sequence[str]
    key: str  # this and the next two are ClickHouse's
    rows: str
    least: float  # speed-up
    true_rows: str | None = None  # for the truth, where the peer's differ


JOBS = {
    "normalize": Job(
        "`top --normalize`, Chinese keys",
        inputs.chinese_csv,
        ("top", *KEY, "--normalize"),
        "lowerUTF8(normalizeUTF8NFKC(query))",
        CSV,
        2,
    ),
    "ignore-case": Job(
        "`top --ignore-case`, Chinese keys",
        inputs.chinese_csv,
        ("top", *KEY, "--ignore-case"),
        "lowerUTF8(query)",
        CSV,
        1.8,
    ),
    "pattern-times": Job(
        "`trending --pattern` for a syslog time and an address, sshd log",
        inputs.sshd_log,
        ("trending", "--pattern", TIME_AND_IP, "--key", "ip", "--time", "t", "--timezone", "UTC"),
        "(extractGroups(line, " + quoted(TIME_AND_IP) + ") AS groups)[2]",
        f"{LINES} WHERE toHour(parseDateTimeBestEffort(groups[1], 'UTC')) = 14",
        2,
    ),
    "pattern": Job(
        "`top --pattern` for an address, sshd log",
        inputs.sshd_log,
        ("top", "--pattern", IP),
        f"extract(line, {quoted(IP)})",
        LINES,
        2,
    ),
    "extract": Job(
        "`top --extract 'path=[?&]q=([^&]+)'`, access log",
        inputs.access_log,
        ("top", "--extract", "path=[?&]q=([^&]+)"),
        "extract(line, '[?&]q=([^& ]+)') AS term",
        f"{LINES} WHERE term != ''",
        1.2,
    ),
    "where-regex": Job(
        "`top -k ip --where 'agent~(?i)bot'`, access log",
        inputs.access_log,
        ("top", "--key", "ip", "--where", "agent~(?i)bot"),
        "substringIndex(line, ' ', 1)",
        f"""{LINES} WHERE match(substringIndex(line, '"', -2), '(?i)bot')""",
        1.3,
    ),
    "match": Job(
        "`top --match '^[0-9a]'`, CSV",
        inputs.plain_csv,
        ("top", *KEY, "--match", "^[0-9a]"),
        "query",
        f"{CSV} WHERE match(query, '^[0-9a]')",
        1,
    ),
    "small-files": Job(
        "`top`, a folder of 2,000 CSV files",
        inputs.small_files,
        ("top", *KEY),
        "query",
        "file('{}/*.csv', CSVWithNames)",
        1.2,
    ),
    "shuffled": Job(
        "`trending`, shuffled CSV",
        inputs.shuffled_csv,
        ("trending", *KEY, "--time", "time"),
        "query",
        f"{CSV} WHERE {IN_THE_HOUR}",
        1,
    ),
    "trending-parquet": Job(
        "`trending`, Parquet",
        inputs.parquet,
        ("trending", *KEY, "--time", "time"),
        "query",
        f"file('{{}}', Parquet) WHERE {IN_THE_HOUR}",
        0.9,
    ),
    "ngram": Job(
        "`top --ngram 2 --ignore-case`, text",
        inputs.text,
        ("top", "--ngram", "2", "--ignore-case"),
        "gram",
        pairs_of_words(LINES),
        1.5,
        pairs_of_words("file('{}', RawBLOB, 'line String')"),  # ours go on across line breaks
    ),
}
ROWS = tuple(JOBS)


def run(rows: Sequence[str]) -> Iterator[Table]:
    """The true top 100 is ClickHouse's `GROUP BY` over the same expression, which is not timed."""
    table = Table(
        "Everyday jobs, beside ClickHouse's `topK`",
        [
            "Job",
            "Seconds",
            "Peak MB",
            "True top 100",
            "Worst error",
            "Its seconds",
            "Its top 100",
            "Speed-up",
            "Target",
        ],
    )
    for job in map(JOBS.__getitem__, rows):
        path, (verb, *options) = job.path(), job.command
        source = job.rows.format(path)
        peer = clickhouse(f"SELECT topK(100)({job.key}) FROM {source}")
        ours, theirs = race({"ours": countmin(verb, path, *options), "theirs": peer}).values()
        truth = (job.true_rows or job.rows).format(path)
        counted = f"SELECT {job.key}, toInt32(count()) n FROM {truth} GROUP BY 1 ORDER BY n DESC, 1 LIMIT 100"
        exact = run_process(clickhouse(counted))
        ratio = theirs.seconds / ours.seconds
        table.add(
            job.title,
            f"{ours.seconds:.2f}",
            megabytes(ours),
            *accuracy(ours, exact),
            f"{theirs.seconds:.2f}",
            accuracy(theirs, exact)[0],
            f"{ratio:.1f}x",
            against(ratio, job.least, "x"),
        )
    yield table
