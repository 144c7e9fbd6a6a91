"""A stream to a board of the service."""

import json
import time

import pytest
from prerequisites import leave_out
from server.servers import Server

from clusters.engines import SPARK_JARS
from clusters.test_stream import arrive, crashing_after, driver_dies, run, told  # noqa: F401
from countmin import Client

try:
    from pyspark.sql import functions

    from countmin.spark import trending_sink
except ImportError:
    leave_out("the Spark tests need the extra countmin[spark]")


@pytest.fixture
def server(tmp_path):
    with Server(
        "--data", tmp_path / "data", "--window", "1h", "--window", "1d", "--keep", "9d", "--normalize"
    ) as server:
        yield server


def test_a_batch_that_spans_days_reaches_every_window_and_the_history_once(spark, server, arrive, tmp_path):  # noqa: F811
    now, checkpoint = int(time.time()), tmp_path / "checkpoint"
    stream = spark.readStream.schema("id long, weight long, at long").json(str(tmp_path / "in"))
    sink = trending_sink(Client(server.url), "id", weight="weight", time="at", **told(checkpoint))
    ages = {1: 5, 10: 5 * 3600, 100: 3 * 86_400, 1000: 30 * 86_400, 10_000: -86_400}
    arrive("0", [{"id": 7, "weight": weight, "at": now - age} for weight, age in ages.items()] + [{"id": 8}])
    with driver_dies():
        run(stream, crashing_after(sink), checkpoint)
    run(stream, sink, checkpoint)
    assert [server.counts(last=last) for last in ("1h", "1d", "8d")] == [{"7": 10_001}, {"7": 10_011}, {"7": 10_111}]


def test_kafka_to_spark_to_the_service_counts_each_user_once_through_a_restart_of_each(spark, broker, server, tmp_path):
    if not list(SPARK_JARS.glob("spark-sql-kafka*")):
        leave_out("Spark's Kafka connector comes with `make everything`")
    topic, checkpoint = broker.new_topic(2), tmp_path / "checkpoint"
    options = {"kafka.bootstrap.servers": broker.address, "subscribe": topic.name, "startingOffsets": "earliest"}
    messages = spark.readStream.format("kafka").options(**options).load()
    search = functions.from_json(functions.col("value").cast("string"), "query string, user string")
    searches = messages.select(search.alias("search"), "timestamp").select("search.*", "timestamp")

    def write(*pairs, **where):
        topic.write([json.dumps({"query": query, "user": user}) for query, user in pairs], **where)

    def start(wrap=lambda sink: sink):
        sink = trending_sink(Client(server.url), "query", time="timestamp", user="user", **told(checkpoint))
        run(sink.without_repeats(searches), wrap(sink), checkpoint)

    write(("tea", "ann"), ("tea", "ann"), ("tea", "bo"), ("milk", None), ("milk", None), ("milk", "-"))
    write(("ahead", "cy"), at=time.time() + 1800)
    with driver_dies():
        start(crashing_after)
    assert server.counts() == {"tea": 2, "milk": 3, "ahead": 1}
    server.crash_and_restart()
    broker.crash_and_restart()
    write(("TEA", "ann"), ("tea", "cy"), ("milk", "ann"), partition=1)
    start()
    assert server.counts() == server.counts(last="1d") == server.counts(last="8d") == {"tea": 3, "milk": 4, "ahead": 1}


def test_users_need_times_and_the_stream_without_repeats(classic, server, monkeypatch):
    monkeypatch.delenv("SPARK_CONNECT_MODE_ENABLED", raising=False)
    with pytest.raises(ValueError, match="needs time="):
        trending_sink(Client(server.url), "id", user="id")
    with pytest.raises(ValueError, match="without_repeats"):
        trending_sink(Client(server.url), "id", time="id", user="id")(classic.range(1), 0)
