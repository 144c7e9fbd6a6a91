"""`countmin filter` keeps whole rows, byte for byte, as a Counter would choose them."""

import bz2
import gzip
import importlib
import io
import itertools
import json
import lzma
import os
import pty
import signal
from collections import Counter
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from streams import zipf

import countmin
from countmin.cli import cli
from countmin.storage.envelope import ZSTD

KEYS = zipf(40_000, 20_000)
TRUTH = Counter(KEYS)
PAD = "x" * 40  # so that a file has several blocks
LOG = '192.0.2.1 - - [04/Mar/2025:14:00:00 +0000] "GET {key} HTTP/1.1" 200 {n}\n'
FORMATS = {  # the file's name: its header, a row, and the options
    "keys.txt": ("", "{key}\n", ()),
    "fields.txt": ("", "{n}  {key} {pad}\r\n", ("-k", 2)),
    "plain.csv": ("n,key,pad\n", "{n},{key},{pad}\n", ("-k", "key")),
    "excel.csv": ("\ufeffsep=;\r\nn;key;pad\r\n", '{n};"{key}";"{pad}\r\n""a"";\n\n"\r\n', ("-k", "key")),
    "mac.csv": ("n,key\r", "{n},{key}\r", ("-k", "key")),
    "bare.tsv": ("", '{key}\t"{n}\t{pad}\n', ("-k", 1, "--no-header")),
    "rows.jsonl": ("", '{{ "n": {n}.0, "a": {{"key":"{key}"}}, "pad": "\\u00e9{pad}"}}\n', ("-k", "a.key")),
    "rows.logfmt": ("", 'n={n} key="{key}" pad={pad}\n', ("-k", "key")),
    "access.log": ("", LOG, ()),
    "nginx.txt": ("", "{n} [{key}] {pad}\n", ("--log-format", "$status [$key] $pad", "-k", "key")),
    "pattern.txt": ("", "{n} <{key}> {pad}\n", ("--pattern", "<(?P<key>.*)>")),
    "iis.txt": ("#Version: 1.0\r\n#Fields: n key pad\r\n", "{n} {key} {pad}\r\n", ("-f", "w3c", "-k", "key")),
}


def text_of(name, least=1, most=None):
    header, row, _ = FORMATS[name]
    chosen = ((n, key) for n, key in enumerate(KEYS) if least <= TRUTH[key] <= (most or len(KEYS)))
    return header + "".join(row.format(n=200 + n % 100, key=key, pad=PAD) for n, key in chosen)


@pytest.mark.parametrize("name", FORMATS)
def test_every_text_format(run, name):
    Path(name).write_bytes(text_of(name).encode())
    result = run("filter", name, *FORMATS[name][2], "--min-count", 2, "--max-count", 50)
    assert result.stdout_bytes == text_of(name, 2, 50).encode()
    kept = sum(count for count in TRUTH.values() if 2 <= count <= 50)
    assert f"kept {kept:,} rows and dropped {len(KEYS) - kept:,}\n" in result.stderr


@pytest.mark.parametrize(("option", "least", "most"), [("--min-count", 3, None), ("--max-count", 1, 3)])
def test_a_pipe_in_little_memory(start, option, least, most):
    process = start("filter", option, 3, "--memory", "32KiB")
    assert process.finish(gzip.compress(text_of("keys.txt").encode()))[0] == text_of("keys.txt", least, most)


@pytest.mark.parametrize(
    ("codec", "mark", "named"),
    [
        ("utf-16-le", "\ufeff", "utf-16"),
        ("utf-16-be", "\ufeff", "utf-16"),
        ("utf-16-le", "", "utf-16-le"),
        ("utf-8", "", "utf-8-sig"),
        ("gb18030", "", "gb18030"),
    ],
)
def test_rows_keep_their_encoding(run, codec, mark, named):
    Path("a.csv").write_bytes(f"{mark}k,n\r\n茶,1\r\n酒,2\r\n茶,3".encode(codec))
    result = run("filter", "a.csv", "-k", "k", "--encoding", named, "--min-count", 2)
    assert result.stdout_bytes == f"{mark}k,n\r\n茶,1\r\n茶,3".encode(codec)


def test_unnamed_utf_16_is_refused(run):
    Path("keys").write_text("tea\ntea\n", "utf-16")
    assert "--encoding utf-16" in run("filter", "keys", "--max-count", 1, code=1).stderr


def test_several_files_stand_under_one_header(run):
    for name, text in {"0": "", "1": "k,n", "2": "\ufeffk,n\r\na,1\r\nb,2\r\na,3", "3": "k,n\na,4\nk,n\nc,5\n"}.items():
        Path(f"{name}.csv").write_bytes(text.encode())
    assert run("filter", ".", "-k", "k", "--min-count", 2).stdout_bytes == b"k,n\na,1\r\na,3\na,4\n"
    Path("4.csv").write_text("n,k\n6,a\n")
    result = run("filter", ".", "-k", "k", "--min-count", 2, code=1)
    assert (result.stdout, "4.csv differs from ./1.csv" in result.stderr) == ("", True)


def test_arrays_become_one_array(run):
    Path("a.json").write_text(json.dumps([{"k": key} for key in KEYS], indent=2))
    Path("b.json").write_text('[{"k": "key0"}]')
    found = json.loads(run("filter", "a.json", "b.json", "-k", "k", "--min-count", 1000).stdout)
    assert found == [{"k": key} for key in [*KEYS, "key0"] if TRUTH[key] >= 1000]
    assert json.loads(run("filter", "b.json", "-k", "k", "--min-count", 2).stdout) == []


def test_a_log_keeps_each_line_that_names_its_fields(run):
    Path("log").write_text("#Fields: k n\na 1\nb 2\n#Fields: n k\n3 a\n")
    assert run("filter", "log", "-f", "w3c", "-k", "k", "--max-count", 1).stdout == "#Fields: k n\nb 2\n#Fields: n k\n"


def test_it_says_what_became_of_every_row(run):
    Path("a.csv").write_text('k,n\na,1\n"a",2\n\n,3\nb,4\na,5,6\n"A",7\na,8\n')
    result = run("filter", "a.csv", "-k", "k", "-i", "--where", "n<8", "--min-count", 3)
    assert result.stdout == 'k,n\na,1\n"a",2\n"A",7\n'
    assert "kept 3 rows and dropped 2; left out 2 rows that could not be read" in result.stderr
    assert run("filter", "a.csv", "-k", "k", "--strict", "--min-count", 3, code=1).stdout == ""


def test_weights_and_compound_keys(run):
    Path("a.csv").write_text("k,g,w\na,x,0.5\na,y,2\nb,x,0\na,x,0.75\n")
    result = run("filter", "a.csv", "-k", "k", "-k", "g", "-w", "w", "--decimals", 2, "--max-count", "1.25")
    assert result.stdout == "k,g,w\na,x,0.5\nb,x,0\na,x,0.75\n"


@pytest.mark.parametrize("module", [gzip, bz2, lzma, importlib.import_module(ZSTD)])
def test_into_a_folder(run, module):
    Path("data/day=1").mkdir(parents=True)
    Path("data/day=1/a.csv.gz").write_bytes(module.compress(b"k,n\na,1\nb,2\n"))
    Path("data/day=1/b.jsonl").write_text('{"k": "c"}\n{"k": "a"}\n')
    Path("data/day=1/b.jsonl").chmod(0o600)
    assert run("filter", "data", "-k", "k", "--min-count", 2, "--into", "out").stdout == ""
    assert module.decompress(Path("out/day=1/a.csv.gz").read_bytes()) == b"k,n\na,1\n"
    assert Path("out/day=1/b.jsonl").read_text() == '{"k": "a"}\n'
    assert Path("out/day=1/b.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("folder", [".", "link", "other"])
def test_no_file_is_written_over(run, folder):
    os.symlink(".", "link")
    Path("other").mkdir()
    for name in ("keys", "other/keys"):
        Path(name).write_text("a\nb\na\n")
    assert "no file is written over" in run("filter", "keys", "--min-count", 2, "--into", folder, code=1).stderr
    assert Path(folder, "keys").read_text() == "a\nb\na\n"


@pytest.mark.parametrize("during_pass", [1, 2, 3])
@pytest.mark.parametrize("text", ["a\nb\na\nb\n", "a\nb\nb\n"])
def test_an_input_that_changes_is_an_error_and_leaves_no_file(during_pass, text):
    Path("keys").write_text("a\nb\na\n")
    os.utime("keys", (0, 0))
    rows = countmin.read("keys", threads=1)
    rows.on_progress = lambda: rows.passes == during_pass and Path("keys").write_text(text)
    with pytest.raises(countmin.InputError, match="changed between"):
        countmin.filter_rows(rows, into="out", min_count=2)
    assert list(Path().glob("out/*")) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--min-count, --max-count or both"),
        (("--min-count", 3, "--max-count", 2), "no count is from"),
        (("--min-count", "-1"), "is no count"),
        (("--min-count", 2, "--words"), "by its one key"),
        (("--min-count", 2, "--lines", "-k", 1), "have one line each"),
    ],
)
def test_refusals(run, options, message):
    Path("keys").write_text("a\n")
    assert message in run("filter", "keys", *options, code=2).stderr


def test_rows_stay_text_on_a_terminal(start):
    Path("keys").write_bytes(b"\x1b[2J\ta\xff\r\nend\n")
    ours, theirs = pty.openpty()
    process = start("filter", "keys", "--max-count", 1, stdout=theirs)
    assert process.read_until(b"end", ours).splitlines()[0] == "\\x1b[2J\ta\\xff"
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("codec", ["zstd", "none", "lz4"])
def test_parquet(run, codec):
    table = pa.table(
        {
            "key": pa.array(KEYS).dictionary_encode(),
            "time": [datetime(2025, 3, 4)] * len(KEYS),
            "more": [{"n": [n], "pad": PAD * (n % 9)} for n in range(len(KEYS))],
        },
        metadata={"made by": "a test"},
    )
    pq.write_table(table.slice(0, 30_000), "a.parquet", compression=codec, row_group_size=7000)
    pq.write_table(table.slice(30_000), "b.parquet", use_dictionary=False)
    written = pq.ParquetFile(io.BytesIO(run("filter", ".", "-k", "key", "--max-count", 2).stdout_bytes))
    assert written.read().to_pylist() == [row for row in table.to_pylist() if TRUTH[row["key"]] <= 2]
    assert written.schema_arrow.equals(pq.read_schema("a.parquet"), check_metadata=True)
    stored = written.metadata, pq.read_metadata("a.parquet")
    assert len({each.row_group(0).column(0).compression for each in stored}) == 1


def test_parquet_in_a_pipe_with_no_row_left(start):
    pq.write_table(pa.table({"key": ["a", None]}), "a.parquet")
    written, said = start("filter", "--min-count", 2).communicate(Path("a.parquet").read_bytes())
    assert pq.read_table(io.BytesIO(written)).to_pydict() == {"key": []}
    assert b"kept 0 rows and dropped 1; left out 1 row" in said


def test_an_input_is_not_appended_to():
    Path("keys").write_text("a\n")
    with open("keys", "ab") as output, pytest.raises(countmin.InputError, match="both an input and the output"):
        countmin.filter_rows(countmin.read("keys"), output, max_count=1)
    assert Path("keys").read_text() == "a\n"


def test_a_least_count_of_1_drops_only_keys_without_weight(run):
    Path("a.csv").write_text("k,w\na,0\nb,1\n")
    assert run("filter", "a.csv", "-k", "k", "--min-count", 1).stdout == "k,w\na,0\nb,1\n"
    assert run("filter", "a.csv", "-k", "k", "-w", "w", "--min-count", 1).stdout == "k,w\nb,1\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_unfinished_file(run, monkeypatch, number):
    monkeypatch.setattr("countmin.pipeline.filtering.text_rows.TextWriter.end", lambda _: signal.raise_signal(number))
    Path("keys").write_text("a\n")
    run("filter", "keys", "--max-count", 1, "--into", "out", code=130)
    assert os.listdir("out") == []


def test_a_bar_names_each_pass(monkeypatch, capsys):
    monkeypatch.setattr("countmin.cli.progress.PATIENCE", 0)
    monkeypatch.setattr("countmin.cli.progress.time.monotonic", itertools.count().__next__)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    Path("keys").write_text("a\na\n")
    cli(["filter", "keys", "--min-count", "2"], standalone_mode=False)
    drawn = capsys.readouterr().err
    assert ("filtering, pass 2" in drawn, "filtering, pass 3" in drawn) == (True, True)
