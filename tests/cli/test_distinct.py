import json
import os
import random
import signal
from collections import Counter
from pathlib import Path

import pytest

import countmin

USERS = ("--key", "query", "--distinct", "user")


def write(name, rows, header="query,user"):
    Path(name).write_text("".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)]))


def answer(run, *arguments):
    return json.loads(run(*arguments, "-o", "json").stdout)


@pytest.fixture
def searches():
    """Two files of several blocks that share some pairs, and the true distinct users of each query in both."""
    source = random.Random(1)
    rows = [(f"q{int(5000 ** source.random())}", f"user-number-{source.randrange(20_000)}") for _ in range(120_000)]
    write("a.csv", rows[:80_000])
    write("b.csv", rows[40_000:])
    return Counter(query for query, _ in set(rows))


def test_each_output(run):
    write("s.csv", [("bot", "x")] * 5 + [("=tea", "ann"), ("=tea", "bo"), ("milk", "")])
    result = run("top", *USERS, "s.csv")
    assert (result.stdout, "skipped 1 row" in result.stderr) == ("=tea\t2\nbot\t1\n", True)
    assert run("top", *USERS, "s.csv", "-n1", "-o", "csv").stdout == "key,count,lower,upper\n'=tea,2,2,2\n"
    entry = {"key": "=tea", "count": 2, "lower": 2, "upper": 2}
    assert answer(run, "top", *USERS, "s.csv", "-n1") == {
        "total": 3,
        "exact": True,
        "total_exact": True,
        "entries": [entry],
    }
    assert "3 distinct pairs in all; the counts are exact" in run("top", *USERS, "s.csv", "-o", "table").stdout


def test_estimates_say_so_and_cover_the_truth(run, searches):
    small = ("top", *USERS, "--memory", "256KiB", "a.csv", "b.csv")
    found = answer(run, *small)
    assert (found["exact"], len(found["entries"])) == (False, 10)
    assert all(entry["lower"] <= searches[entry["key"]] <= entry["upper"] for entry in found["entries"])
    assert answer(run, *small, "--threads", "1") == answer(run, *small, "--threads", "5") == found
    assert "estimates" in run(*small).stderr
    assert "estimates" in run(*small, "-o", "csv").stderr
    assert "estimates" in run(*small, "-o", "table").stdout


@pytest.mark.parametrize(("memory", "remark"), [("96MiB", "proven complete"), ("256KiB", "99.9999%")])
def test_exact(run, searches, memory, remark):
    result = run("top", *USERS, "--memory", memory, "--exact", "a.csv", "b.csv", "-o", "json")
    found, best = json.loads(result.stdout), sorted(searches.items(), key=lambda row: (-row[1], row[0]))[:10]
    assert [tuple(entry.values()) for entry in found["entries"]] == [(key, n, n, n) for key, n in best]
    assert (found["exact"], found["total_exact"], remark in result.stderr) == (True, memory == "96MiB", True)


def test_exact_says_when_the_sample_is_too_small_to_choose_the_keys(run, searches):
    assert "not proven" in run("top", *USERS, "--memory", "1KiB", "--exact", "a.csv").stderr


def test_saved_sketches_merge_and_answer(run, searches):
    small = (*USERS, "--memory", "256KiB")
    whole = answer(run, "top", *small, "a.csv", "b.csv", "--save", "whole.cms")
    for name in "ab":
        run("top", *small, f"{name}.csv", "--save", f"{name}.cms")
    run("merge", "a.cms", "b.cms", "a.cms", "-o", "both.cms")
    assert Path("both.cms").read_bytes() == Path("whole.cms").read_bytes()
    assert answer(run, "top", "a.cms", "b.cms") == answer(run, "top", *USERS, "a.cms", "b.csv") == whole
    found = answer(run, "query", "both.cms", "q1")
    assert (found["exact"], found["entries"][0]["count"]) == (False, whole["entries"][0]["count"])
    assert found["entries"][0]["lower"] <= searches["q1"] <= found["entries"][0]["upper"]
    assert answer(run, "info", "both.cms")["type"] == "TopDistinct"

    sketch = countmin.TopDistinct("256KiB")
    sketch.update(countmin.read(["a.csv", "b.csv"], key="query", distinct="user"))
    assert sketch.to_bytes() == Path("whole.cms").read_bytes()


def test_keys_are_shaped_as_for_any_count(run):
    rows = [("Green tea", "ann", "uk", "2025-03-04T10:00Z"), ("TEA", "bo", "uk", "2025-03-04T11:00Z")]
    write("s.csv", rows, "query,user,region,time")
    assert run("top", *USERS, "--words", "-i", "s.csv").stdout == "tea\t2\ngreen\t1\n"
    found = answer(run, "top", *USERS, "-k", "region", "-t", "time", "--timezone", "UTC", "s.csv")
    assert (found["entries"][0]["key"], found["end"]) == (["Green tea", "uk"], "2025-03-04T11:00:00+00:00")


def test_what_does_not_go_together(run):
    write("s.csv", [("tea", 1)])
    run("top", "-k", "query", "s.csv", "--save", "rows.cms")
    run("top", *USERS, "s.csv", "--save", "users.cms")
    assert "--weight" in run("top", *USERS, "-w", "user", "s.csv", code=2).stderr
    assert "a TopK has no use for --distinct" in run("top", *USERS, "rows.cms", "s.csv", code=2).stderr
    assert "with --distinct" in run("top", "-k", "query", "users.cms", "s.csv", code=2).stderr
    assert "does not go with" in run("merge", "rows.cms", "users.cms", "-o", "x.cms", code=1).stderr
    assert 'no column "who"' in run("top", "-k", "query", "--distinct", "who", "s.csv", code=1).stderr


def test_an_open_pipe_is_drawn_and_ctrl_c_gives_the_answer(start):
    screen, terminal = os.openpty()
    process = start("top", "-k", "1", "--distinct", "2", stdout=terminal)
    process.send(b"tea ann\ntea bo\n")
    process.read_until(b"2 distinct pairs", screen)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    os.close(screen), os.close(terminal)


def test_real_files(run, data_dir):
    countries = run("top", "-k", "Query", "--distinct", "Country", "-n2", data_dir / "bing-searches" / "queries.tsv")
    urls = run("top", "-k", "host", "--distinct", "url", "-n2", data_dir / "web-requests" / "requests.tsv.gz")
    assert (countries.stdout, urls.stdout) == ("coronavirus\t184\ncorona virus\t117\n", "host553\t282\nhost216\t280\n")
