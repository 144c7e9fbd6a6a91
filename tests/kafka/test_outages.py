"""A reader outlasts a bad link to its brokers, and the board's metrics tell when it does not read."""

import pytest
from kafka.relays import Relay
from kafka.test_exactly_once import metric, soon
from kafka.test_reading import Following
from server.senders import Sender, send
from server.servers import eventually

from countmin import Client


@pytest.fixture
def relay(broker, tmp_path):
    with Relay(broker, tmp_path) as relay:
        yield relay


@pytest.mark.parametrize("at_the_start", [False, True])
def test_a_handshake_with_distant_brokers_that_is_cut_is_made_again(broker, relay, at_the_start):
    (topic := broker.new_topic()).write(["before"])
    relay.handshakes_to_cut = int(at_the_start)
    with Following(f"kafka://{relay.address}/{topic.name}", kafka_config=relay.properties) as reader:
        eventually(lambda: reader.keys)
        if not at_the_start:
            relay.handshakes_to_cut = 8  # so many that both of the reader's clients meet one
            relay.cut_connections()
            eventually(lambda: not relay.handshakes_to_cut)
        topic.write(["after"])
        eventually(lambda: len(reader.keys) == 2)
    assert reader.keys == ["before", "after"]


def test_the_lag_ages_while_the_sender_cannot_reach_the_brokers(broker, relay, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["tea"])
    with Sender(server.url, f"kafka://{relay.address}/{topic.name}", "--kafka-config", relay.properties):
        eventually(server.counts)
        relay.handshakes_to_cut = 10**6
        relay.cut_connections()
        topic.write(["tea"])
        eventually(lambda: metric(server, "lag_age_seconds") > 4)
        relay.handshakes_to_cut = 0
        eventually(lambda: server.counts() == {"tea": 2} and metric(server, "lag_age_seconds") < 4)


def test_a_restarted_server_knows_its_topics_before_their_senders_report(broker, serve):
    server, topic = serve(), broker.new_topic()
    topic.write(["tea"])
    send(server.url, topic.url, "--until", soon())
    with Client(server.url) as client:
        (window := client.empty_like()).add("milk")
        client.merge(window, source="job", batch=1)
    server.crash_and_restart()
    (line,) = [line for line in server.request("GET", "/metrics").text.splitlines() if line.startswith("countmin_lag")]
    assert line.startswith("countmin_lag_age_seconds{")
    assert topic.name in line
    first = metric(server, "lag_age_seconds")
    eventually(lambda: metric(server, "lag_age_seconds") > first)
