"""The storage for `limits` behaves as that package's own memory storage does."""

import asyncio
import os
import time

import limits
import limits.aio.strategies
import limits.strategies
import pytest
from fuzzing import rounds
from limits.errors import ConfigurationError
from limits.storage import storage_from_string

import countmin.limits

ITEMS = [limits.parse(text) for text in ("3/second", "10/minute", "4/minute", "40 per 5 minutes")]


class Awaited:
    """Calls the methods of an asynchronous strategy, and waits for them."""

    def __init__(self, strategy):
        self._strategy = strategy

    def __getattr__(self, name):
        def call(*arguments, **options):
            with pytest.raises(StopIteration) as ended:  # it waits for nothing, so it needs no loop
                getattr(self._strategy, name)(*arguments, **options).send(None)
            return ended.value.value

        return call


def strategy_of(name, uri):
    if uri.startswith("async+"):
        return Awaited(limits.aio.strategies.STRATEGIES[name](storage_from_string(uri)))
    return limits.strategies.STRATEGIES[name](storage_from_string(uri))


@pytest.mark.parametrize("scheme", ["countmin", "async+countmin"])
@pytest.mark.parametrize("name", ["fixed-window", "sliding-window-counter"])
def test_it_answers_as_the_memory_storage_does(tmp_path, clock, monkeypatch, name, scheme):
    """There a fixed window begins with a key's first request, so that storage is asked as of the window's start."""
    theirs_now = clock.now
    monkeypatch.setattr(time, "time", lambda: theirs_now)
    monkeypatch.setattr(countmin.limits, "time", clock)
    monkeypatch.setattr(limits.storage.MemoryStorage, "_MemoryStorage__expire_events", lambda _: None)  # on a timer
    for number, chance in enumerate(rounds(3)):
        workers = [strategy_of(name, f"{scheme}://{tmp_path}/{number}?memory=256KiB") for _ in range(2)]
        theirs = strategy_of(name, "memory://")
        clock.now += 2**-7  # so that no weighted count is so near a whole number that their floats round it wrongly
        for _ in range(2000):
            clock.now += chance.choice([0, 0, 0, 0.125, 0.125, 3, chance.choice([0, 100])])
            item, ours, asked = chance.choice(ITEMS), chance.choice(workers), ("a/path", chance.choice("ab"))
            theirs_now = clock.now - clock.now % item.get_expiry() if name == "fixed-window" else clock.now
            method = chance.choices(["hit", "test", "get_window_stats", "clear"], [30, 5, 5, 1])[0]
            options = {"cost": chance.choice([1, 1, 1, 2, 5])} if method in ("hit", "test") else {}
            found, expected = (getattr(each, method)(item, *asked, **options) for each in (ours, theirs))
            if method == "get_window_stats":
                assert found.remaining == expected.remaining
                assert found.remaining == item.amount or found.reset_time == pytest.approx(
                    expected.reset_time, abs=1e-3
                )
            else:
                assert found == expected


def test_a_reset_reaches_the_files_that_other_workers_made(tmp_path):
    async def work():
        uri = f"async+countmin://{tmp_path}/limits"
        first, second = (storage_from_string(uri, memory="64KiB") for _ in range(2))
        strategy, item = limits.aio.strategies.FixedWindowRateLimiter(first), limits.parse("1 per 10 years")
        found = [await strategy.hit(item), await strategy.hit(item), await second.check()]
        await second.reset()
        return [*found, await strategy.hit(item)]

    assert asyncio.run(work()) == [True, False, True, True]
    assert (os.listdir(tmp_path / "limits"), (tmp_path / "limits").stat().st_mode & 0o777) == (
        ["311040000s.limit"],
        0o700,
    )


def test_another_memory_is_refused_at_the_start_and_not_at_a_request(tmp_path):
    strategy_of("fixed-window", f"countmin://{tmp_path}?memory=64KiB").hit(ITEMS[1])
    with pytest.raises(ValueError, match="it was made for any limit per 1m in 64 KiB"):
        storage_from_string(f"countmin://{tmp_path}")


@pytest.mark.parametrize(
    ("uri", "message"),
    [
        ("countmin://", "names no folder"),
        ("countmin://run/shop", "names no folder"),
        ("countmin:///a?size=1", "'size'"),
    ],
)
def test_a_wrong_uri_is_named(uri, message):
    with pytest.raises(ConfigurationError, match=message):
        storage_from_string(uri)
