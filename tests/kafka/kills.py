"""Kills the sender, the server and the broker in random turns while a topic is written, and compares exact counts.

A standby is fed from the same topic meanwhile. The tests make a short run. For a long one, give the kills and a seed:
`python -m kafka.kills 102 0` prints JSON.
"""

import contextlib
import itertools
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kafka.brokers import PATIENCE, Broker
from server.senders import Sender
from server.servers import Server, eventually

KEYS = [f"key {number}" for number in range(200)]  # so few that every count is exact
WEIGHTS = [1 / rank for rank in range(1, 201)]
REMEMBERED = 20_000  # of the latest users, some come again
BOARD = ("--window", "10s", "--window", "1d", "--memory", "16MiB", "--keep", "9d")
OPTIONS = ("-f", "jsonl", "-k", "q", "--user", "u", "--retry-for", "1m")


def write(topic, draw, done):
    """A third of the events have no user, and so would show if they were doubled. A third are repeats."""
    truth, users, seen, failures = Counter(), itertools.count(), deque(maxlen=REMEMBERED), []
    producer = topic.producer({"on_delivery": lambda error, _: error and failures.append(error)})
    while not done.wait(0.02):
        new = [(key, next(users)) for key in draw.choices(KEYS, WEIGHTS, k=draw.randrange(1, 40))]
        seen.extend(new)
        anonymous = [(key, None) for key in draw.choices(KEYS, WEIGHTS, k=len(new))]
        events = [json.dumps({"q": key, "u": user}) for key, user in new + anonymous + draw.choices(seen, k=len(new))]
        topic.write([*events, "{"], draw.randrange(4), producer=producer)
        truth.update(key for key, _ in new + anonymous)
        producer.poll(0)
    assert (producer.flush(PATIENCE), failures) == (0, [])
    return truth


def run(broker, kills, seed, folder):
    draw, done, topic = random.Random(seed), threading.Event(), broker.new_topic(4)
    victims = list(itertools.islice(itertools.cycle(["sender", "server", "broker"]), kills))
    draw.shuffle(victims)

    def top(server):
        return server.get("/top", n=100, last="1d")

    with contextlib.ExitStack() as stack:
        server, standby = (stack.enter_context(Server("--data", folder / name, *BOARD)) for name in ("one", "two"))
        senders = [stack.enter_context(Sender(each.url, topic.url, *OPTIONS)) for each in (server, standby)]
        pool = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(done.set)
        written = pool.submit(write, topic, random.Random(draw.random()), done)
        eventually(lambda: top(standby)["total"])
        for victim in victims:
            before = top(server)["total"]  # each kill waits until events flow again
            eventually(lambda before=before: top(server)["total"] > before)
            time.sleep(draw.uniform(0, 0.2))
            assert [sender.log for sender in senders if sender.poll() is not None] == []
            if victim == "sender":
                senders[0].kill()
                senders[0] = stack.enter_context(Sender(server.url, topic.url, *OPTIONS))
            else:
                (server if victim == "server" else broker).crash_and_restart()
        done.set()
        truth, ends = written.result(), {str(number): end for number, end in topic.ends().items()}
        source = f"kafka/{broker.admin.describe_cluster().result().cluster_id}/{topic.name}"
        for each in (server, standby):
            eventually(lambda each=each: each.get("/offsets", source=source)["offsets"]["next"] == ends)
        server.crash_and_restart()
        counts = Counter(server.counts(last="1d"))
        answers = [(top(each)["total"], top(each)["entries"], each.counts(last="3d")) for each in (server, standby)]
    return {
        "kills": dict(Counter(victims)),
        "counted": truth.total(),
        "lost": (truth - counts).total(),
        "doubled": (counts - truth).total(),
        "standby": "same" if answers[0] == answers[1] else "differs",
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch)) as started:
        print(json.dumps(run(started, *map(int, sys.argv[1:]), Path(scratch))))
