"""Four forked workers, as a web server has them."""

import multiprocessing
from collections.abc import Callable
from typing import Any, TypeVar

WORKERS = 4
FORKS = multiprocessing.get_context("fork")

Result = TypeVar("Result")


def in_workers(work: Callable[[int], Result]) -> list[Result]:
    """Call `work` in each worker at once, with the worker's number. Return the results."""
    results = FORKS.SimpleQueue()

    def report(number: int) -> None:
        outcome: Any = RuntimeError(f"worker {number} failed")
        try:
            outcome = work(number)
        finally:
            results.put(outcome)

    workers = [FORKS.Process(target=report, args=[number]) for number in range(WORKERS)]
    for worker in workers:
        worker.start()
    outcomes = [results.get() for _ in workers]
    for worker, outcome in zip(workers, outcomes, strict=True):
        worker.join()
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes
