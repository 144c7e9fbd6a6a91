import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from countmin import InputError

PROTOCOL = {"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}


@pytest.fixture
def write(tmp_path):
    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, pa.Table):
                pq.write_table(content, tmp_path / name)
            else:
                (tmp_path / name).write_text(content)

    return write


def keys(*values):
    return pa.table({"k": values})


def commit(version, *actions):
    return {f"t/_delta_log/{version:020}.json": "".join(json.dumps(action) + "\n" for action in actions)}


def add(path, day="1", **more):
    return {"add": {"path": path, "partitionValues": {"day": day}, **more}}


def remove(path):
    return {"remove": {"path": path}}


def batch(name, *paths):
    entries = (json.dumps({"path": f"file:///old/env=x/{path}", "action": "add"}) for path in paths)
    return {f"t/_spark_metadata/{name}": "\n".join(["v1", *entries])}


def test_files_are_hidden_as_in_spark(read, write):
    write({"t/_src=a/p.parquet": keys("x"), "t/_src=b/day=x/p.parquet": keys("x"), "t/_temporary/p.parquet": keys("y")})
    write({"t/_src=b/day=x_$folder$": "", "t/_src=a_$folder$": "", "t/_src=a/q.parquet._COPYING_": "PAR1"})
    assert read({"t": None}, "_src", "k", strict=True).counts == {"a\tx": 1, "b\tx": 1}


def test_a_delta_table_is_read_by_its_log(read, write):
    write({"t/day=1/a.parquet": keys("x", "y"), "t/day=1/b.parquet": keys("x"), "t/day=1/c.parquet": keys("x")})
    write({"t/day=1/all of them.parquet": keys("x", "x"), "t/Q7/d.parquet": keys("z"), "t/stray.parquet": keys("y")})
    write(commit(0, PROTOCOL, add("day=1/a.parquet"), add("day=1/b.parquet"), add("Q7/d.parquet", None)))
    write(commit(1, remove("day=1/a.parquet"), add("day=1/c.parquet")))
    write(commit(2, add("day=1/all%20of%20them.parquet"), remove("day=1/b.parquet"), remove("day=1/c.parquet")))
    for folder in ("t", "."):
        assert read({folder: None}, "day", "k").counts == {"1\tx": 2, "\tz": 1}
    assert read({"t/day=1": None}, "k").counts == {"x": 2}


def test_a_delta_log_may_start_at_a_checkpoint(read, write):
    texts = pa.map_(pa.string(), pa.string())
    schema = pa.schema(
        [
            ("add", pa.struct([("path", pa.string()), ("partitionValues", texts)])),
            ("protocol", pa.struct([("minReaderVersion", pa.int32())])),
        ]
    )
    checkpoint = pa.Table.from_pylist([PROTOCOL, add("a.parquet"), add("b.parquet")], schema)
    write({f"t/{name}.parquet": keys(name) for name in "abc"} | commit(11, remove("a.parquet"), add("c.parquet", "2")))
    with pytest.raises(InputError, match="_delta_log says which files count, and cannot be read"):
        read({"t": None}, "k")
    write({f"t/_delta_log/{10:020}.checkpoint.parquet": checkpoint})
    write({f"t/_delta_log/{11:020}.checkpoint.{1:010}.{2:010}.parquet": checkpoint})  # its writer has not finished
    assert read({"t": None}, "day", "k").counts == {"1\tb": 1, "2\tc": 1}


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (add("a.parquet", deletionVector={"cardinality": 1}), "Delta table with deletionVectors"),
        ({"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}, "Delta table with columnMapping"),
        ({"protocol": {"minReaderVersion": 3, "readerFeatures": ["v2Checkpoint"]}}, "Delta table with v2Checkpoint"),
        (add("gone.parquet"), "lists gone.parquet, which is not there"),
        ({"add": 7}, "cannot be read"),
    ],
)
def test_a_delta_table_that_would_be_misread_is_refused(read, write, action, cause):
    write({"t/a.parquet": keys("x")} | commit(0, PROTOCOL, add("a.parquet")) | commit(1, action))
    with pytest.raises(InputError, match=cause):
        read({"t": None}, "k")


def test_a_streams_folder_holds_only_what_was_committed(read, write):
    write({f"t/day=a b/{name}.csv": f"k\n{name}\n" for name in ("old", "new", "crashed")})
    write(batch("8", "day=a%20b/old.csv") | batch("9.compact", "day=a%20b/old.csv") | batch("10", "day=a%20b/new.csv"))
    write(batch(".11.tmp", "day=a%20b/crashed.csv"))
    for folder in ("t", "t/day=a b"):
        assert read({folder: None}, "day", "k").counts == {"a b\told": 1, "a b\tnew": 1}
    write(batch("12"))
    with pytest.raises(InputError, match="_spark_metadata says which files count, and cannot be read"):
        read({"t": None}, "k")


@pytest.mark.parametrize(("log", "name"), [("metadata/v1.metadata.json", "Iceberg"), (".hoodie/1.commit", "Hudi")])
@pytest.mark.parametrize("folder", ["t", "t/data"])
def test_other_tables_are_refused_by_name(read, write, log, name, folder):
    write({"t/data/a.parquet": keys("x"), f"t/{log}": "{}"})
    with pytest.raises(InputError, match=f"{name} table"):
        read({folder: None}, "k")


def test_a_column_that_a_delta_table_gained_is_empty_in_its_older_files(read, write):
    fields = [{"name": name, "type": "string"} for name in ("k", "later")]
    schema = {"metaData": {"schemaString": json.dumps({"type": "struct", "fields": fields})}}
    write({"t/a.parquet": keys("x"), "t/b.parquet": pa.table({"k": ["x"], "later": ["7"]})})
    write(commit(0, PROTOCOL, add("a.parquet")) | commit(1, schema, add("b.parquet")))
    assert read({"t": None}, "k", "later").counts == {"x\t": 1, "x\t7": 1}
    assert read({"t": None}, "k", weight="later").counts == {"x": 7}
    with pytest.raises(InputError, match="no column"):
        read({"t": None}, "never")


def test_a_partition_of_a_hudi_table_is_refused_whatever_its_name(read, write):
    write({"t/.hoodie/hoodie.properties": "", "t/americas/brazil/a.parquet": keys("x")})
    for folder in ("t/americas", "t/americas/brazil"):
        with pytest.raises(InputError, match="t is a Hudi table"):
            read({folder: None}, "k")
