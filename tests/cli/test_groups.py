import json
import random
from collections import Counter, defaultdict
from pathlib import Path

import pytest

BY = ("top", "--key", "query", "--by", "region")


def groups(run, *arguments):
    found = json.loads(run(*BY, *arguments, "-o", "json").stdout)["groups"]
    assert any(group["entries"] for group in found)
    return found


@pytest.fixture
def rows():
    """The rows of a file of several blocks, whose groups differ widely in size."""
    source = random.Random(2)
    rows = [
        (f"query-{int(9000 ** source.random())}", f"r{int(40 ** source.random())}", source.randrange(-1, 400))
        for _ in range(150_000)
    ]
    Path("s.csv").write_text("query,region,n\n" + "".join(f"{query},{region},{n}\n" for query, region, n in rows))
    return rows


def counts_by_region(rows, weigh=lambda n: 1):
    found = defaultdict(Counter)
    for query, region, n in rows:
        found[region][query] += weigh(n)
    return found


def test_each_output(run):
    Path("s.csv").write_text("query,region\ntea,=cn\ntea,uk\nmilk,uk\ntea,uk\nrum,\n")
    assert run(*BY, "s.csv").stdout == "uk\ttea\t2\nuk\tmilk\t1\n\trum\t1\n=cn\ttea\t1\n"
    lines = run(*BY, "s.csv", "-n1", "-o", "csv").stdout.splitlines()
    assert lines == ["group,key,count,lower,certain", "uk,tea,2,2,true", ",rum,1,1,true", "'=cn,tea,1,1,true"]
    entries = [{"key": "tea", "count": 2, "lower": 2, "certain": True}]
    assert groups(run, "s.csv", "-n1")[0] == {"group": "uk", "total": 3, "entries": entries}
    blocks = run(*BY, "s.csv", "-o", "table").stdout.split("\n\n")
    assert [block.split()[0] for block in blocks] == ["uk", "(empty)", "=cn"]


def test_no_rows(run):
    Path("s.csv").write_text("query,region\n")
    assert json.loads(run(*BY, "s.csv", "-o", "json").stdout)["groups"] == []
    assert run(*BY, "s.csv", "-o", "csv").stdout == "group,key,count,lower,certain\n"


@pytest.mark.parametrize("options", [(), ("--threads", "1"), ("--memory", "32KiB", "--exact")])
def test_the_lists_are_the_true_ones(run, rows, options):
    truth = counts_by_region(rows)
    found = groups(run, "s.csv", "-n2", *options)
    assert [(-group["total"], group["group"]) for group in found] == sorted((-c.total(), r) for r, c in truth.items())
    for group in found:
        best = sorted(truth[group["group"]].items(), key=lambda row: (-row[1], row[0]))[:2]
        assert [(entry["key"], entry["count"]) for entry in group["entries"]] == best


def test_bounds_hold_for_net_weights_in_little_memory(run, rows):
    truth = counts_by_region(rows, weigh=lambda n: n)
    for group in groups(run, "s.csv", "-w", "n", "--memory", "8KiB"):
        assert group["total"] == truth[group["group"]].total()
        assert all(e["lower"] <= truth[group["group"]][e["key"]] <= e["count"] for e in group["entries"])
    remarks = run(*BY, "s.csv", "--memory", "8KiB", "-n", "100").stderr
    assert "fewer keys than the 100" in remarks
    assert "too high" in remarks


def test_prices_words_and_compound_keys(run):
    Path("s.csv").write_text("query,region,price\ngreen tea,uk,1.25\ntea,uk,2.50\n")
    assert run(*BY, "s.csv", "-w", "price", "--decimals", "2", "--words", "-n1").stdout == "uk\ttea\t3.75\n"
    assert groups(run, "s.csv", "-k", "price")[0]["entries"][0]["key"] == ["green tea", "1.25"]


@pytest.mark.parametrize("memory", ["96MiB", "64KiB", "1KiB"])
def test_distinct_values_within_groups(run, rows, memory):
    truth = counts_by_region(set(rows))
    found = groups(run, "s.csv", "--distinct", "n", "--memory", memory)
    assert {group["group"] for group in found} == truth.keys()
    for group in found:
        assert group["exact"] == (memory == "96MiB") <= (group["total"] == truth[group["group"]].total())
        assert all(e["lower"] <= truth[group["group"]][e["key"]] <= e["upper"] for e in group["entries"])


def test_tabs_and_backslashes_in_groups_of_distinct_values(run):
    Path("s.csv").write_text('query,region,n\n"a\tb","c\t\\t",1\nx,,1\n')
    found = groups(run, "s.csv", "--distinct", "n", "-k", "n")
    assert [(g["group"], g["entries"][0]["key"]) for g in found] == [("", ["x", "1"]), ("c\t\\t", ["a\tb", "1"])]


@pytest.mark.parametrize("options", [(), ("--distinct", "query")])
def test_too_many_groups_are_refused(run, options):
    Path("s.csv").write_text("query,region\n" + "".join(f"a,{number}\n" for number in range(10_000)))
    assert len(groups(run, "s.csv", *options)) == 10_000
    Path("more.csv").write_text("query,region\na,one more\n")
    refusal = run(*BY, "s.csv", "more.csv", *options, code=1)
    assert (refusal.stdout, "--by region: there are more than 10,000 groups" in refusal.stderr) == ("", True)


def test_what_does_not_go_with_groups(run):
    Path("s.csv").write_text("query,region\ntea,uk\n")
    run("top", "-k", "query", "s.csv", "--save", "s.cms")
    assert "--save" in run(*BY, "s.csv", "--distinct", "query", "--save", "x.cms", code=2).stderr
    assert "no use for --by" in run(*BY, "s.csv", "s.cms", code=2).stderr
    assert "--exact" in run(*BY, "s.csv", "--distinct", "query", "--exact", code=2).stderr


def test_groups_are_saved_merged_and_added_to(run, rows):
    twice = groups(run, "s.csv", "s.csv")
    run(*BY, "s.csv", "--save", "s.cms")
    run("merge", "s.cms", "s.cms", "-o", "twice.cms")
    assert json.loads(run("top", "twice.cms", "-o", "json").stdout)["groups"] == groups(run, "s.cms", "s.csv") == twice
    assert run("query", "s.cms", "query-1").stdout.split()[1] == str(sum(row[0] == "query-1" for row in rows))


def test_a_real_file(run, data_dir):
    lines = run("top", "-k", "Query", "--by", "Country", "-n2", data_dir / "bing-searches" / "queries.tsv").stdout
    assert "Japan\tコロナウイルス\t25\nJapan\tコロナウイルスとは\t24\n" in lines


@pytest.mark.parametrize("more", [(), ("--distinct", "user")])
def test_a_group_column_that_no_row_has_is_reported(run, more):
    Path("log.jsonl").write_text(json.dumps({"query": "tea", "user": "ann", "region": "uk"}))
    rows = "top", "log.jsonl", "-k", "query", *more, "--by"
    assert run(*rows, "region").stderr == ""
    assert "--by regoin: no row has a group" in run(*rows, "regoin").stderr


def test_a_total_that_lacks_the_pairs_of_a_long_key_is_not_exact(run):
    Path("log.csv").write_text(f"query,user,region\ntea,ann,uk\n{'x' * 5000},bo,uk\n")
    rows = "top", "log.csv", "-k", "query", "--distinct", "user", "--by", "region", "-o", "json"
    for memory, expected in (("64KiB", (1, False)), ("1MiB", (2, True))):
        (group,) = json.loads(run(*rows, "--memory", memory).stdout)["groups"]
        assert (group["total"], group["total_exact"]) == expected
