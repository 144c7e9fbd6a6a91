"""The brokers cut, compact or replace the messages that a reader had come to."""

import json
import signal
import time
from collections import Counter

import pytest
from kafka.brokers import CLUSTER, PATIENCE
from kafka.test_exactly_once import soon
from kafka.test_reading import NOON, Following, counts_of
from server.senders import Sender, passed_on, stand_in
from server.servers import eventually

import countmin
from countmin import Client, History

NO_ID = "A" * 22


@pytest.fixture
def past(tmp_path):
    with History(tmp_path / "past") as past:
        yield past


@pytest.fixture
def without_ids(monkeypatch):
    """The broker describes its topics as Kafka did before 2.8, until this is undone."""
    admin, kafka = pytest.importorskip("confluent_kafka.admin"), pytest.importorskip("confluent_kafka")
    describe = admin.TopicDescription.__init__

    def describe_without_id(self, **fields):
        describe(self, **fields | {"topic_id": kafka.Uuid(0, 0)})

    monkeypatch.setattr(admin.TopicDescription, "__init__", describe_without_id)
    return monkeypatch


def record(past, topic, **options):
    """Return the run's remarks."""
    past.record(rows := countmin.read(topic.url, **{"until": soon()} | options))
    return " ".join(rows.remarks)


def counts(past):
    return dict(past.most_common())


@pytest.mark.parametrize(("more", "dated"), [(200, NOON + 60), (20, NOON - 60), (50, NOON)])
def test_what_is_written_after_a_cut_counts_whatever_its_number_and_date(broker, past, more, dated):
    (topic := broker.new_topic(2)).write(["kept"] * 50, at=[NOON + 30] * 25 + [NOON] * 25)
    size = topic.segment().stat().st_size
    topic.write(["lost"] * 50, at=NOON)
    topic.write(["other"] * 3, partition=1, at=NOON)
    record(past, topic)
    topic.cut_to(size)
    topic.write(["new"] * more, at=dated)
    assert "lost the last 50 messages of partition 0" in record(past, topic)
    assert record(past, topic) == ""
    assert counts(past) == {"kept": 50, "lost": 50, "other": 3, "new": more}


def test_a_cut_under_a_running_sender(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["kept"] * 50)
    size = topic.segment().stat().st_size
    topic.write(["lost"] * 50)
    with Sender(server.url, topic.url) as sender:
        eventually(lambda: server.counts() == {"kept": 50, "lost": 50})
        sender.send_signal(signal.SIGSTOP)  # so that the log has grown past its offset when it looks again
        topic.cut_to(size)
        topic.write(["new"] * 200)
        sender.send_signal(signal.SIGCONT)
        eventually(lambda: server.counts() == {"kept": 50, "lost": 50, "new": 200})
        sender.terminate()
        assert "lost the last 50 messages" in sender.ended(130)


def test_rows_that_wait_to_be_merged_give_way_to_those_at_their_offsets(broker, monkeypatch):
    (topic := broker.new_topic()).write(["kept"] * 3)
    size = topic.segment().stat().st_size
    topic.write(["lost"] * 3)
    monkeypatch.setattr("countmin.readers.kafka.merging._Merge._merged", lambda self: None)
    with Following(topic.url) as reader:
        eventually(lambda: reader.rows.sources[0].position == 6 * len("kept\n"))
        topic.cut_to(size)
        topic.write(["new"] * 5)
        eventually(lambda: any("lost the last 3 messages" in remark for remark in reader.rows.remarks))
        monkeypatch.undo()
        eventually(lambda: len(reader.keys) >= 8)
    assert reader.keys == ["kept"] * 3 + ["new"] * 5


def test_a_run_that_stopped_before_the_cut_goes_on_where_it_was(broker, past):
    (topic := broker.new_topic()).write(["early", "later"], at=[NOON, NOON + 60])
    size = topic.segment().stat().st_size
    topic.write(["lost"], at=NOON + 60)
    record(past, topic, until=NOON + 30)
    topic.cut_to(size)
    topic.write(["new"] * 3, at=NOON + 90)
    record(past, topic)
    assert counts(past) == {"early": 1, "later": 1, "new": 3}


def test_a_cut_without_an_election_is_found_by_the_timestamps(broker, past, without_ids):
    (topic := broker.new_topic()).write(["kept"] * 5 + ["lost"] * 5, at=NOON)
    record(past, topic)
    topic.make_anew()  # as if it were restored from an earlier copy
    topic.write(["kept"] * 5 + ["new"] * 20, at=[NOON] * 5 + [NOON + 1] * 20)
    assert "lost the last 5 messages" in record(past, topic)
    assert counts(past) == {"kept": 5, "lost": 5, "new": 20}


@pytest.mark.parametrize("is_read_out", [False, True])
def test_a_broker_that_gains_ids_gives_nothing_again(broker, past, without_ids, is_read_out):
    (topic := broker.new_topic()).write(["before"] * 3)
    record(past, topic)
    without_ids.undo()
    if is_read_out:
        topic.drop_before(3)
    topic.write(["after"] * 2)
    assert record(past, topic) == ""
    assert counts(past) == {"before": 3, "after": 2}


@pytest.mark.parametrize(("more", "dated"), [(2, NOON + 60), (3, NOON), (9, NOON - 60)])
def test_a_topic_without_an_id_that_was_made_anew_is_named(broker, past, without_ids, more, dated):
    (topic := broker.new_topic()).write(["old"] * 3, at=NOON)
    record(past, topic)
    topic.make_anew()
    topic.write(["new"] * more, at=dated)
    assert "made anew" in record(past, topic)
    assert counts(past) == {"old": 3, "new": more}


def test_a_topic_without_an_id_is_made_anew_under_a_reader(broker, without_ids):
    (topic := broker.new_topic()).write(["old"] * 2)
    with Following(topic.url) as reader:
        eventually(lambda: len(reader.keys) == 2)
        topic.make_anew()
        topic.write(["new"] * 5)
        eventually(lambda: len(reader.keys) >= 7)
    assert Counter(reader.keys) == {"old": 2, "new": 5}
    assert any("made anew" in remark for remark in reader.rows.remarks)


def test_a_topic_without_an_id_comes_back_with_fewer_partitions(broker, past, without_ids):
    (topic := broker.new_topic(2)).write(["old"] * 3, partition=1)
    record(past, topic)
    topic.make_anew(1)
    topic.write(["new"] * 2)
    assert "made anew" in record(past, topic)
    assert counts(past) == {"old": 3, "new": 2}


def test_a_broker_that_lags_behind_a_new_partition_doubles_nothing(broker, monkeypatch):
    from countmin.readers.kafka.brokers import Brokers

    (topic := broker.new_topic(2)).write(["before"], partition=1)
    ends = Brokers.ends
    with Following(topic.url) as reader:
        eventually(lambda: reader.keys)
        monkeypatch.setattr(Brokers, "ends", lambda self: {0: ends(self)[0]})
        eventually(lambda: any("too few of its partitions" in remark for remark in reader.rows.remarks))
        monkeypatch.undo()
        topic.write(["after"], partition=1)
        eventually(lambda: "after" in reader.keys)
    assert reader.keys == ["before", "after"]


def test_a_post_has_room_for_the_offsets_of_many_partitions(broker, serve, monkeypatch):
    monkeypatch.setattr("countmin.client.topics.PIECE_BYTES", 4000)
    server, topic, sizes = serve(), broker.new_topic(20), []
    producer = topic.producer()
    for partition in range(20):
        topic.write(["tea"] * 20, partition, producer=producer)
    assert producer.flush(PATIENCE) == 0

    def measured(request):
        sizes.append(len(request.body))
        return passed_on(server, request)

    with stand_in(measured) as url, Client(url) as client:
        client.update(countmin.read(topic.url, until=soon()))
    assert server.counts() == {"tea": 400}
    assert max(sizes) < 4200  # its last event, and the names of some fields


@pytest.mark.parametrize("has_id", [False, True])
def test_the_offsets_of_release_0_3_go_on(broker, past, serve, has_id):
    from confluent_kafka import TopicCollection

    server, topic = serve(), broker.new_topic()
    topic.write(["counted"] * 3 + ["new"] * 2)
    its_id = broker.admin.describe_topics(TopicCollection([topic.name]))[topic.name].result().topic_id
    offsets = {"source": f"kafka/{CLUSTER}/{topic.name}", "id": str(its_id) if has_id else NO_ID, "next": {"0": 3}}
    past.metadata[offsets["source"]] = json.dumps(offsets)
    assert server.request("POST", "/offsets", json={"before": None, "after": offsets}).ok
    record(past, topic)
    with Client(server.url) as client:
        client.update(countmin.read(topic.url, until=soon()))
    assert counts(past) == server.counts() == {"new": 2}


def test_messages_that_compaction_has_dropped_are_named(broker, past):
    eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic, began = broker.new_topic(settings=eager), round(time.time() * 1000) - 60_000
    producer = topic.producer()

    def write(second, value):
        producer.produce(topic.name, value, key="same", timestamp=began + 1000 * second)
        assert producer.flush(PATIENCE) == 0

    write(0, "first")
    assert record(past, topic) == ""
    for second, value in enumerate(["dropped", "dropped", "kept", "last"], 1):
        write(second, value)
    eventually(lambda: counts_of(topic)[0] == {"kept": 1, "last": 1})
    assert "is compacted" in record(past, topic)
    assert counts(past) == {"first": 1, "kept": 1, "last": 1}


def test_the_gaps_that_transactions_leave_are_no_loss(broker, past):
    topic = broker.new_topic()
    writer = topic.producer({"transactional.id": topic.name})
    writer.init_transactions(PATIENCE)
    for run in (1, 2):
        for _ in range(2):
            writer.begin_transaction()
            topic.write(["tea"], producer=writer)
            writer.commit_transaction(PATIENCE)
        eventually(lambda run=run: topic.ends() == {0: 4 * run})
        assert "compacted" not in record(past, topic)
    assert counts(past) == {"tea": 4}


@pytest.mark.parametrize("is_busy", [False, True])
def test_a_topic_is_not_described_over_and_over(broker, monkeypatch, is_busy):
    """Each description leaks some memory in confluent-kafka."""
    from confluent_kafka.admin import AdminClient

    topic, calls = broker.new_topic(), Counter()
    producer = topic.producer()

    def counted(method):
        return lambda *arguments, **options: calls.update([method.__name__]) or method(*arguments, **options)

    def has_looked_often():
        topic.write(["tea"] * is_busy, producer=producer)
        return calls["list_offsets"] > 40

    for method in (AdminClient.describe_topics, AdminClient.list_offsets):
        monkeypatch.setattr(AdminClient, method.__name__, counted(method))
    monkeypatch.setattr("countmin.readers.kafka.subscription.LOOK_EVERY", 0.01)
    with Following(topic.url):
        eventually(has_looked_often)
    assert 1 <= calls["describe_topics"] <= 3
