"""Checks a second, in all four workers together."""

import socket
import tempfile
import time
from collections.abc import Callable
from functools import partial

import limits

import countmin.limits
from bench import redis_server, workloads
from bench.harness import Table, against, interleave
from bench.limiter.workers import FORKS, WORKERS, in_workers

SECONDS = 2
BETWEEN_LOOKS = 1000  # checks between two looks at the clock
STRATEGIES = {"fixed-window": "a fixed window", "sliding-window-counter": "a sliding window"}
ITEM = limits.parse("100/minute")

Check = Callable[[str], object]


def _addresses(seed: int) -> list[str]:
    numbers = workloads.zipf_numbers(2_000_000, seed=seed).astype("u4") * 2_654_435_761  # which spreads them out
    return [socket.inet_ntoa(number.tobytes()) for number in numbers]


def _rate(traffic: list[list[str]], new_check: Callable[[], Check]) -> float:
    ready = FORKS.Barrier(WORKERS)

    def work(number: int) -> tuple[float, float, int]:
        check, addresses, done = new_check(), traffic[number], 0
        ready.wait()
        start = time.monotonic()
        while time.monotonic() < start + SECONDS:
            first = done % len(addresses)
            for address in addresses[first : first + BETWEEN_LOOKS]:
                check(address)
            done += BETWEEN_LOOKS
        return start, time.monotonic(), done

    starts, ends, checks = zip(*in_workers(work), strict=True)
    return sum(checks) / (max(ends) - min(starts))


def _through_limits(strategy: str, uri: str) -> Check:
    return partial(limits.strategies.STRATEGIES[strategy](limits.storage.storage_from_string(uri)).hit, ITEM)


def table(folder: str) -> Table:
    traffic = [_addresses(seed) for seed in range(WORKERS)]

    def directly() -> float:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            return _rate(traffic, lambda: countmin.Limiter(100, "1m", path=f"{own}/api.limit").hit)

    def in_countmin(strategy: str) -> float:
        with tempfile.TemporaryDirectory(dir=folder) as own:
            return _rate(traffic, partial(_through_limits, strategy, f"countmin://{own}"))

    def in_redis(strategy: str) -> float:
        with redis_server.running() as port:
            return _rate(traffic, partial(_through_limits, strategy, f"redis://127.0.0.1:{port}"))

    def in_memory(strategy: str) -> float:
        return _rate(traffic, partial(_through_limits, strategy, "memory://"))

    trials = {"directly": directly}
    for strategy in STRATEGIES:
        trials |= {
            f"{trial.__name__} {strategy}": partial(trial, strategy) for trial in (in_countmin, in_redis, in_memory)
        }
    rates = interleave(trials, repeats=3)

    found = Table("Checks in four processes", ["", "Checks a second", "Ratio", "Target"])
    for strategy, name in STRATEGIES.items():
        ours, redis = rates[f"in_countmin {strategy}"], rates[f"in_redis {strategy}"]
        ratio = ours / redis
        found.add(f"`limits` with {name}, in countmin", f"{ours:,.0f}", f"{ratio:.0f}x Redis", against(ratio, 15, "x"))
        found.add("… in Redis", f"{redis:,.0f}", "", "")
        found.add("… in memory, which shares nothing", f"{rates[f'in_memory {strategy}']:,.0f}", "", "")
    ratio = rates["directly"] / max(rates[f"in_memory {strategy}"] for strategy in STRATEGIES)
    found.add(
        "`Limiter.hit`", f"{rates['directly']:,.0f}", f"{ratio:.1f}x the faster in memory", against(ratio, 3, "x")
    )
    return found
