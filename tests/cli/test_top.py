import csv
import io
import json
import os
import random
import signal
from collections import Counter
from pathlib import Path

import click
import pytest
from rich.cells import cell_len

import countmin
from countmin.cli import COMMANDS, cli


@pytest.fixture
def skewed():
    """A file with more keys than a small sketch can track, and its exact counts."""
    rng = random.Random(1)
    keys = [f"key{int(100_000 ** rng.random())}" for _ in range(300_000)]
    Path("keys").write_text("\n".join(keys))
    return Counter(keys)


def leaders(counts, n):
    return sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:n]


def tsv(pairs):
    return "".join(f"{key}\t{count}\n" for key, count in pairs)


def test_each_output(run):
    Path("keys").write_text("b\n北京\n北京\na\n")
    assert run("top", "keys").stdout == "北京\t2\na\t1\nb\t1\n"
    assert run("top", "keys", "-n1", "-o", "csv").stdout == "key,count,lower,certain\n北京,2,2,true\n"
    entry = {"key": "北京", "count": 2, "lower": 2, "certain": True}
    assert json.loads(run("top", "keys", "-n1", "-o", "json").stdout) == {"total": 4, "entries": [entry]}
    table = run("top", "keys", "-o", "table").stdout
    assert "at least" not in table
    assert len({cell_len(line.split("%")[0]) for line in table.splitlines() if "%" in line}) == 1


def test_an_empty_file(run):
    Path("keys").touch()
    assert run("top", "keys").stdout == ""
    assert json.loads(run("top", "keys", "-o", "json").stdout) == {"total": 0, "entries": []}


@pytest.mark.parametrize("threads", [1, 3])
def test_20000_keys_of_100_bytes_are_exact(run, threads):
    keys = [f"{n % 20_000:0100}" for n in range(50_000)]
    Path("keys").write_text("\n".join(keys))
    result = run("top", "keys", "-n", 20_000, "--threads", threads)
    assert (result.stdout, result.stderr) == (tsv(leaders(Counter(keys), 20_000)), "")


def test_bounds_hold_and_a_pipe_gives_the_answer_of_a_file(run, start, skewed):
    options = ["-n", 200, "--memory", "64KiB", "--threads", 3, "-o", "json"]
    answer = run("top", "keys", *options).stdout
    entries = json.loads(answer)["entries"]
    assert all(entry["lower"] <= skewed[entry["key"]] <= entry["count"] for entry in entries)
    assert any(entry["lower"] < entry["count"] for entry in entries)
    assert start("top", *options).finish(Path("keys").read_bytes())[0] == answer


def test_doubt_is_never_silent(run, skewed):
    assert "too high" in run("top", "keys", "-n", 200, "--memory", "64KiB").stderr
    assert "at least" in run("top", "keys", "-n", 200, "--memory", "64KiB", "-o", "table").stdout
    assert "more --memory" in run("top", "keys", "-n", 5000, "--memory", "64KiB").stderr
    assert run("top", "keys", "-n", 100_000).stdout == tsv(leaders(skewed, 100_000))


def test_exact(run, start, skewed):
    result = run("top", "keys", "-n", 50, "--memory", "64KiB", "--exact")
    assert result.stdout == tsv(leaders(skewed, 50))
    assert "is proven complete" in result.stderr
    Path("flat").write_text("".join(f"{n % 50_000}\n" for n in range(150_000)))
    result = run("top", "flat", "--memory", "64KiB", "--exact")
    assert result.stdout == tsv((key, 3) for key in sorted(map(str, range(50_000)))[:10])
    assert "is proven complete" in result.stderr
    assert "--exact finds the true one" in run("top", "flat", "--memory", "64KiB", "-o", "json").stderr
    assert start("top", "--exact", "--memory", "64KiB").finish(Path("flat").read_bytes())[0] == result.stdout


def test_keys_stay_text(run):
    keys = ["\x1b[2J", "a\tb", "a\\tb", "c\nd", "=1+1", " @x", "\x9b", "[bold]x", "\u202e"]
    Path("t.jsonl").write_bytes("".join(json.dumps({"k": key}) + "\n" for key in keys).encode() + b'{"k":"\xff"}')
    printed = {form: run("top", "t.jsonl", "-k", "k", "-o", form).stdout for form in ("table", "tsv", "csv", "json")}
    assert not any(bad in text for text in printed.values() for bad in "\x1b\x9b\u202e")
    assert len({line for line in printed["tsv"].splitlines() if line.count("\t") == 1}) == 10
    assert {"'=1+1", "' @x", "c\nd"} <= {row[0] for row in csv.reader(io.StringIO(printed["csv"]))}
    assert {entry["key"] for entry in json.loads(printed["json"])["entries"]} == {*keys, "\udcff"}
    assert "[bold]x" in printed["table"]


def test_compound_keys_have_a_column_each(run):
    Path("t.csv").write_text("a,b\nx,1\nx,1\nx,2\n")
    assert run("top", "t.csv", "-k", "a", "-k", "b").stdout == "x\t1\t2\nx\t2\t1\n"
    assert json.loads(run("top", "t.csv", "-k", "a", "-k", "b", "-o", "json").stdout)["entries"][0]["key"] == ["x", "1"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["absent"], 1, "absent: No such file"),
        (["t.csv", "-k", "a", "-t", "b", "--time-format", "%Y"], 1, "most rows are bad (3 of 3)"),
        (["t.csv", "--where", "a"], 2, '--where: "a" has no operator'),
        (["t.csv", "-k", "a", "--since", "2025-03-04"], 2, "name them with --time"),
        (["t.csv", "-k", "b", "--strict"], 1, "t.csv, line 3"),
        (["t.csv", "-k", "a", "--save", "t.csv"], 1, "is not a saved sketch"),
        (["t.csv", "--memory", "lots"], 2, "lots"),
        (["t.csv", "--match", "("], 2, "no regular expression"),
        (["t.csv", "--encoding", "rot13"], 2, "no text encoding"),
        (["t.csv", "--timezone", "Mars"], 2, "no time zone"),
        (["t.csv", "--time-format", "%Q"], 2, "no format"),
        (["t.csv", "--delimiter", "::"], 2, "one ASCII character"),
    ],
)
def test_errors_are_messages(run, arguments, code, message):
    Path("t.csv").write_text("a,b\n1,2\n3,\n4,\n")
    result = run("top", *arguments, code=code)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_closed_pipe_is_quiet(start, skewed):
    process = start("top", "keys", "-n", 30_000)
    process.read_until(b"\n")
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_an_open_pipe_is_drawn_and_ctrl_c_gives_the_answer(start):
    screen, terminal = os.openpty()
    process = start("top", stdout=terminal)
    process.send(b"ab")
    process.send(b"c\n")
    process.read_until(b"abc", screen)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert b"input so far" in process.stderr.read()
    os.close(screen), os.close(terminal)


def test_plain_lines_import_nothing_heavy(start):
    out, imports = start("top", python=["-X", "importtime"]).finish(b"a\n\xff\na")
    assert out == "a\t2\n\\xff\t1\n"
    assert not {"pyarrow", "numpy", "rich", "msgspec"} & {line.split()[-1] for line in imports.splitlines()}


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "utf-16-le", "shift_jis"])
@pytest.mark.parametrize("filler", [0, 200_000])
def test_leaders_that_are_not_text_get_a_remark_whatever_the_length_of_the_list(run, encoding, filler):
    Path("keys").write_bytes(b"weather\n" * filler + "北京\n天気\n北京\n".encode(encoding))
    assert "--encoding" in run("top", "keys", "-n", 1).stderr == run("top", "keys", "-n", 3).stderr
    assert run("top", "keys", "--encoding", "utf-8").stderr == ""


def test_a_stray_byte_in_the_answer_gets_a_remark(run):
    Path("keys").write_bytes(b"tea\ntea\ncaf\xe9\n")
    result = run("top", "keys")
    assert (result.stdout, "--encoding" in result.stderr) == ("tea\t2\ncaf\\xe9\t1\n", True)


def test_weights_with_decimals_print_with_their_point(run):
    Path("t.csv").write_text("k,w\na,1000.10\na,0.2\nb,-3\n")
    options = ["t.csv", "-k", "k", "-w", "w", "--decimals", 2]
    assert run("top", *options, "--save", "t.cms").stdout == "a\t1000.30\nb\t-3.00\n"
    assert json.loads(run("top", *options, "-o", "json").stdout)["total"] == 997.3
    assert "1,000.30" in run("top", "t.cms", "-o", "table").stdout
    assert run("query", "t.cms", "a").stdout == "a\t1000.30\t1000.30\t1000.30\n"


def test_help_version_and_completion(run):
    assert countmin.__version__ in run("--version").stdout
    for command in ("top", "trending", "spikes", "query", "merge", "info"):
        assert f"countmin {command} " in run(command, "--help").stdout.split("Example")[1]
    assert "_COUNTMIN_COMPLETE" in run("completion", "zsh").stdout


@pytest.mark.parametrize(
    ("files", "options", "total", "answer"),
    [
        ("bing-searches/*.tsv", "-k Query", 33_871, {"coronavirus": 1628, "corona virus": 858}),
        ("bing-searches/*.tsv", "-k Query -w PopularityScore", None, {"coronavirus": 90_734, "corona virus": 13_601}),
        ("access-log/*.gz", "-k path", 10_000, {"/favicon.ico": 807, "/style2.css": 546}),
        ("access-log/*.gz", "-k page", 10_000, {"/favicon.ico": 807, "/": 575}),
        ("access-log/*.gz", "-k page --where status>=400", None, {"/files/logstash/logstash-1.3.2-monolithic.jar": 61}),
        ("access-log/*.gz", "-k status", 10_000, {"200": 9126, "304": 445}),
        ("online-retail/*.csv", "-k StockCode -w Quantity", None, {"84077": 3409, "84950": 1854, "21915": 1660}),
        ("tweet-volumes/*.gz", "-k ticker -w count", None, {"AAPL": 1_360_453, "AMZN": 843_768, "GOOG": 328_506}),
        ("web-requests/*.gz", "-k url", 30_969, {"/images/NASA-logosmall.gif": 2140}),
    ],
)
def test_real_files(run, data_dir, files, options, total, answer):
    result = run("top", *data_dir.glob(files), *options.split(), "-n", len(answer), "-o", "json", "--strict")
    found = json.loads(result.stdout)
    assert {entry["key"]: entry["count"] for entry in found["entries"]} == answer
    assert total in (None, found["total"])


def test_a_list_that_ends_with_a_net_loss_is_proven(run):
    Path("sales.csv").write_text("k,w\na,3\nb,-1\nc,-2\n")
    result = run("top", "sales.csv", "-k", "k", "-w", "w", "--exact", "-n", "2")
    assert result.stdout == "a\t3\nb\t-1\n"
    assert "is proven complete" in result.stderr


def test_a_list_of_every_key_is_certain_with_net_losses_too(run):
    Path("sales.csv").write_text("k,w\na,3\nb,-1\n")
    result = run("top", "sales.csv", "-k", "k", "-w", "w")
    assert (result.stdout, result.stderr) == ("a\t3\nb\t-1\n", "")


def test_no_option_of_any_command_is_dropped_when_it_is_given_twice(run):
    for name in COMMANDS:
        for option in cli.get_command(None, name).params:
            if isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                result = run(name, option.opts[0], "1", option.opts[-1], "2", code=2)
                assert "is given 2 times" in result.stderr
    assert "--header or --no-header is given 2 times" in run("top", "--header", "--no-header", code=2).stderr
