"""What a flood of new addresses within one period does to a limit of 100, and to the memory."""

import itertools
import os
import resource
import statistics
from collections.abc import Iterable
from typing import NamedTuple

import limits
import redis

from bench import redis_server
from bench.harness import Table, against
from bench.limiter.workers import WORKERS, in_workers
from countmin import Limiter

LIMIT = 100
PER = "3650d"  # so that no period ends during a flood
MILLION = 1_000_000
FLOODS = (0, 30 * MILLION, 100 * MILLION)
MOST_IN_REDIS = 30 * MILLION  # which takes gigabytes
CLIENTS = 1000  # of each kind, in each flood
MODEST, GREEDY = 90, 200  # the requests of one client
MEMORIES = ("4MiB", "32MiB", "256MiB")
# By the requests of each address: the numbers of addresses after which the loss of new clients is looked at.
STAGES = {1: (MILLION, 10 * MILLION, 30 * MILLION, 100 * MILLION), LIMIT: (100_000, MILLION, 10 * MILLION)}

# What the Redis storage of `limits` does for a new key in a fixed window, for many keys without a round trip each.
_FILL = """
for number = tonumber(ARGV[3]), tonumber(ARGV[4]) do
    local key = ARGV[1] .. string.format("2001:db8::%x:%x", math.floor(number / 65536), number % 65536) .. ARGV[2]
    redis.call("incrby", key, 1)
    redis.call("expire", key, 86400)
end
"""


class Outcome(NamedTuple):
    modest_refused: int
    greedy_allowed: list[int]  # for each client
    growth: int  # of the resident memory, in bytes


def _send(limiter: Limiter, numbers: range, cost: int = 1) -> None:
    hit = limiter.hit
    for number in numbers:
        hit(f"2001:db8::{number >> 16:x}:{number & 0xFFFF:x}", cost)


def _resident_bytes() -> int:
    with open("/proc/self/statm") as figures:
        return int(figures.read().split()[1]) * resource.getpagesize()


def _flood_with_clients(limiter: Limiter, numbers: range, worker: int) -> Outcome:
    """Send this worker's share of the flood, and of each client's requests, which come in its last tenth."""
    own, before = numbers[worker::WORKERS], _resident_bytes()
    turns, last_tenth = range(worker, GREEDY, WORKERS), own[len(own) * 9 // 10 :]
    _send(limiter, own[: len(own) * 9 // 10])
    refused, allowed = 0, [0] * CLIENTS
    for place, turn in enumerate(turns):
        _send(limiter, last_tenth[place :: len(turns)])
        for client in range(CLIENTS):
            refused += turn < MODEST and not limiter.hit(f"modest {numbers.stop} {client}")
            allowed[client] += limiter.hit(f"greedy {numbers.stop} {client}").allowed
    return Outcome(refused, allowed, _resident_bytes() - before)


def _redis_megabytes(addresses: int) -> float:
    """Return by how much a new server's resident memory grows when it has counted so many addresses."""
    before, after = f"LIMITS:{limits.parse('100/day').key_for('@')}".split("@")
    with redis_server.running() as port, redis.Redis(port=port, host="127.0.0.1", socket_timeout=None) as client:
        idle = client.info("memory")["used_memory_rss"]
        for first in range(0, addresses, MILLION // 10):
            client.eval(_FILL, 0, before, after, first, first + MILLION // 10 - 1)
        return (client.info("memory")["used_memory_rss"] - idle) / 1e6


def memory_table(folder: str) -> Table:
    path = f"{folder}/flood.limit"
    limiter = Limiter(LIMIT, PER, path=path)
    header = ["Addresses", "Most allowed to a client", f"Refusals of clients that send {MODEST}", "File, MB"]
    table = Table(
        f"New addresses in one period, in 32 MiB, with a limit of {LIMIT}",
        [*header, "A worker's growth with the file, MB", "Redis's growth, MB", "Target"],
    )
    for start, stop in itertools.pairwise(FLOODS):
        outcomes = in_workers(lambda worker, numbers=range(start, stop): _flood_with_clients(limiter, numbers, worker))
        most = max(map(sum, zip(*(outcome.greedy_allowed for outcome in outcomes), strict=True)))
        refused = sum(outcome.modest_refused for outcome in outcomes)
        sizes = os.path.getsize(path), max(outcome.growth for outcome in outcomes)
        in_redis = f"{_redis_megabytes(stop):,.0f}" if stop <= MOST_IN_REDIS else "not run"
        verdict = f"{against(most, LIMIT, at_most=True)}; {against(refused, 0, at_most=True)}"
        table.add(f"{stop:,}", most, refused, *(f"{size / 1e6:.0f}" for size in sizes), in_redis, verdict)
    return table


def _losses(path: str, memory: str, cost: int, stages: Iterable[int]) -> list[str]:
    """Return for each stage of a flood how much of the limit 10,000 new clients lack: the mean, and the most."""
    limiter, cells = Limiter(LIMIT, PER, path=path, memory=memory), []
    for start, stop in itertools.pairwise([0, *stages]):
        in_workers(lambda worker, numbers=range(start, stop): _send(limiter, numbers[worker::WORKERS], cost))
        lost = [LIMIT - limiter.hit(f"client {client}", 0).remaining for client in range(10_000)]
        cells.append(f"{statistics.mean(lost):.1f}, at most {max(lost)}")
    os.remove(path)
    return cells


def early_table(folder: str) -> Table:
    table = Table(f"How many of its {LIMIT} requests a new client lacks", ["Addresses", "Requests of each", *MEMORIES])
    for cost, stages in STAGES.items():
        columns = [_losses(f"{folder}/early.limit", memory, cost, stages) for memory in MEMORIES]
        for addresses, *cells in zip(stages, *columns, strict=True):
            table.add(f"{addresses:,}", cost, *cells)
    return table
