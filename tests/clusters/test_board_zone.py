"""A stream's times without a zone are in the zone of the board that it goes to."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from prerequisites import leave_out
from server.servers import Server

from clusters.test_stream import arrive, run, told  # noqa: F401
from countmin import Client

try:
    from countmin.spark import trending_sink
except ImportError:
    leave_out("the Spark tests need the extra countmin[spark]")

ZONE = "Asia/Kathmandu"  # neither the session's nor the executors'


@pytest.mark.parametrize(("kind", "user"), [("timestamp_ntz", None), ("timestamp_ntz", "user"), ("date", None)])
def test_a_time_without_a_zone_is_in_that_of_the_board(spark, arrive, tmp_path, kind, user):  # noqa: F811
    day, checkpoint = datetime.now(ZoneInfo(ZONE)).date() - timedelta(days=2), tmp_path / "checkpoint"
    times = {"first": "00:00:00", "second": "00:59:59.999999", "third": "01:00:00"}
    arrive("0", [{"key": key, "user": "ann", "at": f"{day} {time}"} for key, time in times.items()])
    stream = spark.readStream.schema("key string, user string, at string").json(str(tmp_path / "in"))
    stream = stream.withColumn("at", stream["at"].cast(kind))
    with Server("--data", tmp_path / "data", "--keep", "9d", "--timezone", ZONE) as server:
        sink = trending_sink(Client(server.url), "key", time="at", user=user, **told(checkpoint))
        run(sink.without_repeats(stream) if user else stream, sink, checkpoint)
        in_first_hour = server.counts(since=f"{day}T00:00", until=f"{day}T01:00")
        assert in_first_hour == dict.fromkeys(times if kind == "date" else ["first", "second"], 1)
        assert server.counts(day=str(day)) == dict.fromkeys(times, 1)
