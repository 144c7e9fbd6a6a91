"""`frequent`, `mask` and `top --min-count`, against a Counter."""

import csv
import gzip
import json
import os
import signal
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from streams import zipf

import countmin

KEYS = zipf(30_000, 20_000)
TRUTH = Counter(KEYS)
COLUMNS = [list, iter, np.array, pd.Series, pl.Series, pa.array, lambda keys: pa.chunked_array([keys[:9], keys[9:]])]


def at_least(truth, count):
    return sorted(((key, n) for key, n in truth.items() if n >= count), key=lambda pair: (-pair[1], pair[0]))


def pairs(ranking):
    assert ranking.proven
    return [entry[:2] for entry in ranking]


def tsv(pairs):
    return "".join(f"{key}\t{count}\n" for key, count in pairs)


@pytest.mark.parametrize("form", COLUMNS)
def test_any_column(form):
    ranking = countmin.frequent(form(KEYS), 3, memory="64KiB")
    assert (pairs(ranking), ranking.total) == (at_least(TRUTH, 3), len(KEYS))


@pytest.mark.parametrize("form", COLUMNS)
@pytest.mark.parametrize(("least", "most"), [(3, None), (None, 2), (2, 5), (1, 1)])
def test_a_mask(form, least, most):
    found = countmin.mask(form(KEYS), min_count=least, max_count=most)
    assert type(found) is (list if form is iter else type(form([True] * 10)))
    assert pa.array(found).to_pylist() == [(least or 0) <= TRUTH[key] <= (most or len(KEYS)) for key in KEYS]
    assert pa.array(found).type == pa.bool_()


def test_a_mask_of_integers_with_nulls_and_weights():
    frame = pd.DataFrame({"user": pd.array([7, None, 8, 7, 9], "Int64"), "units": [1, 5, 0, 2, 4]}, index=list("abcde"))
    assert list(frame[countmin.mask(frame.user, max_count=1)].index) == ["c", "e"]
    assert list(frame[countmin.mask(frame.user, max_count=3, counts=frame.units)].index) == ["a", "c", "d"]
    assert countmin.mask([], min_count=2) == []


def test_counts_beside_the_keys_or_in_a_mapping():
    assert pairs(countmin.frequent(list(TRUTH), 40, counts=iter(TRUTH.values()))) == at_least(TRUTH, 40)
    assert pairs(countmin.frequent(TRUTH, 2, n=5)) == at_least(TRUTH, 2)[:5]
    assert countmin.frequent(TRUTH, 2, n=0) == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: countmin.frequent(KEYS, 0), "min_count=0 will not do"),
        (lambda: countmin.frequent(KEYS, 2.5), "must be an integer or a Decimal"),
        (lambda: countmin.frequent("tea", 2), "must be a collection"),
        (lambda: countmin.frequent(["tea"], 2, counts=[-1]), "cannot be negative"),
        (lambda: countmin.frequent(KEYS, 2, memory=100), "too small"),
        (lambda: countmin.mask(KEYS), "min_count= or max_count="),
        (lambda: countmin.mask(KEYS, min_count=3, max_count=2), "no count is from min_count=3 to max_count=2"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_the_command_lists_every_key_unless_told_how_many(run):
    Path("keys").write_text("\n".join(KEYS))
    assert run("top", "keys", "--min-count", 2, "--memory", "32KiB").stdout == tsv(at_least(TRUTH, 2))
    assert run("top", "keys", "--min-count", 2, "-n", 10).stdout == tsv(at_least(TRUTH, 2)[:10])
    assert run("top", "keys", "--min-count", 99_999).stdout == ""
    answer = json.loads(run("top", "keys", "--min-count", 500, "-o", "json").stdout)
    assert (answer["total"], len(answer["entries"])) == (len(KEYS), len(at_least(TRUTH, 500)))


def test_a_long_list_keeps_keys_from_acting_on_a_terminal(run):
    Path("keys").write_text("\n".join([*KEYS, "\x1b[2J\\"]))
    assert "\\x1b[2J\\\\\t1\n" in run("top", "keys", "--min-count", 1).stdout
    table = run("top", "keys", "--min-count", 1, "-o", "table").stdout.splitlines()
    assert (len(table), table[0].split()) == (len(TRUTH) + 2, [f"{TRUTH['key0']:,}", "key0"])
    assert "    1  \\x1b[2J\\" in table


def test_weights(run):
    Path("sales.csv").write_text("item,price\ntea,1.25\nrum,2.49\ntea,1.25\nmilk,0\n")
    options = "top", "sales.csv", "-k", "item", "-w", "price", "--decimals", 2
    assert run(*options, "--min-count", "2.5").stdout == "tea\t2.50\n"
    rows = countmin.read("sales.csv", key="item", weight="price", decimals=2)
    assert pairs(countmin.frequent(rows, Decimal("2.481"))) == [("tea", 250), ("rum", 249)]
    Path("sales.csv").write_text("item,price\ntea,1.25\ntea,-1.25\n")
    assert "sales.csv, line 3: the weight is negative" in run(*options, "--min-count", 1, code=1).stderr


@pytest.mark.parametrize("options", [("--by", 2), ("--distinct", 2), ("--save", "x"), ("--prefix", "k")])
def test_options_that_do_not_go_with_it(run, options):
    Path("keys").write_text("a b\n")
    assert options[0] in run("top", "keys", "-k", 1, "--min-count", 2, *options, code=2).stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe(start, pack):
    assert start("top", "--min-count", 3).finish(pack("\n".join(KEYS).encode())) == (tsv(at_least(TRUTH, 3)), "")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_answer_and_no_copy_of_a_pipe(start, number, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    process = start("top", "--min-count", 2)
    process.send(b"tea\n" * 1_000_000)  # more than a pipe holds, so the copying has begun
    process.send_signal(number)
    assert process.finish() == ("", "")
    assert (process.returncode, os.listdir()) == (130 if number == signal.SIGINT else -number, [])


def test_real_searches(data_dir):
    with (data_dir / "bing-searches" / "queries.tsv").open(encoding="utf-8") as file:
        truth = Counter(row["Query"] for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = countmin.read(data_dir / "bing-searches" / "queries.tsv", key="Query")
    assert pairs(countmin.frequent(rows, 3)) == at_least(truth, 3)
    assert (rows.passes, rows.counted) == (2, 33_871)
