"""A topic to a board. The broker, the sender and the server share this machine."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from bench import server as service
from bench.harness import SCRATCH, Table, against, interleave, run_process, timed
from bench.sending import SEND, events_taken
from countmin import Client

TESTS = Path(__file__).parent.parent / "tests"
KILLS = int(os.environ.get("COUNTMIN_BENCH_KILLS", 102))
EVENTS, PARTITIONS = 6_000_000, 4
OPTIONS = ("--format", "jsonl", "--key", "query", "--user", "user", "--time", "time")
BARE_CONSUMER = """
import sys
from confluent_kafka import Consumer, TopicPartition

address, topic, partitions, left = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
consumer = Consumer({"bootstrap.servers": address, "group.id": "bare", "fetch.queue.backoff.ms": 2})
consumer.assign([TopicPartition(topic, number, 0) for number in range(partitions)])
while left:
    left -= len([message.value() for message in consumer.consume(min(left, 16_000), 1)])
"""


def _fill(topic: Any) -> None:
    """With the last half hour."""
    producer = topic.producer({"linger.ms": 20})
    for batch in service.recent_searches(2 * EVENTS).slice(EVENTS).to_batches(100_000):
        for row in batch.to_pylist():
            producer.produce(topic.name, msgspec.json.encode(row), key=row["user"])
        producer.flush()


def _send_rate(topic: Any, folder: Path, options: tuple[str, ...], peaks: list[int]) -> float:
    with tempfile.TemporaryDirectory(dir=folder) as data, contextlib.closing(service.Server(data, *options)) as server:
        url = f"http://127.0.0.1:{server.port}"
        process = run_process([*SEND, url, topic.url, *OPTIONS, "--until", str(time.time())])
        if (taken := events_taken(url)) != EVENTS:
            raise RuntimeError(f"the server has taken {taken} of {EVENTS} events")
    peaks.append(process.peak_bytes)
    return EVENTS / process.seconds


def _bare_rate(topic: Any, peaks: list[int]) -> float:
    arguments = [topic.broker.address, topic.name, str(PARTITIONS), str(EVENTS)]
    peaks.append((process := run_process([sys.executable, "-c", BARE_CONSUMER, *arguments])).peak_bytes)
    return EVENTS / process.seconds


def _rates(topic: Any, folder: Path) -> Table:
    boards = {
        "`countmin send` to a window of 1h": (),
        "… to windows of 1h, 1d and 7d": service.THREE_WINDOWS,
        service.WITH_HISTORY: service.KEEP,
    }
    bare = "A bare confluent-kafka consumer, which only takes each value"
    peaks: dict[str, list[int]] = {name: [] for name in (*boards, bare)}
    trials = {name: partial(_send_rate, topic, folder, options, peaks[name]) for name, options in boards.items()}
    rates = interleave(trials | {bare: partial(_bare_rate, topic, peaks[bare])}, repeats=3)
    table = Table(
        "JSON events with users, from four partitions", ["", "Events a second", "Ratio", "Peak memory", "Target"]
    )
    for name, rate in rates.items():
        ratio, memory = rate / rates[bare], max(peaks[name]) / 1e6
        targets = [against(rate, 200_000), against(ratio, 0.5, "x"), against(memory, 150, " MB", at_most=True)]
        table.add(name, f"{rate:,.0f}", f"{ratio:.2f}x", f"{memory:.0f} MB", "; ".join(targets * (name != bare)))
    return table


def _backup(topic: Any, folder: Path) -> Table:
    """Small posts are timed while a full board is copied, and while it takes a full sketch."""
    with contextlib.closing(service.Server(str(folder / "full"), *service.THREE_WINDOWS, *service.KEEP)) as server:
        url = f"http://127.0.0.1:{server.port}"
        run_process([*SEND, url, topic.url, *OPTIONS, "--until", str(time.time())])
        client, snapshot = Client(url), Client(url).snapshot()
        table = Table("Posts beside other work on a full board", ["", "Size", "Seconds", "Slowest post", "Target"])
        for name, work, size in (
            ("`countmin backup`", partial(Client(url).backup, folder / "copy"), partial(_size_of, folder / "copy")),
            ("`Client.merge` of a full hour", partial(Client(url).merge, snapshot), lambda: len(snapshot.to_bytes())),
        ):
            with ThreadPoolExecutor(1) as pool:
                working, waits = pool.submit(timed(lambda _, work=work: work())), list[float]()
                while not working.done():
                    waits.append(_seconds_of_a_post(client))
            seconds, waits = working.result(), waits + [_seconds_of_a_post(client) for _ in range(200)]
            verdict = against(max(waits), 1, " s", at_most=True) if "backup" in name else ""
            table.add(name, f"{size() / 1e6:.0f} MB", f"{seconds:.1f}", f"{1000 * max(waits):,.0f} ms", verdict)
    return table


def _seconds_of_a_post(client: Client) -> float:
    began = time.perf_counter()
    client.update(["tea"] * 1000)
    client.flush()
    return time.perf_counter() - began


def _size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def _kills(folder: Path) -> Table:
    command = [sys.executable, "-m", "kafka.kills", str(KILLS), "0"]
    printed = subprocess.check_output(command, cwd=TESTS, env=os.environ | {"TMPDIR": str(folder.resolve())})
    outcome = json.loads(printed.splitlines()[-1])
    header = [
        "Of the sender",
        "Of the server",
        "Of the broker",
        "Sum of the counts",
        "Lost",
        "Doubled",
        "Standby",
        "Target",
    ]
    table = Table("`kill -9` in random turns while a topic is written", header)
    kills = (outcome["kills"][name] for name in ("sender", "server", "broker"))
    faults = outcome["lost"] + outcome["doubled"] + (outcome["standby"] != "same")
    figures = (f"{outcome[name]:,}" for name in ("counted", "lost", "doubled"))
    table.add(*kills, *figures, outcome["standby"], against(faults, 0, at_most=True))
    return table


def run() -> Iterator[Table]:
    sys.path.insert(0, str(TESTS))
    from kafka.brokers import Broker, lacking

    if reason := lacking():
        print(f"{reason}: leaving out the section on Kafka", file=sys.stderr)
        return
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as name:
        with Broker(folder := Path(name).resolve()) as broker:
            _fill(topic := broker.new_topic(PARTITIONS))
            yield _rates(topic, folder)
            yield _backup(topic, folder)
        yield _kills(folder)
