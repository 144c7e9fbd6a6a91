"""A topic as the input of `countmin.read` and of the commands that count."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from kafka.brokers import PASSWORD, free_ports
from server.servers import PATIENCE, eventually

import countmin
from countmin import InputError, OptionError

NOON = 1_700_049_600


def soon():
    """A run with this `until` reads all that has been written."""
    return time.time() + 0.01


def rows_of(topic, **options):
    rows = countmin.read(topic.url, **{"until": soon()} | options)
    return [row for batch in rows for row in batch.to_pylist()], rows


def counts_of(topic, **options):
    found, rows = rows_of(topic, **options)
    return Counter(row["key"] for row in found), rows


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "countmin", *map(str, arguments)], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (["tea", "tea\n", "tea\r\n", "\ufefftea", "green\ntea", "", None], {}),
        (["1 tea", "2 tea", "3 tea", "4 tea", '5 "green tea"'], {"key": 2, "quoted": True}),
        (['{"q": "tea"}\n'] * 3 + ['{\n  "q": "tea"\r\n}', '{"q": "green tea"}'], {"format": "json", "key": "q"}),
        (["1,tea", '2,"tea"', "3,tea,more", "4,tea\r\n", '5,"green tea"'], {"format": "csv", "key": 2}),
        (["1\ttea"] * 4 + ["2\tgreen tea"], {"format": "tsv", "key": 2}),
        (["q=tea"] * 4 + ['q="green tea"'], {"format": "logfmt", "key": "q"}),
        (["<tea>"] * 4 + ["<green tea>"], {"pattern": "<(?P<q>.*)>", "key": "q"}),
        (['{"q": ["tea", "tea"]}'] * 2 + ['{"q": ["green tea"]}'], {"format": "jsonl", "key": "q.*"}),
        ([text.encode("utf-16") for text in ["tea"] * 4 + ["green tea"]], {"encoding": "utf-16"}),
    ],
)
def test_a_message_is_a_row_in_any_format(broker, values, options):
    (topic := broker.new_topic()).write(values)
    counts, rows = counts_of(topic, **options)
    assert (counts, rows.skipped.count) == ({"tea": 4, "green tea": 1}, 0)


def test_words_do_not_run_from_one_message_into_the_next(broker):
    (topic := broker.new_topic()).write(["green tea now", "black tea"])
    assert counts_of(topic, ngram=2)[0] == {"green tea": 1, "tea now": 1, "black tea": 1}


def test_a_row_has_the_time_of_its_message_unless_a_column_is_named(broker):
    line = '192.0.2.1 - - [01/Jan/2020:00:00:00 +0000] "GET /tea HTTP/1.1" 200 5'
    (topic := broker.new_topic(2)).write([line], partition=1, at=NOON + 0.25)
    ((row,), _), ((dated,), _) = rows_of(topic, format="access-log"), rows_of(topic, format="access-log", time="time")
    assert (row["key"], row["time"].timestamp(), row["partition"], row["offset"]) == ("/tea", NOON + 0.25, 1, 0)
    assert dated["time"].year == 2020


GOOD = json.dumps({"q": "tea", "t": NOON, "w": 2})


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"q": "tea', "is not one whole JSON object"),
        (f"{GOOD}\n{GOOD}", "is not one whole JSON object"),
        (b"\0\0\0\0\x07\x06tea", "is Avro or Protobuf"),
        (b"PK\x03\x04", "is not one whole JSON object"),
        ('{"q": "tea", "t": "03/04/2025", "w": 1}', "03/04/2025"),
        ('{"q": "tea", "t": "14:05:00", "w": 1}', "14:05:00"),
        (f'{{"q": "tea", "t": {NOON}, "w": 1.5}}', "is not a whole number"),
        (f'{{"q": "tea", "t": {NOON}, "w": 1e30}}', "past 2^62"),
        pytest.param(json.dumps({"q": "x" * (1 << 20), "t": NOON, "w": 1}), "longer than 1 MiB", id="long"),
    ],
)
def test_a_bad_message_is_skipped_and_named(broker, bad, cause):
    (topic := broker.new_topic()).write([bad, GOOD, GOOD, bad, GOOD])
    counts, rows = counts_of(topic, format="jsonl", key="q", time="t", weight="w")
    assert (counts, rows.skipped.count) == ({"tea": 3}, 2)
    (remark,) = rows.remarks
    assert f"{topic.url}, partition 0, offset 0: " in remark
    assert cause in remark


def test_an_open_quote_ends_with_its_message(broker):
    (topic := broker.new_topic()).write(['1,"tea', "2,tea", "3", '4,"tea"', "5,tea"])
    counts, rows = counts_of(topic, format="csv", key=2)
    assert (counts, rows.skipped.count) == ({"tea": 3}, 2)


def test_only_committed_messages_are_read(broker):
    topic = broker.new_topic()
    writer = topic.producer({"transactional.id": topic.name})
    writer.init_transactions(PATIENCE)
    for values, end in ((["kept", "{"], "commit"), (["aborted"], "abort"), (["kept"], "commit"), (["open"], None)):
        writer.begin_transaction()
        topic.write(values, producer=writer)
        writer.flush(PATIENCE)
        if end:
            getattr(writer, f"{end}_transaction")(PATIENCE)
    topic.write(["behind"])
    threading.Timer(3, writer.abort_transaction, [PATIENCE]).start()
    found, rows = rows_of(topic, match="^[a-z]")
    assert [(row["key"], row["offset"]) for row in found] == [("kept", 0), ("kept", 5), ("behind", 8)]
    assert any("open transaction" in remark for remark in rows.remarks)


def test_a_message_with_a_wrong_clock_does_not_end_its_partition(broker):
    topic = broker.new_topic()
    topic.write(["a", "ahead", "b", "b"], at=[NOON, NOON + 3000, NOON + 1, NOON + 2])
    assert counts_of(topic, until=NOON + 60)[0] == {"a": 1, "b": 2}


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["security.protocol=sasl_ssl sasl.password=SECRET"], "line 1: security.protocol cannot have that value"),
        (["sasl.password=", "SECRET=="], "line 2: librdkafka has no such property"),
        (["default.topic.config=SECRET"], "client.properties"),
    ],
)
def test_a_badly_typed_property_is_not_shown(broker, tmp_path, lines, cause):
    (file := tmp_path / "client.properties").write_text("\n".join(lines))
    with pytest.raises(OptionError, match=cause) as refused:
        rows_of(broker.new_topic(), kafka_config=file)
    assert "SECRET" not in str(refused.value)


def test_a_file_that_producers_use_too(broker, tmp_path):
    (topic := broker.new_topic()).write(["tea"])
    (file := tmp_path / "client.properties").write_text("group.id=\nmessage.max.bytes=10000000\nacks=all\n")
    assert counts_of(topic, kafka_config=file)[0] == {"tea": 1}


def test_since_and_until_seek(broker):
    topic = broker.new_topic(2)
    for partition in range(2):
        topic.write(map(str, range(60_000)), partition, at=[NOON + second for second in range(60_000)])
    topic.write(["straggler"], at=NOON + 20_050)  # which is too far out of order to be looked for
    counts, rows = counts_of(topic, since=NOON + 20_000, until=NOON + 20_100)
    assert counts == {str(second): 2 for second in range(20_000, 20_100)}
    assert rows.sources[0].position < 500_000  # of 580,000


def test_until_finds_rows_a_little_out_of_order_and_rows_written_later(broker):
    seconds = [NOON + 10, NOON + 70, NOON + 50, NOON + 900]
    (topic := broker.new_topic()).write([f"tea {second}" for second in seconds])
    assert counts_of(topic, key=1, time=2, until=NOON + 60)[0] == {"tea": 2}


def test_a_run_waits_for_an_until_that_is_ahead(broker):
    topic = broker.new_topic()
    threading.Timer(0.5, topic.write, [["tea"]]).start()
    assert counts_of(topic, until=time.time() + 3)[0] == {"tea": 1}


@pytest.mark.parametrize("by_column", [False, True])
def test_partitions_are_merged_by_time_however_uneven(broker, by_column, monkeypatch):
    monkeypatch.setattr("countmin.readers.kafka.merging.MOST_HELD", 1 << 20)
    topic, draw = broker.new_topic(4), random.Random(0)
    for partition, size in enumerate([150_000, 20_000, 100]):
        times = sorted(NOON + draw.randrange(86_400) for _ in range(size))
        topic.write([f"tea {at}" for at in times], partition, at=None if by_column else times)
    found, _ = rows_of(topic, key=1, time=2 if by_column else None)
    times = [row["time"] for row in found]
    assert len({(row["partition"], row["offset"]) for row in found}) == len(found) == 170_100
    assert times == sorted(times)


def test_a_clock_that_is_ahead_holds_up_no_partition(broker):
    topic, written = broker.new_topic(2), [NOON + second for second in range(100)]
    topic.write([f"a {at + 86_400 * (at == NOON + 5)}" for at in written], 0, at=written)
    topic.write([f"b {at}" for at in written], 1, at=written)
    assert [row["key"] for row in rows_of(topic, key=1, time=2)[0]] == ["a", "b"] * 100


def test_catching_up_gives_no_late_event_and_only_the_true_surge(broker):
    topic, draw = broker.new_topic(4), random.Random(1)
    for partition in range(4):  # each has its own keys, and all of it is written before the next
        events = [(NOON + draw.uniform(0, 7200), f"key {partition} {draw.randrange(20)}") for _ in range(40_000)]
        events += [(NOON + 6000 + draw.uniform(0, 60), "flood") for _ in range(1000 * (partition == 2))]
        times, keys = map(list, zip(*sorted(events), strict=True))
        topic.write(keys, partition, at=times)
    done = command("spikes", topic.url, "--total", "--window", "20m", "--until", NOON + 7200, "-o", "json")
    assert ([json.loads(line)["key"] for line in done.stdout.splitlines()], done.stderr) == (["flood"], "")
    done = command("trending", topic.url, "--window", "10m", "--every", "10m", "--until", NOON + 7200, "-o", "json")
    assert (sum(json.loads(line)["total"] for line in done.stdout.splitlines()), done.stderr) == (161_000, "")


def test_top_ends_on_ctrl_c_and_tells_of_bad_messages_meanwhile(broker):
    (topic := broker.new_topic()).write(['{"q": "tea"}', "oops", '{"q": "tea"}'])
    arguments = [sys.executable, "-m", "countmin", "top", topic.url, "-f", "jsonl", "-k", "q"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert "so far: skipped 1 malformed row" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE)[0].split() == ["tea", "2"]
    assert process.returncode == 130


class Following:
    """Reads a topic on a thread."""

    def __init__(self, url, **options):
        self.rows, self.keys = countmin.read(url, **options), []
        self._thread = threading.Thread(target=self._run)

    def _run(self):
        for batch in self.rows:
            self.keys += batch["key"].to_pylist()

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.rows.stop()
        self._thread.join()


def test_new_partitions_are_read_from_their_start(broker):
    (topic := broker.new_topic()).write(["first"])
    with Following(topic.url) as reader:
        eventually(lambda: reader.keys)
        topic.grow_to(3)
        topic.write(["second", "third"], partition=2)
        topic.write(["fourth"])
        eventually(lambda: len(reader.keys) >= 4)
    assert sorted(reader.keys) == ["first", "fourth", "second", "third"]


def test_a_topic_that_is_made_anew_is_read_from_its_start(broker):
    (topic := broker.new_topic(2)).write(["old"] * 2)
    with Following(topic.url) as reader:
        eventually(lambda: len(reader.keys) == 2)
        topic.make_anew(2)
        for partition in range(2):
            topic.write(["new"] * 5, partition)
        eventually(lambda: len(reader.keys) >= 12)
        time.sleep(1)
    assert Counter(reader.keys) == {"old": 2, "new": 10}
    assert any("made anew" in remark for remark in reader.rows.remarks)


def test_the_reader_leaves_no_thread_behind(broker):
    (topic := broker.new_topic()).write(["tea"])
    before = set(threading.enumerate())
    with Following(topic.url) as reader:
        eventually(lambda: reader.keys)
    assert eventually(lambda: set(threading.enumerate()) <= before)


def test_tls_and_sasl_come_from_a_file(broker, tmp_path):
    (topic := broker.new_topic()).write(["tea"])
    url, file = f"kafka://{broker.guarded_address}/{topic.name}", tmp_path / "client.properties"
    lines = ["\ufeff# as Windows saves it", "security.protocol = sasl_ssl", "", "sasl.mechanisms=PLAIN"]
    lines += ["sasl.username=counter", "isolation.level=read_uncommitted", f"ssl.ca.location={broker.certificate}"]

    def top(*lines):
        file.write_bytes("\r\n".join(lines).encode())
        done = command("top", url, "--kafka-config", file, "--until", soon())
        assert "sesame" not in done.stderr
        return done

    assert top(*lines, f"sasl.password={PASSWORD}").stdout.split() == ["tea", "1"]
    assert "Invalid username or password" in top(*lines, "sasl.password=sesame").stderr
    assert "certificate" in top(*lines[:-1], f"sasl.password={PASSWORD}").stderr
    assert "line 8" in top(*lines, PASSWORD).stderr
    assert "line 8: librdkafka has no such property" in top(*lines, f"sasl.pasword={PASSWORD}").stderr


def test_what_cannot_be_read_is_named(broker, monkeypatch, tmp_path):
    monkeypatch.setattr("countmin.readers.kafka.brokers.PATIENCE", 1)
    (topic := broker.new_topic()).write(["a,b"])
    (file := tmp_path / "keys").write_text("tea\n")
    for paths, options, kind, message in [
        (f"kafka://{broker.address}/misspelt", {}, InputError, "no such topic"),
        (f"kafka://127.0.0.1:{free_ports(1)[0]}/searches", {}, InputError, "Connection refused"),
        (f"kafka://{broker.address}", {}, OptionError, "no address of a topic"),
        (f"kafka://ann:secret@{broker.address}/a", {}, OptionError, "^a topic's address can have no user"),
        (topic.url, {"format": "csv", "key": "query"}, OptionError, "has no header"),
        (topic.url, {"format": "parquet"}, OptionError, "a message is one row"),
        (topic.url, {"format": "jsonl"}, InputError, "needs a key="),
        ([topic.url, file], {}, OptionError, "has no end"),
        (file, {"kafka_config": file}, OptionError, "is for a topic"),
    ]:
        with pytest.raises(kind, match=message):
            list(countmin.read(paths, **options))


def test_the_command_names_the_missing_extra():
    program = "import sys; sys.modules['confluent_kafka'] = None; from countmin.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "top", "kafka://127.0.0.1:1/a"], capture_output=True, text=True
    )
    assert (done.returncode, "countmin[kafka]" in done.stderr, "Traceback" in done.stderr) == (1, True, False)


def test_json_for_a_schema_registry_is_read_and_avro_is_named(broker):
    schema = b"\0\0\0\0\n"
    (topic := broker.new_topic()).write([schema + b'{"q": "tea"}'] * 2)
    assert counts_of(topic, format="jsonl", key="q")[0] == {"tea": 2}
    (topic := broker.new_topic()).write([schema + b"\x06tea"] * 2)
    for options in ({}, {"format": "jsonl", "key": "q"}):
        with pytest.raises(InputError, match="Avro or Protobuf for a Schema Registry"):
            counts_of(topic, **options)


@pytest.mark.parametrize("format", [None, "jsonl"])
def test_a_messages_partition_is_no_column(broker, format):
    (topic := broker.new_topic()).write(['{"q": "tea"}'])
    with pytest.raises((InputError, OptionError), match="only a message's value is read"):
        counts_of(topic, format=format, key="partition")


def test_oauthbearer_needs_a_source_of_tokens(tmp_path):
    (path := tmp_path / "kafka.properties").write_text("security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n")
    with pytest.raises(OptionError, match="method=oidc"):
        countmin.read("kafka://localhost:9092/searches", kafka_config=path)
