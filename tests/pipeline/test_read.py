import csv
import json
import subprocess
import sys
from collections import Counter
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fuzzing import rounds

import countmin
from countmin.readers.batch import Role

SEARCHES = "when,query,user,n\n1740002400,tea,ann,2\n1740002401,tea,,3\n1740002402,茶,bo,1\n1740002403,,bo,1\n"


@pytest.fixture
def searches(tmp_path):
    (tmp_path / "searches.csv").write_text(SEARCHES)
    return tmp_path / "searches.csv"


def counts(sketch):
    return {entry.key: entry.count for entry in sketch.top()}


def test_batches_have_the_columns_that_were_asked_for(searches):
    assert [batch.schema.names for batch in countmin.read(searches, key="query")] == [["key"]]
    table = pa.Table.from_batches(countmin.read(searches, key="query", weight=4, time="when", by="user"))
    assert table.to_pylist()[1] == {
        "key": "tea",
        "count": 3,
        "time": datetime.fromtimestamp(1740002401, UTC),
        "group": None,
    }


def test_a_stray_byte_reaches_a_sketch_as_it_is_and_arrow_as_text(tmp_path):
    (tmp_path / "keys").write_bytes(b"caf\xe9\n")
    rows, sketch = countmin.read(tmp_path / "keys", encoding="utf-8"), countmin.TopK()
    sketch.update(rows)
    assert (sketch[b"caf\xe9"], next(iter(rows))["key"].to_pylist()) == (1, ["caf\\xe9"])


def test_sketches_take_the_counts_times_and_users_of_the_rows(searches):
    sketches = countmin.TopK(), countmin.Trending(), countmin.CountMinSketch(), countmin.MisraGries()
    for sketch in sketches:
        sketch.update(rows := countmin.read([searches] * 2, key="query", weight="n", time="when"))
        assert (sketch["tea"], sketch["茶"]) == (10, 2)
        assert rows.skipped.count == 2
    (reason,) = rows.skipped.reasons
    assert (reason.reason, str(reason.place)) == ("no key", f"{searches}, line 5")
    assert sketches[1].end == 1740002460

    once, pairs = countmin.Trending(), countmin.TopDistinct()
    once.update(countmin.read([searches] * 2, key="query", time="when", user="user"))
    pairs.update(countmin.read([searches] * 2, key="query", distinct="user"))
    assert (counts(once), counts(pairs)) == ({"tea": 3, "茶": 1}, {"tea": 1, "茶": 1})


def test_errors_name_keywords(searches):
    with pytest.raises(countmin.InputError, match="choose one with key=: when, query"):
        countmin.TopK().update(countmin.read(searches))
    with pytest.raises(countmin.InputError, match=r"line 5: .* without strict=True"):
        list(countmin.read(searches, key="query", strict=True))
    with pytest.raises(countmin.InputError, match="a TopK has no use for user="):
        countmin.TopK().update(countmin.read(searches, key="query", user="user"))
    sketch = countmin.TopK()
    sketch.update(countmin.read(searches, key="query"))
    with pytest.raises(countmin.IncompatibleSketchError, match="differ in normalize="):
        sketch.update(countmin.read(searches, key="query", normalize=True))


def test_a_failed_update_leaves_an_empty_sketch_free(searches):
    sketch = countmin.TopK()
    with pytest.raises(countmin.InputError, match="no column"):
        sketch.update(countmin.read(searches, key="absent", normalize=True))
    sketch.update(countmin.read(searches, key="query"))
    assert sketch["tea"] == 2


def test_leaders_that_are_not_text_name_the_encoding(tmp_path):
    (tmp_path / "keys").write_text("北京\n", "gbk")
    countmin.TopK().update(rows := countmin.read(tmp_path / "keys"))
    assert "encoding=" in rows.remarks[0]


def test_keys_that_a_sketch_held_before_say_nothing_of_the_encoding(tmp_path):
    (tmp_path / "keys").write_text("tea\n")
    sketch = countmin.TopK()
    sketch.update([b"\xff\0", b"\xfe"])
    sketch.update(rows := countmin.read(tmp_path / "keys"))
    assert (sketch["tea"], rows.remarks) == (1, [])


def test_reading_changes_no_global_state(searches):
    script = """
import csv, gc, os, signal, sys, threading, time
def state():
    return csv.field_size_limit(), dict(os.environ), list(sys.meta_path), signal.getsignal(2), gc.get_freeze_count()
before = state()
import countmin
countmin.Trending().update(countmin.read(sys.argv[1], key="query", time="when"))
assert state() == before and "pyarrow" not in sys.modules
for thread in threading.enumerate()[1:]:
    thread.join()
"""
    subprocess.run([sys.executable, "-c", script, searches], check=True, timeout=60)
    assert csv.field_size_limit() == 128 * 1024


LOG = '{key} - - [04/Mar/2025:14:00:00 +0000] "GET /a HTTP/1.1" {status} 5'
# A file's name, its keywords, its first lines, a row, and a malformed line.
FORMATS = [
    ("t.txt", {"key": 1, "where": "2>=500"}, [], "{key} {status}", None),
    ("t.csv", {}, ["Title", "ip,status"], '"{key}",{status}', "a,b,c"),
    ("t.tsv", {}, ["ip\tstatus"], "{key}\t{status}", "a"),
    ("t.jsonl", {}, [], '{{"ip": "{key}", "status": {status}}}', '{"ip": '),
    ("t.logfmt", {}, [], "ip={key} status={status}", 'ip="a'),
    ("access.log", {}, [], LOG, "no log"),
    ("t.log", {"format": "w3c"}, ["#Version: 1.0", "#Fields: ip status"], "{key} {status}", "a b c"),
    ("t.log", {"pattern": r"^(?P<ip>\S+) (?P<status>\d+)$"}, [], "{key} {status}", "a"),
    ("t.log", {"log_format": "$remote_addr $status"}, [], "{key} {status}", "a"),
]


@pytest.mark.parametrize(("name", "keywords", "first", "row", "malformed"), FORMATS)
def test_every_line_is_accounted_for(tmp_path, name, keywords, first, row, malformed):
    for rng in rounds(3):
        lines, truth, kinds = list(first), Counter(), Counter(ignored=len(first))
        for number in range(rng.choice([10, 40_000])):
            key = f"192.0.2.{rng.randrange(9)}"
            kind = rng.choices(["counted", "filtered", "skipped", "ignored"], [9, 9, bool(malformed), 1])[0]
            kind = kind if number else "counted"
            text = {"skipped": malformed, "ignored": ""}.get(
                kind, row.format(key=key, status=200 + 300 * (kind == "counted"))
            )
            lines.append(text)
            kinds[kind] += 1
            truth.update([key] * (kind == "counted"))
        (tmp_path / name).write_text(rng.choice(["\n", "\r\n"]).join([*lines, ""]))
        rows = countmin.read(tmp_path / name, **{"key": "ip", "where": "status>=500", **keywords})
        reader = rows.start().reader
        found = Counter()
        for part in reader.parts():
            reader.account.add(batch := part.read())
            found.update(key.decode() for key in batch.texts(Role.KEY))
        account = reader.account
        assert found == truth
        assert (
            Counter(
                counted=account.counted,
                filtered=account.filtered,
                skipped=account.skipped.count,
                ignored=account.ignored,
            )
            == kinds
        )


def test_every_row_of_a_json_array_and_of_parquet_is_accounted_for(tmp_path):
    records = [{"ip": ip, "status": status} for ip in ("a", None) for status in (200, 500)] * 20_000
    (tmp_path / "t.json").write_text(json.dumps(records))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "t.parquet")
    for name in ("t.json", "t.parquet"):
        rows = countmin.read(tmp_path / name, key="ip", where="status>=500")
        assert (sum(map(len, rows)), rows.filtered, rows.skipped.count) == (20_000, 40_000, 20_000)


def test_the_pages_that_failed_in_a_real_log(data_dir):
    sketch = countmin.TopK()
    sketch.update(countmin.read(data_dir / "access-log/access.log.gz", key="page", where=["status>=400"]))
    assert sketch.top(1)[0][:2] == ("/files/logstash/logstash-1.3.2-monolithic.jar", 61)
