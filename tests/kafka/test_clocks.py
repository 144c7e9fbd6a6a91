"""Messages whose timestamps are ahead, or missing."""

import time

import pytest
from kafka.test_exactly_once import soon
from kafka.test_reading import NOON, counts_of
from server.senders import send

import countmin
from countmin import History

NO_TIMESTAMP = -0.001  # which is Kafka's -1
YEAR_9999 = 253_370_764_800


def test_a_sender_posts_the_rows_that_are_ahead_of_its_clock(broker, serve):
    server, topic, now = serve(), broker.new_topic(), int(time.time())
    topic.write([f"ahead {now + 600}", f"ahead {now + 1800}"], at=[now + 600, now + 1800])
    topic.write(["far 9999-01-01T00:00:00Z", f"now {now}"])
    said = send(server.url, topic.url, "-k", "1", "--time", "2", "--until", soon())
    assert "ahead of this machine's clock" in said
    assert server.counts(last="5m") == {"ahead": 2, "far": 1, "now": 1}


def test_a_history_counts_a_message_that_is_ahead_as_of_now(broker, tmp_path):
    topic, now = broker.new_topic(settings={"message.timestamp.after.max.ms": str(2**63 - 1)}), time.time()
    topic.write(["ahead", "ahead", "now"], at=[now + 600, YEAR_9999, now])
    with History(tmp_path / "past") as past:
        for _ in range(2):
            past.record(countmin.read(topic.url, until=soon()))
        assert past.most_common() == [("ahead", 2), ("now", 1)]
        assert past.estimate("ahead", since=now - 7200, until=now + 7200) == 2


@pytest.mark.parametrize(
    "dated", [[NO_TIMESTAMP] * 3, [NO_TIMESTAMP, NO_TIMESTAMP, NOON], [NOON - 900, NO_TIMESTAMP, NOON]]
)
def test_since_passes_over_no_partition_for_want_of_timestamps(broker, dated):
    (topic := broker.new_topic()).write([f"early {NOON - 900}", f"tea {NOON}", f"tea {NOON}"], at=dated)
    assert counts_of(topic, key=1, time=2, since=NOON)[0] == {"tea": 2}
