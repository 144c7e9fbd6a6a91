"""`send` and `record` go on from the offsets that they stored with the events."""

import json
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import pytest
from kafka import kills
from server.senders import Sender, send
from server.servers import eventually

import countmin
import countmin.client.topics
from countmin import Client, History, InputError

JSON = ("-f", "jsonl", "-k", "q")


def soon():
    return time.time() + 0.01


def searches(*keys):
    return [json.dumps({"q": key}) for key in keys]


def metric(server, name):
    found = re.search(rf"^countmin_{name}\S* (\S+)", server.request("GET", "/metrics").text, re.MULTILINE)
    return found and float(found[1])


def test_each_run_goes_on_where_the_board_is(broker, serve):
    server, topic = serve(), broker.new_topic(2)
    topic.write(searches("tea", "tea"))
    assert "sent 2 events" in send(server.url, topic.url, *JSON, "--until", soon())
    server.crash_and_restart()
    topic.write(searches("milk"), partition=1)
    other_name = topic.url.replace("127.0.0.1", "localhost")
    assert "sent 1 event " in send(server.url, other_name, *JSON, "--until", soon())
    with Client(server.url) as client:
        client.update(countmin.read(topic.url, format="jsonl", key="q", until=soon()))
        topic.write(searches("milk"))
        client.update(countmin.read(topic.url, format="jsonl", key="q", until=soon()))
        assert client.tally.accepted == 1
    assert server.counts() == {"tea": 2, "milk": 2}


def test_runs_with_until_lose_no_row_that_is_out_of_order(broker, serve):
    server, topic, now = serve(), broker.new_topic(), int(time.time())
    topic.write("abcde", at=[now - 50, now - 20, now - 40, now - 10, now - 35])
    send(server.url, topic.url, "--until", now - 30)
    assert server.counts() == {"a": 1}
    send(server.url, topic.url, "--until", soon())
    assert server.counts() == dict.fromkeys("abcde", 1)


def test_wrong_options_pass_over_no_message(broker, serve, tmp_path):
    server, topic = serve(), broker.new_topic()
    topic.write(searches("tea", "tea"))
    for wrong in (("-k", "query"), ("-k", "q", "--where", "q=coffee")):
        with Sender(server.url, topic.url, "-f", "jsonl", *wrong) as sender:
            eventually(lambda: "so far" in sender.log and metric(server, "lag_messages") == 0)
            sender.terminate()
            sender.ended(130)
    send(server.url, topic.url, *JSON, "--until", soon())
    assert server.counts() == {"tea": 2}
    past = History(tmp_path / "past")
    with pytest.raises(InputError, match="most rows are bad"):
        past.record(countmin.read(topic.url, format="jsonl", key="query", until=soon()))
    with past:
        past.record(countmin.read(topic.url, format="jsonl", key="q", until=soon()))
    assert past.total == 2


def test_a_wrong_time_passes_over_no_message(broker, serve, tmp_path):
    server, topic = serve(), broker.new_topic()
    topic.write(['{"q": "tea", "born": "1990-01-01T00:00:00Z"}'] * 3)
    with Sender(server.url, topic.url, "-f", "jsonl", "-k", "q", "--time", "born", "--until", soon()) as sender:
        assert "3 late" in sender.ended(1)
    send(server.url, topic.url, "-f", "jsonl", "-k", "q", "--until", soon())
    assert server.counts() == {"tea": 3}
    with History(tmp_path / "past") as past:
        past.add("milk")
        for time_column in ("born", None):
            past.record(countmin.read(topic.url, format="jsonl", key="q", time=time_column, until=soon()))
    assert past.most_common() == [("tea", 3), ("milk", 1)]


def test_a_run_of_mostly_bad_messages_fails_and_keeps_the_good_ones(broker, serve, tmp_path):
    server, topic, past = serve(), broker.new_topic(), History(tmp_path / "past")
    topic.write(["junk", "junk", *searches("tea")])
    with Sender(server.url, topic.url, *JSON, "--until", soon()) as sender:
        assert "sent 1 event" in sender.ended(1)
    with pytest.raises(InputError, match="most rows are bad"):
        past.record(countmin.read(topic.url, format="jsonl", key="q", until=soon()))
    with past:
        past.record(countmin.read(topic.url, format="jsonl", key="q", until=soon()))
    assert (past.most_common(), server.counts()) == ([("tea", 1)], {"tea": 1})


def test_a_frozen_server_does_not_keep_the_sender_from_stopping(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(searches("tea"))
    with Sender(server.url, topic.url, *JSON) as sender:
        eventually(lambda: server.counts())
        server.process.send_signal(signal.SIGSTOP)
        try:
            topic.write(searches("tea"))
            time.sleep(0.5)
            sender.terminate()
            sender.ended(130)
        finally:
            server.process.send_signal(signal.SIGCONT)
    send(server.url, topic.url, *JSON, "--until", soon())
    assert server.counts() == {"tea": 2}


def test_bad_messages_block_nothing_and_are_reported_once(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["{"] * 20_000 + searches("tea", "x" * 9000) + [b'{"q": "\xff"}'])
    with Sender(server.url, topic.url, *JSON) as sender:
        eventually(lambda: server.counts() == {"tea": 1} and metric(server, "lag_messages") == 0)
        sender.terminate()
        assert "skipped 20,002 malformed rows, the first at" in sender.ended(130)
    assert "skipped" not in send(server.url, topic.url, *JSON, "--until", soon())


def test_the_rows_of_one_message_go_in_one_post(broker, serve, monkeypatch):
    monkeypatch.setattr("countmin.client.topics.PIECE_BYTES", 2000)
    server, topic, texts = serve(), broker.new_topic(2), [" ".join("abcdefg"[: n % 7 + 1]) for n in range(300)]
    topic.write(texts)
    topic.write(["z " * 500, *texts], partition=1)
    posted, post = [], countmin.client.topics.TopicSender._begin

    def stop_after_three(*arguments):
        if len(posted) == 3:
            raise KeyboardInterrupt
        posted.append(post(*arguments))
        return posted[-1]

    with Client(server.url) as client, monkeypatch.context() as patch:
        patch.setattr("countmin.client.topics.TopicSender._begin", stop_after_three)
        with pytest.raises(KeyboardInterrupt):
            client.update(countmin.read(topic.url, words=True, until=soon()))
        assert 0 < client.total_of() < 200
        patch.undo()
        client.update(rows := countmin.read(topic.url, words=True, until=soon()))
    assert server.counts() == Counter(" ".join(texts * 2).split())
    assert [remark for remark in rows.remarks if "partition 1, offset 0: its events take over" in remark]


def test_two_senders_double_nothing_and_one_takes_over(broker, serve):
    server, topic, sent = serve(), broker.new_topic(2), 0
    with Sender(server.url, topic.url) as first, Sender(server.url, topic.url) as second:
        while "another sender" not in first.log + second.log:
            assert first.poll() is second.poll() is None
            topic.write(["tea"] * 100, partition=sent // 100 % 2)
            sent += 100
        (second if "another sender" in first.log else first).kill()
        topic.write(["tea"] * 100)
        eventually(lambda: server.counts() == {"tea": sent + 100} and metric(server, "lag_messages") == 0)


def test_messages_that_the_broker_has_dropped_are_named(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["early"] * 3)
    send(server.url, topic.url, "--until", soon())
    topic.write(["dropped"] * 4 + ["kept"] * 2)
    topic.drop_before(7)
    assert "dropped up to 4 messages of partition 0" in send(server.url, topic.url, "--until", soon())
    assert server.counts() == {"early": 3, "kept": 2}


def test_a_topic_that_was_made_anew_between_runs_is_named(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["old"] * 3)
    send(server.url, topic.url, "--until", soon())
    topic.make_anew()
    topic.write(["new"] * 5)
    assert "made anew" in send(server.url, topic.url, "--until", soon())
    assert server.counts() == {"old": 3, "new": 5}


def test_the_lag_is_a_metric(broker, serve):
    server, topic, now = serve(), broker.new_topic(), time.time()
    topic.write(["tea"] * 7, at=[now - 60] * 2 + [now - 10] * 5)
    send(server.url, topic.url, "--until", now - 30)
    assert metric(server, "lag_messages") == 5
    assert 0 < metric(server, "lag_age_seconds") < 60


def test_a_topic_is_sent_alone(broker, serve):
    assert "sent alone" in send(serve().url, "-", broker.new_topic().url, code=2)


def test_a_lost_server_is_rebuilt_from_the_topic_or_from_a_backup_and_the_topic(broker, serve, tmp_path):
    server, topic = serve("--keep", "9d"), broker.new_topic(2)
    topic.write(["last week"] * 3, at=time.time() - 7 * 86_400)
    with Sender(server.url, topic.url) as sender:
        topic.write(["before"] * 2, partition=1)
        eventually(lambda: server.counts() == {"before": 2})
        Client(server.url).backup(tmp_path / "backup")
        topic.write(["after"])
        everything = {"last week": 3, "before": 2, "after": 1}
        for restored in (None, None, tmp_path / "backup"):
            eventually(lambda: server.counts(last="8d") == everything)
            server.kill()
            shutil.rmtree(tmp_path / "data")
            if restored:
                restored.rename(tmp_path / "data")
            server.start()
        eventually(lambda: server.counts(last="8d") == everything)
        assert sender.poll() is None


def test_catching_up_raises_no_false_surge_on_a_board(broker, serve):
    server, topic, now = serve(), broker.new_topic(4), time.time()
    for partition in range(4):
        times = [now - 3000 + step / 10 for step in range(30_000)]
        topic.write([f"key {partition} {step % 7}" for step in range(30_000)], partition, at=times)
    with Sender(server.url, topic.url, "--until", now) as sender, Client(server.url) as client:
        while sender.poll() is None:
            assert client.surges(total=True) == []
        assert sender.ended(0).strip().endswith("sent 120,000 events to the board default")


def test_a_history_goes_on_from_its_offsets(broker, tmp_path):
    topic, noon = broker.new_topic(2), 1_700_049_600
    record = [sys.executable, "-m", "countmin", "record", tmp_path / "past", topic.url, "-k", "1", "--by", "2"]
    topic.write(["tea north", "tea south", f"tea {'x' * 2000}"], at=noon)
    topic.write(["milk north"] * 2, partition=1, at=[noon + 60, noon + 86_400])
    for until, total in ((noon + 3600, 3), (noon + 3600, 3), (noon + 90_000, 4)):
        subprocess.run([*record, "--until", str(until)], check=True, capture_output=True)
        assert History(tmp_path / "past").total == total
    topic.write(["tea north", "{oops} " + "x" * 2000])
    for ending, code in (("kill", -9), ("terminate", 130)):
        with subprocess.Popen([*record, "--keep", "9999d"], stderr=subprocess.PIPE, text=True) as process:
            assert "so far: skipped 1 malformed row" in process.stderr.readline()
            getattr(process, ending)()
            process.communicate()
        assert process.returncode == code
    past = History(tmp_path / "past")
    assert (past.most_common(), past.groups()) == ([("tea", 3), ("milk", 2)], {"north": 4, "south": 1})


def test_kills_of_the_sender_the_server_and_the_broker_lose_and_double_nothing(broker, tmp_path):
    outcome = kills.run(broker, kills=6, seed=0, folder=tmp_path)
    assert outcome.pop("counted") > 0
    assert outcome == {"kills": {"sender": 2, "server": 2, "broker": 2}, "lost": 0, "doubled": 0, "standby": "same"}
