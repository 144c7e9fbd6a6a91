import gzip
import json
from pathlib import Path

import pytest

import countmin

CLASSES = ["CountMinSketch", "TopK", "Trending", "CountSketch", "MisraGries", "RangeSketch", "PrefixSketch"]


def test_save_merge_query_and_go_on(run, start):
    Path("monday").write_text("a\nb\na\n")
    Path("tuesday").write_text("b\nb\n")
    run("top", "monday", "--save", "1.cms", "--threads", 1)
    run("top", "tuesday", "--save", "2.cms", "--threads", 3)
    run("merge", "1.cms", "2.cms", "-o", "week.cms")
    for inputs in (["week.cms"], ["1.cms", "2.cms"], ["1.cms", "tuesday"]):
        assert run("top", *inputs).stdout == "b\t3\na\t2\n"
    assert start("top").finish(Path("week.cms").read_bytes())[0] == "b\t3\na\t2\n"
    assert run("query", "week.cms", "a", "c").stdout == "a\t2\t2\t2\nc\t0\t0\t0\n"
    assert countmin.load("week.cms")["b"] == 3


@pytest.mark.parametrize("name", CLASSES)
def test_every_class_of_the_library(run, name):
    sketch = getattr(countmin, name)()
    key = 42 if name == "RangeSketch" else "42"
    sketch.add(key, 5)
    sketch.save("one.cms")
    run("merge", "one.cms", "one.cms", "-o", "two.cms")
    (entry,) = json.loads(run("query", "two.cms", "42", "-o", "json").stdout)["entries"]
    assert (entry["key"], entry["count"]) == (key, 10)
    assert entry["lower"] <= 10 <= entry["upper"]
    facts = json.loads(run("info", "two.cms", "-o", "json").stdout)
    assert (facts["type"], facts["total"]) == (name, 10)
    for form in ("table", "tsv", "csv"):
        assert name in run("info", "two.cms", "-o", form).stdout
        assert "10" in run("query", "two.cms", "42", "-o", form).stdout
    if name in ("TopK", "Trending", "MisraGries"):
        assert run("top", "two.cms").stdout == "42\t10\n"
    else:
        assert "countmin query" in run("top", "two.cms", code=1).stderr


def test_arguments_are_read_as_the_sketchs_keys(run):
    sketch = countmin.TopK()
    sketch.update([7, 7, -1])
    sketch.save("ids.cms")
    assert run("query", "ids.cms", "--", "007", "-1").stdout == "7\t2\t2\t2\n-1\t1\t1\t1\n"
    assert "integer keys" in run("query", "ids.cms", "seven", code=1).stderr
    Path("t.csv").write_text("a,b\nGET,/X\nget,/x\n")
    run("top", "t.csv", "-k", "a", "-k", "b", "-i", "--save", "pairs.cms")
    for key in (["Get", "/X"], ["GET\t/x"]):
        assert run("query", "pairs.cms", *key).stdout == "get\t/x\t2\t2\t2\n"
    assert "2 parts" in run("query", "pairs.cms", "get", code=1).stderr


@pytest.mark.parametrize(
    ("options", "line", "asked", "answer"),
    [
        (["--words"], "I don't", "I don’t", {"I": 1, "don't": 1}),
        (["--ngram", 2, "-i"], "New York, new york", "NEW  York", {"new york": 2}),
        (["--normalize"], "iPhone 15", "ｉｐｈｏｎｅ　15", {"iphone 15": 1}),
        (["--subnet", 24], "192.0.2.1", "192.0.2.99", {"192.0.2.0/24": 1}),
        (["--subnet", 24], "192.0.2.1", "192.0.2.0/24", {"192.0.2.0/24": 1}),
        (["-k", 1, "--extract", "1=^/([^/]+)"], "/api/users", "/api/orders", {"api": 1}),
        (["-k", 1, "--extract", "1=^/([^/]+)"], "/api/users", "api", {"api": 1}),
        (["-k", 1, "--extract", r"1=^[^.]+\.(.*)"], "www.example.com", "example.com", {"example.com": 1}),
    ],
)
def test_a_query_is_shaped_as_the_keys_were(run, options, line, asked, answer):
    Path("keys").write_text(line)
    run("top", "keys", *options, "--save", "keys.cms")
    entries = json.loads(run("query", "keys.cms", asked, "-o", "json").stdout)["entries"]
    assert {entry["key"]: entry["count"] for entry in entries} == answer


def test_counts_that_say_nothing_of_decimals_are_whole_units(run):
    sketch = countmin.TopK(memory="8MiB", signed=True)
    sketch.add("tea", 500)
    sketch.save("whole.cms")
    Path("t.csv").write_text("k,w\ntea,2.50\n")
    prices = ["t.csv", "-k", "k", "-w", "w", "--decimals", 2]
    run("top", *prices, "--save", "cents.cms")
    assert "--decimals" in run("top", "whole.cms", *prices, code=1).stderr
    assert "--decimals" in run("merge", "cents.cms", "whole.cms", "-o", "both.cms", code=1).stderr


def test_a_saved_sketch_alone_takes_no_input_options(run):
    Path("keys").write_text("milk\n")
    run("top", "keys", "--words", "--save", "keys.cms")
    assert "rules.ngram\t1\n" in run("info", "keys.cms").stdout
    assert "--match applies to rows" in run("top", "--match", "milk", "keys.cms", code=2).stderr
    assert "--ngram" in run("top", "keys.cms", "keys", "--ngram", 2, code=1).stderr


@pytest.mark.parametrize(
    ("options", "field"),
    [
        (["-i"], "--ignore-case"),
        (["--words"], "--words"),
        (["--normalize"], "--normalize"),
        (["--memory", "1MiB"], "memory"),
    ],
)
def test_unlike_sketches_do_not_merge(run, options, field):
    Path("keys").write_text("a\n")
    run("top", "keys", "--save", "1.cms")
    run("top", "keys", "--save", "2.cms", *options)
    assert field in run("merge", "1.cms", "2.cms", "-o", "3.cms", code=1).stderr
    assert not Path("3.cms").exists()


def test_a_damaged_sketch_is_named(run):
    Path("cut.cms").write_bytes(countmin.TopK().to_bytes()[:-3])
    for command in (["info"], ["top"], ["trending"]):
        assert "cut.cms" in run(*command, "cut.cms", code=1).stderr


def test_the_defaults_merge_with_the_librarys_in_both_directions(run):
    Path("log").write_text("1740002400 a\n")
    for command, sketch, when in (("top", countmin.TopK(), {}), ("trending", countmin.Trending(), {"at": 1740002400})):
        sketch.add("a", 2, **when)
        sketch.save("library.cms")
        run(command, "log", "-k", 2, "-t", 1, "--save", "command.cms")
        for order in (["library.cms", "command.cms"], ["command.cms", "library.cms"]):
            run("merge", *order, "-o", "both.cms")
            assert run(command, "both.cms").stdout == "a\t3\n"
            assert (countmin.load(order[0]) + countmin.load(order[1]))["a"] == 3


def test_rows_are_not_added_to_integer_keys(run):
    sketch = countmin.TopK()
    sketch.add(1)
    sketch.save("ids.cms")
    Path("log").write_text("1\n")
    assert "ids.cms holds integer keys, and those of log are text" in run("top", "ids.cms", "log", code=1).stderr


@pytest.mark.parametrize("command", [("top", "window.cms"), ("diff", "window.cms", "window.cms")])
def test_a_saved_window_says_that_long_keys_are_missing(run, command):
    window = countmin.Trending(window="1h", bucket="1m", memory="256KiB")
    window.update(["x" * 2000, "short"], at=1_700_000_000)
    window.save("window.cms")
    assert "missing from lists" in run(*command).stderr


def test_a_query_adds_up_all_its_sketches_and_reads_keys_from_a_pipe(run, start):
    for day in ("1", "2", "3"):
        Path(day).write_text("tea\nmilk\ntea\n1\n")
        run("top", day, "--save", f"{day}.cms")
    assert run("query", "1.cms", "2.cms", "3.cms", "tea", "1").stdout == "tea\t6\t6\t6\n1\t3\t3\t3\n"
    typed = "\ufefftea\r\n\r\nmilk".encode()
    assert start("query", "1.cms", "2.cms", "-").finish(typed)[0] == "tea\t4\t4\t4\nmilk\t2\t2\t2\n"
    assert "no key to look up" in run("query", "1.cms", "2.cms", code=2).stderr
    assert "before the first key" in run("query", "1.cms", "tea", "2.cms", code=2).stderr
    assert "has no times" in run("query", "1.cms", "tea", "--since", "2025-03-04", code=2).stderr
    Path("2.cms").write_bytes(b"")
    assert "2.cms: empty" in run("query", "1.cms", "2.cms", "tea", code=1).stderr


def test_a_merge_remarks_on_unlike_columns_and_on_dates_that_come_twice(run):
    Path("t.csv").write_text("t,a,b\n2025-03-04T09:00Z,x,y\n2025-03-04T17:00Z,x,y\n")
    for column in "ab":
        run("top", "t.csv", "-k", column, "--save", f"{column}.cms")
    assert "keys of the column b" in run("merge", "a.cms", "b.cms", "-o", "both.cms").stderr
    run("top", "t.csv", "-k", "a", "-t", "t", "--save", "day.cms")
    assert "counted twice" in run("merge", "day.cms", "day.cms", "-o", "both.cms").stderr
    assert "counted twice" in run("top", "day.cms", "t.csv", "-k", "a", "-t", "t").stderr


def test_no_command_opens_a_sketch_that_was_compressed_again(run):
    Path("s.cms.gz").write_bytes(gzip.compress(countmin.Trending().to_bytes()))
    for command in (["top"], ["info"], ["trending", "-t", 1], ["diff", "s.cms.gz"], ["merge", "-o", "x.cms"]):
        assert "compress" in run(*command, "s.cms.gz", code=1).stderr
    assert "compress" in run("query", "s.cms.gz", "tea", code=1).stderr


def test_the_sketch_of_a_small_file_is_small(run, data_dir):
    day = min((data_dir / "online-retail").glob("*.csv"), key=lambda path: abs(path.stat().st_size - 120_000))
    run("top", day, "-k", "StockCode", "--save", "day.cms")
    assert Path("day.cms").stat().st_size < 50_000
