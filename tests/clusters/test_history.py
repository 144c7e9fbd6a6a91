from datetime import date, datetime

import pytest
from history.pasts import DAY, Truth, at, events_over
from prerequisites import leave_out
from streams import check_ranking

from clusters.test_stream import arrive, crashing_after, driver_dies, run, source, told  # noqa: F401
from countmin import History

try:
    from pyspark.errors import PySparkException

    from countmin.spark import record
except ImportError:
    leave_out("the Spark tests need the extra countmin[spark]")

ZONE = "America/St_Johns"
SCHEMA = "key string, count long, at double, user string, region string"


@pytest.fixture
def history(tmp_path):
    return History(tmp_path / "past", timezone=ZONE, memory="128KiB")


def test_batches_with_users_and_groups_add_up(spark, history):
    start = at("2025-03-07", ZONE)
    events = [event for event in events_over(start, 4, 3000, seed=1) if event[2] >= start]
    for part in (events[::2], events[1::2]):
        frame = spark.createDataFrame([*part, ("none", 1, None, None, None), ("ahead", 1, 9e9, None, None)], SCHEMA)
        assert record(frame, history, "key", "count", "at", user="user", group="region")
    assert history.future == 2
    for group in (None, "north"):
        days, hours = history.rankings(5, group=group), history.rankings(5, step="1h", day="2025-03-09", group=group)
        assert any(days)
        assert any(hours)
        for ranking in days + hours:
            truth = Truth(ZONE, events).counts(ranking.start, ranking.end, group)
            check_ranking(ranking, truth)
            assert ranking.total == truth.total()


def test_a_named_batch_counts_once_and_a_failed_one_not_at_all(spark, history):
    frame = spark.createDataFrame(
        [(7, datetime(2025, 3, 4, 0, 30), date(2025, 3, 5))], "id long, t timestamp_ntz, d date"
    )
    with pytest.raises(PySparkException, match="negative"):
        record(frame, history, "id", -frame.id, "t", batch_id="monday")
    assert [record(frame, history, "id", time="t", batch_id="monday") for _ in range(2)] == [True, False]
    record(frame, history, "id", time="d")
    midnight = at("2025-03-04", ZONE)
    assert [point.start for point in History(history.path).series(7, step="1h") if point.count] == [
        midnight,
        midnight + DAY,
    ]


def test_a_replayed_batch_counts_once(source, arrive, history, tmp_path):  # noqa: F811
    checkpoint = tmp_path / "checkpoint"
    options = told(checkpoint)

    def sink(batch, batch_id):
        for _ in range(2):  # as a sink does that tries again
            record(batch, history, "key", "weight", "at", batch_id=batch_id, **options)

    arrive("0", [{"key": "tea", "weight": 2, "at": 0}])
    with driver_dies():
        run(source, crashing_after(sink), checkpoint)
    arrive("1", [{"key": "tea", "weight": 5, "at": DAY}])
    run(source, sink, checkpoint)
    assert history["tea"] == 7
