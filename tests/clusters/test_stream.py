import json
import random
from collections import Counter, defaultdict

import pytest
from prerequisites import leave_out

from clusters.engines import START, assert_bounded, events, exact, window
from countmin import IncompatibleSketchError, TopK, Trending, load

try:
    from pyspark.errors import StreamingQueryException
    from pyspark.sql import functions
    from pyspark.sql.utils import is_remote

    from countmin.spark import trending_sink
except ImportError:
    leave_out("the Spark tests need the extra countmin[spark]")

ROWS = events()


@pytest.fixture
def arrive(tmp_path):
    """Put a file of rows where the stream reads."""
    folder = tmp_path / "in"
    folder.mkdir()
    return lambda name, rows: (folder / name).write_text("\n".join(map(json.dumps, rows)))


@pytest.fixture
def source(spark, tmp_path, arrive):
    return spark.readStream.schema("key string, weight long, at long").json(str(tmp_path / "in"))


def told(checkpoint):
    """What a sink must be told in this kind of session."""
    return {"checkpoint": checkpoint} if is_remote() else {}


def run(stream, sink, checkpoint):
    writer = stream.writeStream.foreachBatch(sink).option("checkpointLocation", str(checkpoint))
    query = writer.trigger(availableNow=True).start()
    query.awaitTermination()
    return query.id


def driver_dies():
    """On Connect, Spark 3.5 gives no cause."""
    return pytest.raises(StreamingQueryException, match=r"the driver dies|with exception: $")


def crashing_after(sink):
    def call(batch, batch_id):
        sink(batch, batch_id)
        raise OSError("the driver dies between the save and Spark's commit")

    return call


def test_a_replayed_batch_counts_once_and_a_new_checkpoint_is_no_replay(source, arrive, tmp_path):
    path = tmp_path / "hot.cms"

    def sink(checkpoint="checkpoint"):
        return trending_sink(path, "key", window(), weight="weight", time="at", **told(tmp_path / checkpoint))

    arrive("0", ROWS[:4000])
    with driver_dies():
        run(source, crashing_after(sink()), tmp_path / "checkpoint")
    assert_bounded(load(path), exact(ROWS[:4000], "key", "weight", since=START + 240))

    arrive("1", ROWS[4000:])
    first = run(source, sink(), tmp_path / "checkpoint")
    truth = exact(ROWS, "key", "weight", since=START + 600)
    assert_bounded(load(path), truth)
    assert load(path).metadata == {f"spark.query.{first}": "1"}

    for file in (tmp_path / "in").iterdir():
        file.unlink()
    arrive("2", [{"key": "old", "weight": 1, "at": START}])
    arrive("3", [{"key": "new", "weight": 5, "at": START + 1199}])
    second = run(source, sink("another"), tmp_path / "another")
    truth["new"] = 5
    assert_bounded(load(path), truth)
    assert load(path).late == 1
    assert load(path).metadata == {f"spark.query.{first}": "1", f"spark.query.{second}": "0"}


def test_a_user_counts_once_in_each_once_per_however_the_batches_fall(spark, arrive, tmp_path):
    draw, path = random.Random(0), tmp_path / "hot.cms"
    hourly = [{"key": 2**62 + 1, "user": "bot", "at": START + 3600 * hour} for hour in range(10)]
    batches = [
        [
            {"key": draw.randrange(3), "user": draw.choice("ab-"), "at": START + draw.randrange(36_000)}
            for _ in range(200)
        ]
        for _ in range(2)
    ]
    far_ahead = [{"key": 0, "user": user, "at": 253_370_764_800} for user in "ab"]
    batches[0] += hourly
    batches.insert(1, far_ahead)
    counted, truth = defaultdict(list), Counter()
    for row in (row for batch in batches[::2] for row in sorted(batch, key=lambda row: row["at"])):
        earlier = counted[row["key"], row["user"]]
        if row["user"] == "-" or all(abs(row["at"] - other) >= 600 for other in earlier):
            earlier.append(row["at"])
            truth[row["key"]] += 1

    like = Trending("1d", once_per="10m")
    sink = trending_sink(path, "key", like, time="at", user="user", **told(tmp_path / "checkpoint"))
    stream = spark.readStream.schema("key long, user string, at long").json(str(tmp_path / "in"))
    for number, batch in enumerate(batches):
        arrive(str(number), batch)
        run(sink.without_repeats(stream), sink, tmp_path / "checkpoint")
    assert dict(load(path).most_common()) == truth
    assert (truth[2**62 + 1], load(path).future) == (10, 2)


def test_a_stateful_query_keeps_its_state_through_a_replay(source, arrive, tmp_path):
    distinct = source.dropDuplicates(["key"])
    sink = trending_sink(tmp_path / "hot.cms", functions.col("key"), window(), checkpoint=tmp_path / "checkpoint")
    arrive("0", [{"key": "a"}, {"key": "a"}])
    with driver_dies():
        run(distinct, crashing_after(sink), tmp_path / "checkpoint")
    arrive("1", [{"key": "a"}, {"key": "b"}])
    run(distinct, sink, tmp_path / "checkpoint")
    assert [(entry.key, entry.count) for entry in load(tmp_path / "hot.cms").top()] == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    ("like", "time", "message"),
    [
        (Trending("20m", "1m", "256KiB"), "at", "window='10m'.*unlike.*window='20m'"),
        (window(seed=1), "at", "seed=0.*unlike.*seed=1"),
        (window(), None, "event clock, not the wall clock"),
    ],
)
def test_a_restart_with_other_parameters_is_refused_and_the_file_is_kept(tmp_path, monkeypatch, like, time, message):
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)  # a Connect client leaves this to the first batch
    saved = window()
    saved.add("a", at=START)
    saved.save(tmp_path / "hot.cms")
    with pytest.raises(IncompatibleSketchError, match=message):
        trending_sink(tmp_path / "hot.cms", "key", like, time=time)
    assert (tmp_path / "hot.cms").read_bytes() == saved.to_bytes()


def test_a_sink_needs_a_window_a_folder_and_a_query(classic, tmp_path, monkeypatch):
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    with pytest.raises(TypeError, match="must be a Trending"):
        trending_sink(tmp_path / "hot.cms", "key", TopK())
    with pytest.raises(FileNotFoundError, match="folder that exists on the driver"):
        trending_sink("s3://bucket/hot.cms", "key", window())
    with pytest.raises(RuntimeError, match="foreachBatch"):
        trending_sink(tmp_path / "hot.cms", "id", window())(classic.range(1), 0)
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    with pytest.raises(ValueError, match="checkpointLocation as checkpoint="):
        trending_sink(tmp_path / "hot.cms", "id", window())


@pytest.mark.parametrize("made_in_the_batch", [False, True])
def test_two_sinks_of_one_query_both_count_once(source, arrive, tmp_path, made_in_the_batch):
    path, checkpoint, like = tmp_path / "hot.cms", tmp_path / "checkpoint", window()

    made = [trending_sink(path, column, like, checkpoint=checkpoint) for column in ("key", functions.lit("all"))]

    def both(batch, batch_id):
        for sink in made:
            (trending_sink(path, "key", like, checkpoint=checkpoint) if made_in_the_batch else sink)(batch, batch_id)

    arrive("0", [{"key": "a"}])
    with driver_dies():
        run(source, crashing_after(both), checkpoint)
    arrive("1", [{"key": "b"}])
    run(source, both, checkpoint)
    assert dict(load(path).most_common()) == ({"a": 2, "b": 2} if made_in_the_batch else {"a": 1, "b": 1, "all": 2})
