"""One process's limiter, against exact counts."""

import math
import pickle
from collections import Counter, defaultdict
from fractions import Fraction

import numpy as np
import pytest
from fuzzing import rounds
from streams import check_ranking

from countmin import Limiter, Verdict


class Exact:
    """The same rule, with a count for each key and period."""

    def __init__(self, limit, per):
        self.limit, self.per, self.used = limit, per, defaultdict(Counter)

    def weight(self, key, now):
        period, passed = divmod(Fraction(now), self.per)
        return self.used[key][period] + self.used[key][period - 1] * (1 - passed / self.per)

    def fits(self, key, cost, now):
        return self.weight(key, now) + cost <= self.limit

    def use(self, key, cost, now):
        self.used[key][now // self.per] += cost


def test_a_few_keys_get_exactly_what_the_rule_allows(clock):
    for chance in rounds(5):
        limit = chance.choice([1, 5, 100])
        limiter, exact = Limiter(limit, "1m", memory="1MiB"), Exact(limit, 60)
        for _ in range(1500):
            clock.now += chance.choice([0, 0, 0, 0.25, 1, 7, chance.choice([1, 200])])
            key, cost = chance.choice("abc"), chance.choice([0, 1, 1, 1, 3, 30])
            if chance.random() < 0.02:
                limiter.clear(key)
                exact.used[key].clear()
            verdict = limiter.hit(key, cost)
            assert bool(verdict) is verdict.allowed is exact.fits(key, cost, clock.now)
            exact.use(key, cost * verdict.allowed, clock.now)
            assert verdict.remaining == max(math.floor(limit - exact.weight(key, clock.now)), 0)
            if verdict or cost > limit:
                assert verdict.retry_after == (0 if verdict else math.inf)
            else:
                assert exact.fits(key, cost, clock.now + verdict.retry_after + 1e-5)
                assert not exact.fits(key, cost, clock.now + verdict.retry_after - 1e-5)


def test_in_a_flood_with_clearing_no_key_passes_its_limit(clock):
    for chance in rounds(2):
        limiter, exact, early = Limiter(20, "1m", memory="64KiB"), Exact(20, 60), 0
        for number in range(120_000):
            clock.now += 1 / 1024
            key = chance.choice([number, number, f"client {chance.randrange(300)}"])
            if chance.random() < 0.002:
                limiter.clear(key)
                exact.used[key].clear()
            if limiter.hit(key, cost := chance.choice([1, 1, 9])):
                assert exact.fits(key, cost, clock.now)
                exact.use(key, cost, clock.now)
            else:
                early += exact.fits(key, cost, clock.now)
        assert early > 0  # so the table was crowded


def test_clearing_one_key_changes_what_remains_to_no_other(clock):
    limiter, keys = Limiter(1000, "1m", memory="64KiB"), range(30_000)
    for key in keys:
        limiter.hit(key, 1 + key % 50)
    before = [limiter.hit(key, 0).remaining for key in keys]
    limiter.clear(7)
    assert [limiter.hit(key, 0).remaining for key in keys] == [*before[:7], 1000, *before[8:]]


def test_a_step_of_the_wall_clock_changes_nothing(clock, path):
    limiter = Limiter(3, "1h", path=path)
    assert limiter.hit("a", 3)
    for clock.error in (10**8, -(10**8)):
        clock.now += 60
        assert not limiter.hit("a")
        assert not Limiter(3, "1h", path=path).hit("a")
    clock.now += 7200
    assert limiter.hit("a", 3)


@pytest.mark.parametrize(("downtime", "remaining"), [(60, 0), (5400, 5), (7200, 10), (-(10**6), 0)])
def test_after_a_reboot_the_wall_clock_tells_how_long_it_took(clock, path, monkeypatch, downtime, remaining):
    assert Limiter(10, "1h", path=path).hit("a", 10)
    clock.now += downtime
    monkeypatch.setattr(clock, "monotonic", lambda: 20.0)
    assert Limiter(10, "1h", path=path).hit("a", 0).remaining == remaining


def test_the_list_has_those_who_ask_most_in_two_periods(clock):
    limiter, truth = Limiter(5, "1m", memory="1MiB"), Counter()
    limiter.hit("long ago", 10**6)
    clock.now += 60
    for _ in range(2):
        clock.now += 60
        for number in range(20_000):
            truth[key := f"203.0.113.{number % 3}" if number % 4 else f"a visitor with a long name {number}"] += 1
            limiter.hit(key)
    top = limiter.top(3)
    check_ranking(top, truth)
    assert (len(top), all(entry.certain for entry in top), top.total) == (3, True, 40_000)
    assert (top.start, top.end) == (clock.now - 60, clock.now + 60)


def test_a_key_is_text_bytes_or_an_integer(clock):
    limiter = Limiter(10, "1m", memory="64KiB")
    assert [limiter.hit(key).remaining for key in (7, "7", b"7", np.int64(7))] == [9, 8, 7, 6]
    assert [limiter.hit(key).remaining for key in ("茶" * 9, "茶".encode() * 9, "", "", "x" * 10**6)] == [9, 8, 9, 8, 9]
    assert limiter.hit("a", np.int32(4)) == Verdict(True, 6, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Limiter(0, "1m"), "limit must be from 1"),
        (lambda: Limiter(1.5, "1m"), "limit must be an integer"),
        (lambda: Limiter(1, "minute"), "write it like 30s"),
        (lambda: Limiter(1, "20000d"), "from 1ms to 10 years"),
        (lambda: Limiter(1, "1m", memory=32), "too small"),
        (lambda: Limiter(1, "1m").hit(None), "a key must be str, bytes or int"),
        (lambda: Limiter(1, "1m").hit("a", -1), "a cost must be from 0"),
        (lambda: Limiter(1, "1m").hit("a", 0.5), "cost must be an integer"),
        (lambda: pickle.dumps(Limiter(1, "1m")), "give it a path"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
