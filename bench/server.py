"""The service on loopback, with durability on and the load generator on the same machine."""

import asyncio
import contextlib
import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from pathlib import Path

from bench import workloads
from bench.harness import SCRATCH, Table, against

SECONDS = float(os.environ.get("COUNTMIN_BENCH_SERVER_SECONDS", 0))  # shortens every phase, for a quick look
SPRINT = SECONDS or 10
STEADY = SECONDS or 70  # so that a bucket finishes in it
RATE = 100_000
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
        headers = f"Content-Type: {media_type}\r\nIdempotency-Key: {uuid.uuid4()}\r\n"
        return int(json.loads(await self.ask("POST /events", body, headers))["accepted"])


class Server:
    def __init__(self, folder: str) -> None:
        command = [sys.executable, "-m", "countmin", "serve", "--data", folder, "--port", "0"]
        environment = {name: value for name, value in os.environ.items() if name != "COUNTMIN_TOKEN"}
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        assert self.process.stderr
        announcement = self.process.stderr.readline()
        if not (found := re.search(r":(\d+) \(", announcement)):
            raise RuntimeError(announcement)
        self._port = int(found[1])

    def close(self) -> None:
        with self.process:
            self.process.kill()

    @contextlib.asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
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


def _bodies(keys: list[str], size: int, spell: Callable[[list[str]], str]) -> list[bytes]:
    return [spell(keys[start : start + size]).encode() for start in range(0, len(keys), size)]


def _as_json(keys: list[str], **more: float) -> str:
    return json.dumps([{"key": key, **more} for key in keys])


async def _fill(server: Server) -> None:
    """Give each earlier bucket a minute's weight, over far more keys than it can track."""
    async with server.connect() as connection:
        for age in range(59, 0, -1):
            keys = workloads.zipf(50_000, seed=age).to_pylist()
            body = _as_json(keys, count=RATE * 60 // len(keys), time=int(time.time()) - 60 * age)
            await connection.post(JSON, body.encode())


async def _measure(table: Table, folder: str) -> None:
    keys = workloads.zipf(2_000_000).to_pylist()
    text, events = _bodies(keys, 10_000, "\n".join), _bodies(keys, 100, _as_json)
    with contextlib.closing(Server(f"{folder}/sprint")) as server:
        for name, media_type, bodies, senders, target in (
            ("Text batches of 10,000, 4 senders", TEXT, text, 4, 1_000_000),
            ("JSON batches of 100, 16 senders", JSON, events, 16, 100_000),
        ):
            rate = await server.load(media_type, bodies, senders, SPRINT, float("inf"))
            table.add(name, f"{rate:,.0f} events/s", against(rate / 1e6, target / 1e6, " million"))

    with contextlib.closing(Server(f"{folder}/steady")) as server:
        await _fill(server)
        from_text, from_json, waits, *_ = await asyncio.gather(
            server.load(TEXT, text, 1, STEADY, RATE / 2),
            server.load(JSON, events, 16, STEADY, RATE / 2),
            server.poll("/top?n=100", 0.1, STEADY),
            server.poll("/overview", 1, STEADY),
            server.poll("/snapshot", 20, STEADY),
        )
        resident, minute, total = server.resident() / 1e6, time.time() // 60, await server.total()
    start = time.perf_counter()
    with contextlib.closing(Server(f"{folder}/steady")) as server:
        recovered, restart = await server.total(), time.perf_counter() - start
    if recovered != total and time.time() // 60 == minute:
        raise RuntimeError(f"the total was {total} before the kill, and {recovered} after it")

    slow = 1000 * statistics.quantiles(waits, n=100, method="inclusive")[-1]
    disk = sum(file.stat().st_size for file in Path(folder, "steady").iterdir())
    steady = f"{from_text + from_json:,.0f} events/s"
    table.add("Steady load on 60 full buckets: half text, half JSON, a dashboard and snapshots", steady, "")
    table.add("… peak resident memory", f"{resident:.0f} MB", against(resident, 100, " MB", at_most=True))
    table.add("… `/top?n=100`, median", f"{1000 * statistics.median(waits):.0f} ms", "")
    table.add("… `/top?n=100`, 99th percentile", f"{slow:.0f} ms", against(slow, 100, " ms", at_most=True))
    table.add("… first answer after `kill -9`", f"{restart:.1f} s", against(restart, 5, " s", at_most=True))
    table.add("… data folder", f"{disk / 1e6:.0f} MB", "")


def run() -> Iterator[Table]:
    table = Table(
        "The service, with default options and an Idempotency-Key on every request", ["", "Measured", "Target"]
    )
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:  # not the system's, which may be in memory
        asyncio.run(_measure(table, folder))
    yield table
