"""Workers that are killed at random moments, while they ask for more than the limit allows."""

import mmap
import os
import random
import time
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from bench.harness import Table, against
from bench.limiter.workers import FORKS, WORKERS
from countmin import Limiter

KILLS = 200
KEYS = 200
LIMIT = 3000
PATIENCE = 30  # seconds for the last rounds, after which a worker has hung


class Outcome(NamedTuple):
    allowed: list[int]  # for each key; a kill may lose the tally of one request
    hung: int


def play(path: str | os.PathLike[str]) -> Outcome:
    """Kill and replace workers, and then let the last ones use up every key's limit."""
    limiter, chance = Limiter(LIMIT, "3650d", path=path, memory="1MiB"), random.Random(0)
    tallies = memoryview(mmap.mmap(-1, WORKERS * KEYS * 8)).cast("q")  # a row for each worker's place
    rounds = memoryview(mmap.mmap(-1, WORKERS * 8)).cast("q")

    def work(place: int) -> None:
        while True:
            for key in range(KEYS):
                tallies[place * KEYS + key] += limiter.hit(key).allowed
                limiter.hit(os.urandom(20), LIMIT + 1)  # refused, but it keeps the tracker making room
            rounds[place] += 1

    def started(place: int) -> BaseProcess:
        worker = FORKS.Process(target=work, args=[place])
        worker.start()
        return worker

    workers = list(map(started, range(WORKERS)))
    try:
        for _ in range(KILLS):
            time.sleep(chance.uniform(0, 0.005))
            place = chance.randrange(WORKERS)
            _kill(workers[place])
            workers[place] = started(place)
        goals, deadline = [done + LIMIT // WORKERS + 1 for done in rounds], time.monotonic() + PATIENCE
        while (hung := sum(map(int.__lt__, rounds, goals))) and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        for worker in workers:
            _kill(worker)
    return Outcome([sum(tallies[key::KEYS]) for key in range(KEYS)], hung)


def _kill(worker: BaseProcess) -> None:
    worker.kill()
    worker.join()


def table(folder: str) -> Table:
    allowed, hung = play(f"{folder}/kills.limit")
    found = Table(f"{KILLS} random kills of workers, with a limit of {LIMIT:,}", ["Measure", "Result", "Target"])
    found.add("Workers that hung", hung, against(hung, 0, at_most=True))
    found.add("Most allowed to a key", f"{max(allowed):,}", against(max(allowed), LIMIT, at_most=True))
    return found
