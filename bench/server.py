"""The service on loopback, with durability on and the load generator on the same machine."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from bench import redis_server, workloads
from bench.harness import SCRATCH, Table, against, interleave

SECONDS = float(os.environ.get("COUNTMIN_BENCH_SERVER_SECONDS", 0))  # shortens every phase, for a quick look
SPRINT = SECONDS or 10
STEADY = SECONDS or 70  # so that a bucket finishes in it
RATE = 100_000
EVENTS, BATCH, SENDERS = 2_000_000, 1000, 16
THREE_WINDOWS = ("--window", "1h", "--window", "1d", "--window", "7d")
KEEP = ("--keep", "400d", "--timezone", "UTC")
WITH_HISTORY = "… to a window of 1h and a history"
SMALLER = "16MiB"
TEXT, JSON = "text/plain", "application/json"


class Connection:
    """As little of HTTP as this server needs, since a full client would take the core that it is measured on."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def ask(self, line: str, body: bytes = b"", headers: str = "") -> bytes:
        self._writer.write(
            f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body
        )
        head = await self._reader.readuntil(b"\r\n\r\n")
        length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
        reply = await self._reader.readexactly(length)
        if not head.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"{line}: {reply.decode()}")
        return reply

    async def post(self, media_type: str, body: bytes) -> int:
        """How many of the events were within the windows."""
        headers = f"Content-Type: {media_type}\r\nIdempotency-Key: {uuid.uuid4()}\r\n"
        reply = json.loads(await self.ask("POST /events", body, headers))
        return int(reply["accepted"] + reply.get("repeats", 0))


class Server:
    def __init__(self, folder: str, *options: str) -> None:
        command = [sys.executable, "-m", "countmin", "serve", "--data", folder, "--port", "0", *options]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("COUNTMIN_")}
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        assert self.process.stderr
        announcement = self.process.stderr.readline()
        if not (found := re.search(r":(\d+) \(", announcement)):
            raise RuntimeError(announcement)
        self.port = int(found[1])

    def close(self) -> None:
        with self.process:
            self.process.kill()

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        with contextlib.closing(writer):
            yield Connection(reader, writer)

    def resident(self) -> int:
        """The peak so far on Linux, and the present size elsewhere."""
        status = Path(f"/proc/{self.process.pid}/status")
        if status.exists():
            return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) * 1024

    async def total(self) -> int:
        async with self.connect() as connection:
            return int(json.loads(await connection.ask("GET /top"))["total"])

    async def load(self, media_type: str, bodies: Sequence[bytes], senders: int, seconds: float, rate: float) -> float:
        """Post for this long, at no more than `rate` events a second, and return the rate that was acknowledged."""
        start, supply, accepted = time.perf_counter(), itertools.cycle(bodies), [0] * senders

        async def send(me: int) -> None:
            async with self.connect() as connection:
                await asyncio.sleep(me / senders * 0.01)
                while (elapsed := time.perf_counter() - start) < seconds:
                    await asyncio.sleep(accepted[me] * senders / rate - elapsed)
                    accepted[me] += await connection.post(media_type, next(supply))

        await asyncio.gather(*map(send, range(senders)))
        return sum(accepted) / (time.perf_counter() - start)

    async def send_all(self, bodies: Sequence[bytes], senders: int) -> float:
        """Post each of these once, and return the events a second."""
        start, supply = time.perf_counter(), iter(bodies)

        async def send() -> int:
            async with self.connect() as connection:
                return sum([await connection.post(JSON, body) for body in supply])

        return sum(await asyncio.gather(*(send() for _ in range(senders)))) / (time.perf_counter() - start)

    async def poll(self, path: str, pause: float, seconds: float) -> list[float]:
        """The seconds that each answer took."""
        end, waits = time.perf_counter() + seconds, []
        async with self.connect() as connection:
            while time.perf_counter() < end:
                start = time.perf_counter()
                await connection.ask(f"GET {path}")
                waits.append(time.perf_counter() - start)
                await asyncio.sleep(min(pause, end - time.perf_counter()))
        return waits


def _bodies(items: list[Any], size: int, spell: Callable[[list[Any]], bytes]) -> list[bytes]:
    return [spell(items[start : start + size]) for start in range(0, len(items), size)]


def as_json(table: pa.Table, size: int) -> list[bytes]:
    return [msgspec.json.encode(batch.to_pylist()) for batch in table.combine_chunks().to_batches(size)]


def recent_searches(events: int) -> pa.Table:
    """The searches workload, over the hour that ends now."""
    table = workloads.searches(events)
    shift = pa.scalar((int(time.time()) - 3600 - workloads.START) * 1000, pa.duration("ms"))
    return workloads.with_iso_times(table.set_column(0, "time", pc.add(table["time"], shift)))


def as_pipelines(keys: list[str]) -> list[bytes]:
    """One ZINCRBY for each key, in Redis's protocol."""

    def spell(batch: list[str]) -> bytes:
        return "".join(f"*4\r\n$7\r\nZINCRBY\r\n$3\r\nhot\r\n$1\r\n1\r\n${len(k)}\r\n{k}\r\n" for k in batch).encode()

    return _bodies(keys, BATCH, spell)


def redis_rate(pipelines: Sequence[bytes]) -> float:
    """The commands a second that a new redis-server answers. It keeps one sorted set, and writes nothing to disk."""

    async def send(supply: Iterator[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with contextlib.closing(writer):
            for pipeline in supply:
                writer.write(pipeline)
                lines = 2 * BATCH  # each reply is a length and a score
                while lines:
                    if not (replies := await reader.read(1 << 16)) or b"-" in replies:
                        raise RuntimeError(f"redis-server answered {replies[:200]!r}")
                    lines -= replies.count(b"\n")

    async def send_all() -> float:
        start, supply = time.perf_counter(), iter(pipelines)
        await asyncio.gather(*(send(supply) for _ in range(SENDERS)))
        return len(pipelines) * BATCH / (time.perf_counter() - start)

    with redis_server.running() as port:
        return asyncio.run(send_all())


def _ingestion(folder: str, searches: pa.Table) -> Table:
    keys = searches["query"].to_pylist()
    events = as_json(searches.select(["query", "user", "time"]).rename_columns(["key", "user", "time"]), BATCH)

    def ours(senders: int, *options: str) -> float:
        with (
            tempfile.TemporaryDirectory(dir=folder) as data,
            contextlib.closing(Server(data, *options)) as server,
        ):
            return asyncio.run(server.send_all(events, senders))

    name = f"JSON with user and time, in batches of {BATCH:,}, to windows of 1h, 1d and 7d"
    trials = {
        name: partial(ours, SENDERS, *THREE_WINDOWS),
        "… from one sender, which waits for each reply": partial(ours, 1, *THREE_WINDOWS),
        "… with `--normalize`": partial(ours, SENDERS, *THREE_WINDOWS, "--normalize"),
        "… with a history too": partial(ours, SENDERS, *THREE_WINDOWS, *KEEP),
        WITH_HISTORY: partial(ours, SENDERS, "--window", "1h", *KEEP),
    }
    if shutil.which("redis-server"):
        trials["redis"] = partial(redis_rate, as_pipelines(keys))
    else:
        print("redis-server is not on PATH: leaving out its row", file=sys.stderr)
    rates = interleave(trials, repeats=1 if SECONDS else 3)

    title = f"Posting events from {SENDERS} senders, each request with an Idempotency-Key"
    table, redis = Table(title, ["", "Events a second", "Ratio", "Target"]), rates.pop("redis", None)
    targets = {name: 3, WITH_HISTORY: 3.3}
    for label, rate in rates.items():
        verdict = against(rate / redis, targets[label], "x") if redis and label in targets else ""
        table.add(label, f"{rate:,.0f}", f"{rate / redis:.2f}x Redis" if redis else "", verdict)
    if redis:
        table.add(f"Redis: `ZINCRBY` on one set, in pipelines of {BATCH:,}, not durable", f"{redis:,.0f}", "", "")

    text = _bodies(keys, 10_000, lambda batch: "\n".join(batch).encode())
    with contextlib.closing(Server(f"{folder}/sprint")) as server:
        for name, media_type, bodies, senders, target in (
            ("Text in batches of 10,000, 4 senders", TEXT, text, 4, 1_000_000),
            ("JSON keys in batches of 100", JSON, as_json(pa.table({"key": keys}), 100), SENDERS, 100_000),
        ):
            rate = asyncio.run(server.load(media_type, bodies, senders, SPRINT, float("inf")))
            table.add(name, f"{rate:,.0f}", "", against(rate / 1e6, target / 1e6, " million"))
    return table


async def fill(server: Server, window: int) -> None:
    """Give each earlier bucket its weight at the steady rate, over far more keys than it can track."""
    async with server.connect() as connection:
        bucket = int(json.loads(await connection.ask("GET /series?key="))["bucket"])
        for age in range(window // bucket - 1, 0, -1):
            keys = workloads.zipf(50_000, seed=age).to_pylist()
            fields = {"count": RATE * bucket // len(keys), "time": int(time.time()) - bucket * age}
            await connection.post(JSON, msgspec.json.encode([{"key": key, **fields} for key in keys]))


async def _steady(folder: str, window: int, events: Sequence[bytes], *options: str) -> list[float]:
    """The rate, megabytes of memory, median and slow milliseconds, seconds to restart, and megabytes on disk."""
    with contextlib.closing(Server(folder, "--window", str(window), *options)) as server:
        await fill(server, window)
        rate, waits, *_ = await asyncio.gather(
            server.load(JSON, events, 4, STEADY, RATE),
            server.poll("/top?n=100", 0.1, STEADY),
            server.poll("/overview", 1, STEADY),
            server.poll("/snapshot", 20, STEADY),
        )
        resident, minute, total = server.resident(), time.time() // 60, await server.total()
    start = time.perf_counter()
    with contextlib.closing(Server(folder)) as server:
        recovered, restart = await server.total(), time.perf_counter() - start
    if recovered != total and time.time() // 60 == minute:
        raise RuntimeError(f"the total was {total} before the kill, and {recovered} after it")
    slow = statistics.quantiles(waits, n=100, method="inclusive")[-1]
    disk = sum(file.stat().st_size for file in Path(folder).rglob("*"))
    return [rate, resident / 1e6, 1000 * statistics.median(waits), 1000 * slow, restart, disk / 1e6]


def _under_load(folder: str, searches: pa.Table) -> Table:
    events = as_json(searches.select(["query", "user"]).rename_columns(["key", "user"]), BATCH)
    boards = [(3600,), (7 * 86400,), (3600, *KEEP), (3600, *KEEP, "--memory", SMALLER)]
    columns = [asyncio.run(_steady(f"{folder}/{n}", window, events, *rest)) for n, (window, *rest) in enumerate(boards)]
    table = Table(
        "A full window under a steady load, with a user on every event, a dashboard open and snapshots being taken",
        ["", "1h", "7d", "1h and a history", f"… with `--memory {SMALLER}`", "Target"],
    )
    rows = [
        ("Events a second", "{:,.0f}", None, ""),
        ("Peak resident memory", "{:.0f}", 100, " MB"),
        ("`/top?n=100`, median", "{:.0f}", None, " ms"),
        ("`/top?n=100`, 99th percentile", "{:.0f}", 100, " ms"),
        ("First answer after `kill -9`", "{:.1f}", 5, " s"),
        ("Data folder", "{:.0f}", None, " MB"),
    ]
    for (name, style, target, unit), values in zip(rows, zip(*columns, strict=True), strict=True):
        verdict = against(max(values), target, unit, at_most=True) if target else ""
        if unit == " MB" and target:  # a long window's filter may grow to its memory
            verdict = "; ".join(
                against(values[n], most, unit, at_most=True) for n, most in ((0, 100), (2, 125), (3, 100))
            )
        table.add(name, *(style.format(value) + unit for value in values), verdict)
    return table


def run() -> Iterator[Table]:
    searches = recent_searches(EVENTS)
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:  # not the system's, which may be in memory
        yield _ingestion(folder, searches)
        yield _under_load(folder, searches)
