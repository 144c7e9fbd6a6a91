"""A board's other work beside the steady load: its public list, hidden keys, and questions about a year."""

import asyncio
import contextlib
import itertools
import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from bench import workloads
from bench.harness import SCRATCH, Table, against
from bench.server import BATCH, JSON, KEEP, RATE, SPRINT, Server, as_json, fill
from countmin import History

VISITORS, REQUESTS = 32, 2000
HIDDEN_KEYS = 145_000


async def _posting(server: Server, events: Sequence[bytes]) -> tuple[float, float, float]:
    """The events a second, and the median and the slowest post's milliseconds, of four senders at the steady rate."""
    start, supply, waits = time.perf_counter(), itertools.cycle(events), []

    async def send(me: int) -> None:
        async with server.connect() as connection:
            for turn in range(me, int(SPRINT * RATE / BATCH), 4):
                await asyncio.sleep(start + turn * BATCH / RATE - time.perf_counter())
                began = time.perf_counter()
                await connection.post(JSON, next(supply))
                waits.append(1000 * (time.perf_counter() - began))

    await asyncio.gather(*map(send, range(4)))
    return len(waits) * BATCH / (time.perf_counter() - start), statistics.median(waits), max(waits)


async def _visiting(server: Server, paths: Sequence[str], visitors: int) -> float:
    """The answers a second, to visitors who each ask again at once."""
    start, supply = time.perf_counter(), itertools.cycle(paths)

    async def visit() -> int:
        async with server.connect() as connection:
            for answers in itertools.count():
                if time.perf_counter() - start >= SPRINT:
                    return answers
                await connection.ask(f"GET {next(supply)}")
        return 0

    return sum(await asyncio.gather(*(visit() for _ in range(visitors)))) / (time.perf_counter() - start)


def _write_year(folder: Path) -> None:
    """It ends yesterday, and has 100,000 events a day."""
    with History(folder, timezone="UTC") as history:
        for age in range(365, 0, -1):
            history.update(workloads.zipf(100_000, seed=age), at=time.time() - age * 86400)


async def _measure(folder: Path) -> Table:
    searches = workloads.searches(1_000_000)
    events = as_json(searches.select(["query", "user"]).rename_columns(["key", "user"]), BATCH)
    typed = [
        f"/public?prefix={key[:length]}" for key in searches["query"][:20_000].to_pylist() for length in (1, 2, 3, 4)
    ]
    header = [
        "Beside the posts",
        "Answers a second",
        "Events a second",
        "Median post, ms",
        "Slowest post, ms",
        "Target",
    ]
    table = Table("A window of an hour with a history of a year, under the steady load", header)
    _write_year(folder / "history")

    async def row(name: str, paths: Sequence[str], visitors: int, target: int = 0) -> None:
        answers, (rate, median, slowest) = await asyncio.gather(
            _visiting(server, paths, visitors), _posting(server, events)
        )
        verdict = against(answers, target) if target else ""
        table.add(
            name, f"{answers:,.0f}" if visitors else "", f"{rate:,.0f}", f"{median:.1f}", f"{slowest:.0f}", verdict
        )

    with contextlib.closing(Server(str(folder), *KEEP)) as server:
        await fill(server, 3600)
        async with server.connect() as connection:
            await connection.ask("PUT /boards/default", b'{"public": {"require_user": false}}')
        await row("Nothing", [], 0)
        await row(f"`/public`, from {VISITORS} visitors", ["/public"], VISITORS, REQUESTS)
        await row("… who type the first four letters of searches", typed, VISITORS, REQUESTS)
        await row("`/top?n=100&last=365d`, from one client", ["/top?n=100&last=365d"], 1)
        await row("`/top?n=100`, from one client", ["/top?n=100"], 1)
        async with server.connect() as connection:
            await connection.ask("PUT /hidden", b'["spam"]')
            for minute in range(59):
                at, keys = time.time() - 60 * minute, range(minute, HIDDEN_KEYS, 59)
                await connection.post(
                    JSON, msgspec.json.encode([{"key": f"spam {n}", "count": 9000, "time": at} for n in keys])
                )
        await row(f"… with {HIDDEN_KEYS:,} hidden keys among the leaders", ["/top?n=100"], 1)
    return table


def run() -> Iterator[Table]:
    SCRATCH.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=SCRATCH) as folder:
        yield asyncio.run(_measure(Path(folder)))
