import gzip
import re
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countmin.readers import InputError
from countmin.readers.formats import format_of_name

LOG = (
    '10.0.0.1 - frank [17/May/2015:10:05:03 +0200] "GET /a?q=1 HTTP/1.1" 200 512 "http://r/" "Agent \\"X\\" 1"\n'
    '10.0.0.2 - - [17/May/2015:10:05:04 +0200] "-" 408 - "-" "-"\n'
    '::1 - - [17/May/2015:10:05:05 +0200] "POST /b c HTTP/1.0" 200 8\r\n'
    'example.com:443 10.0.0.1 - - [17/May/2015:10:05:06 +0200] "GET /a?q=1" 304 0 "-" "cut off\n'
)


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("access.log.2.gz", "access-log"),
        ("ssl_access_log-20250304", "access-log"),
        ("example.com.access.log.1", "access-log"),
        ("access-2025-03-04.log", "access-log"),
        ("access.csv", "csv"),
        ("2010-12-01.CSV.xz", "csv"),
        ("events.ndjson.zst", "jsonl"),
        ("part-0.snappy.parquet", "parquet"),
        ("accessories.log", None),
        ("search.log", None),
    ],
)
def test_the_name_gives_the_format(name, format):
    assert format_of_name(name) == format


@pytest.mark.parametrize(
    ("key", "counts"),
    [
        ("ip", {"10.0.0.1": 2, "10.0.0.2": 1, "::1": 1}),
        ("method", {"GET": 2, "POST": 1}),
        ("path", {"/a?q=1": 2, "/b c": 1}),
        ("Status", {"200": 2, "408": 1, "304": 1}),
        ("referer", {"http://r/": 1, "-": 2}),
        ("agent", {'Agent \\"X\\" 1': 1, "-": 1}),
        ("3", {"frank": 1, "-": 3}),
    ],
)
def test_access_log_fields(read, key, counts):
    assert read({"access.log": LOG}, key).counts == counts


def test_access_log_weights_times_and_bad_lines(read):
    result = read({"access.log": LOG + "garbage\n"}, "status", weight="bytes", time=("time",))
    assert result.counts == {"200": 520}
    assert result.times == [datetime(2015, 5, 17, 8, 5, second, tzinfo=UTC).timestamp() for second in range(3, 7)]
    assert 'line 5: "garbage" is not in the common or combined log format' in result.notes[0]


def test_numbered_fields_as_awk_and_cut_see_them(read):
    result = read({"t": "  a \t x 1\nb\n \nc x 2\n"}, "2", weight="3")
    assert (result.counts, len(result.notes)) == ({"x": 3}, 1)
    assert read({"t": "a::x y\nb:c:x y\n"}, "3", delimiter=":").counts == {"x y": 2}


def test_match_and_ignore_case(read):
    files = {"t": "Straße\nSTRASSE\nÉcole\nécole\nABC\n".encode() + b"A\xff\n"}
    assert read(files, ignore_case=True).counts == {"strasse": 2, "école": 2, "abc": 1, "a\udcff": 1}
    result = read(files, match=re.compile("cole$"), strict=True)
    assert (result.counts, result.notes) == ({"École": 1, "école": 1}, [])


def test_json_values_are_text_as_typed(read):
    values = ['"007"', "1.10", "42", '"42"', "true", "[1.50]", str(2**70), '"\\u5317"', "NaN", '"\\ud83d"']
    text = "".join(f'{{"user": {{"id": {value}}}}}\n' for value in values).encode() + b'{"user.id": "\xff"}'
    assert read({"t.jsonl": text}, "user.id", strict=True).counts == {
        **dict.fromkeys(["007", "1.10", "true", "[1.50]", str(2**70), "北", "NaN", "\udced\udca0\udcbd", "\udcff"], 1),
        "42": 2,
    }


def test_json_faults(read):
    result = read({"t.jsonl": '{"a": [{"b": "x"}]}\n\n{"a": null}\n{"a": \n[1]\n'}, "a.0.b")
    assert result.counts == {"x": 1}
    assert "2 malformed rows, the first at t.jsonl, line 4" in result.notes[0]
    assert "1 row without a key, at t.jsonl, line 3" in result.notes[1]
    with pytest.raises(InputError, match=r"include id, user\.name"):
        read({"t.jsonl": '{"id": 1, "user": {"name": "x"}}'}, "name").reader.tally.check()


@pytest.mark.parametrize(
    ("column", "key"),
    [
        (pa.array([42, None, 42]), "42"),
        (pa.array([2**64 - 1, None, 2**64 - 1], pa.uint64()), str(2**64 - 1)),
        (pa.array([1e15, float("nan"), 1e15]), "1000000000000000"),
        (pa.array(["007", "", "007"], pa.large_string()), "007"),
        (pa.array(["a", None, "a"]).dictionary_encode(), "a"),
        (pa.array([date(2025, 3, 4), None, date(2025, 3, 4)]), "2025-03-04"),
        (pa.array([True, None, True]), "true"),
    ],
)
def test_parquet_keys_are_the_text_of_a_csv(read, tmp_path, column, key):
    table = pa.table({"outer": pa.StructArray.from_arrays([column], ["K"]), "w": [1.0, 2.0, 4.0]})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1)
    result = read({"t.parquet": None}, "outer.k", weight="w")
    assert result.counts == {key: 5}
    assert "t.parquet, row 2" in result.notes[0]


def test_parquet_that_is_unnamed_packed_or_cut(read, tmp_path):
    pq.write_table(pa.table({"k": ["a", "a"], "tags": [[1], [2]]}), tmp_path / "t")
    data = (tmp_path / "t").read_bytes()
    assert read({"t": None, "t.parquet.gz": gzip.compress(data)}, "k").counts == {"a": 4}
    with pytest.raises(InputError, match="single values"):
        read({"t": None}, "tags")
    with pytest.raises(InputError, match="not a whole Parquet file"):
        read({"t.parquet": data[:-20]}, "k")
