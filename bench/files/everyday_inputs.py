"""The files of the everyday jobs. All but the text have 5 million rows over one hour."""

import functools
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from bench.files.inputs import AGENT, UNQUOTED, in_chinese, kept, write_rows
from bench.workloads import START, searches, vocabulary, with_iso_times, zipf_numbers

ROWS = 5_000_000
SSHD_ROWS, SSHD_HOSTS = 10_000_000, 7_500_000  # of which 1.8 million occur
SMALL_FILES = 2000
WORDS, KNOWN_WORDS = 13_500_000, 200_000
AGENTS = {
    AGENT: 0.5,
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_3 like Mac OS X) AppleWebKit/605.1.15 Version/18.3 Mobile Safari/604.1": 0.3,
    "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://crawler.example/about)": 0.1,
    "Mozilla/5.0 (compatible; samplebot/1.0; +https://index.example/help)": 0.05,
    "curl/8.12.1": 0.05,
}
SSHD = {
    "Failed password for root from @ip@ port @port@ ssh2": 0.5,
    "Failed password for invalid user admin from @ip@ port @port@ ssh2": 0.25,
    "Accepted publickey for deploy from @ip@ port @port@ ssh2: ED25519 SHA256:Zm9yIHRoZSBiZW5jaG1hcmsgb25seQ": 0.05,
    "Received disconnect from @ip@ port @port@:11: Bye Bye [preauth]": 0.2,
}


def write_csv(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file:
        file.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, UNQUOTED)


def drawn(shares: dict[str, float], seed: int, size: int = ROWS) -> np.ndarray:
    return np.random.default_rng(seed).choice(len(shares), size, p=list(shares.values()))


def addresses(rows: int = ROWS, population: int = 1_000_000) -> pa.Array:
    """Hosts in 10.0.0.0/8, by zipf."""
    hosts = zipf_numbers(rows, 5, population) * 7919 % (1 << 24)
    parts = [pa.array(hosts >> shift & 255).cast(pa.string()) for shift in (16, 8, 0)]
    return pc.binary_join_element_wise("10", *parts, ".")


def stamps(spelling: str, rows: int = ROWS) -> pa.Array:
    each_second = [datetime.fromtimestamp(START + second, UTC).strftime(spelling) for second in range(3600)]
    return pa.array(each_second).take(np.arange(rows) * 3600 // rows)


@kept("everyday.csv")
def plain_csv(path: Path) -> None:
    write_csv(with_iso_times(searches(ROWS)), path)


@kept("everyday-shuffled.csv")
def shuffled_csv(path: Path) -> None:
    write_csv(with_iso_times(searches(ROWS)).take(np.random.default_rng(3).permutation(ROWS)), path)


@kept("everyday.parquet")
def parquet(path: Path) -> None:
    pq.write_table(searches(ROWS), path)


@kept("everyday-folder")
def small_files(path: Path) -> None:
    path.mkdir(exist_ok=True)
    table, size = with_iso_times(searches(ROWS)), ROWS // SMALL_FILES
    for number in range(SMALL_FILES):
        write_csv(table.slice(number * size, size), path / f"{number:04}.csv")


@kept("everyday-chinese.csv")
def chinese_csv(path: Path) -> None:
    """A fifth of the queries end in a brand, which is typed in small letters, in capitals or at full width."""
    table, numbers = with_iso_times(searches(ROWS)), zipf_numbers(ROWS)
    spellings = pa.array(["", "pro", "Pro", "PRO", "ｐｒｏ", "ＰＲＯ"])
    endings = spellings.take(np.where(numbers % 5 == 1, np.random.default_rng(4).integers(1, 6, ROWS), 0))
    queries = pc.binary_join_element_wise(in_chinese(table["query"].combine_chunks()), endings, "")
    write_csv(table.set_column(1, "query", queries), path)


@kept("sshd.log")
def sshd_log(path: Path) -> None:
    random, kinds = np.random.default_rng(6), drawn(SSHD, 7, SSHD_ROWS)
    before, middle, after = (
        pa.array(texts).take(kinds) for texts in zip(*(text.split("@")[::2] for text in SSHD), strict=True)
    )
    table = {"time": stamps("%b %e %H:%M:%S", SSHD_ROWS), "process": random.integers(1000, 99_999, SSHD_ROWS)}
    table |= {"ip": addresses(SSHD_ROWS, SSHD_HOSTS), "port": random.integers(1024, 65_535, SSHD_ROWS)}
    table |= {"before": before, "middle": middle, "after": after}
    write_rows(path, "@time@ gate sshd[@process@]: @before@@ip@@middle@@port@@after@\n", pa.table(table))


@kept("everyday.access.log")
def access_log(path: Path) -> None:
    """Four requests in five are searches."""
    paths = {"/search?q=": 0.6, "/search?lang=en&q=": 0.2, "/pages/": 0.2}
    table = {"ip": addresses(), "time": stamps("%d/%b/%Y:%H:%M:%S %z"), "query": searches(ROWS)["query"]}
    table |= {"path": pa.array(paths).take(drawn(paths, 8)), "agent": pa.array(AGENTS).take(drawn(AGENTS, 9))}
    write_rows(path, '@ip@ - - [@time@] "GET @path@@query@ HTTP/1.1" 200 5120 "-" "@agent@"\n', pa.table(table))


@functools.cache
def known_words() -> pa.Array:
    """Made-up words by rank. As in English, the common ones are short."""
    letters = vocabulary()[:KNOWN_WORDS].to_pylist()
    return pa.array([word[: 2 + int(np.log(rank) / 1.8)] for rank, word in enumerate(letters, 1)])


@kept("everyday-text.txt")
def text(path: Path) -> None:
    """Made-up words with the statistics of English. A sentence has about fifteen."""
    marks = {" ": 0.86, ", ": 0.07, ". ": 0.04, ".\n": 0.03}
    chosen, after = known_words().take(zipf_numbers(WORDS, 10, KNOWN_WORDS)), drawn(marks, 11, WORDS)
    chosen = pc.if_else(np.roll(after, 1) >= 2, pc.utf8_capitalize(chosen), chosen)
    write_rows(path, "@word@@mark@", pa.table({"word": chosen, "mark": pa.array(marks).take(after)}))
