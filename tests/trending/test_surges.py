import random
from collections import Counter

import numpy as np
import pandas
import pytest
from streams import NOON, zipf_numbers

from countmin import Alarms, Ending, Trending
from countmin.trending import surges

STEADY = {"a": 100, "b": 1000, "c": 10}


def small(**options):
    return Trending(**{"memory": "2MiB"} | options)


def minute(spike):
    return (spike.since - NOON) / 60


def play(minutes, window=None, **options):
    """The alarms, as (key, minute), and the keys listed after each minute."""
    window = window or small()
    alarms, raised, listed = Alarms(window, **options), [], []
    for number, counts in enumerate(minutes):
        window.update(counts, at=NOON + 60 * number)
        raised += [(spike.key, minute(spike)) for spike in alarms.fresh()]
        listed.append([spike.key for spike in window.spikes(**options)])
    return raised, listed


@pytest.mark.parametrize("size", [250, 100_000])
def test_a_flood_is_a_spike_throughout_and_one_alarm(size):
    raised, listed = play([STEADY] * 10 + [STEADY | {"a": size}] * 8 + [STEADY] * 5)
    assert (raised, listed) == ([("a", 10)], [[]] * 10 + [["a"]] * 11 + [[]] * 2)


def test_a_running_flood_is_listed_at_every_moment_until_three_buckets_are_calm():
    window, source, listed = small(), np.random.default_rng(0), []
    for second in range(23 * 60):
        flood = source.poisson(20) * (600 <= second < 1080)
        window.update(np.append(zipf_numbers(50, 1000, seed=second), [-1] * flood).astype("i8"), at=NOON + second)
        listed += [(second, spike.key, minute(spike)) for spike in window.spikes()]
    seconds = [second for second, *_ in listed]
    assert {(key, since) for _, key, since in listed} == {(-1, 10)}
    assert seconds == list(range(seconds[0], seconds[-1] + 1))
    assert (seconds[0] <= 601, seconds[-1]) == (True, 1259)


def test_a_window_that_was_never_asked_knows_when_the_surge_began():
    window = small()
    for number, counts in enumerate([STEADY] * 10 + [STEADY | {"a": 5000}] * 8):
        window.update(counts, at=NOON + 60 * number)
    for twin in (window, Trending.from_bytes(window.to_bytes())):
        (spike,) = twin.spikes()
        assert (spike.start, spike.since, spike.expected) == (NOON + 17 * 60, NOON + 600, pytest.approx(100))
    assert [spike.start for spike in window.spike_history()] == [NOON + 60 * number for number in range(10, 18)]


@pytest.mark.parametrize(("length", "bucket", "lasts"), [("5h", 900, 86400), ("3d", 7200, 3 * 86400)])
def test_a_surge_is_the_new_normal_after_a_day_or_a_longer_window(length, bucket, lasts):
    window = small(window=length, bucket=bucket)
    alarms, raised, ended = Alarms(window), [], []
    for number in range(300):
        window.update(STEADY | {"a": 5000 if number >= 10 else 100}, at=NOON + bucket * number)
        raised += alarms.fresh()
        ended += alarms.ended()
    since = NOON + 10 * bucket
    assert ([spike.since for spike in raised], ended) == ([since], [Ending("a", since, since + lasts, True)])


def test_a_surge_ends_although_all_traffic_has_grown_meanwhile():
    window = small()
    usual = {f"key {rank}": 6000 // rank for rank in range(1, 30)}
    minutes = [{key: round(count * 1.008**number) for key, count in usual.items()} for number in range(200)]
    for counts in minutes[20:190]:
        counts["key 9"] *= 10
    assert play(minutes, window)[0] == [("key 9", 20)]
    assert [surge.end for surge in window.surges()] == [NOON + 190 * 60]


@pytest.mark.parametrize("length", ["8m", "1h"])
def test_a_surge_ends_in_a_long_silence(length):
    window = small(window=length, bucket="1m")
    alarms = Alarms(window)
    play([STEADY] * 10 + [STEADY | {"a": 5000}], window)
    window.advance(NOON + 17 * 60)
    assert (len(alarms.fresh()), alarms.ended()) == (1, [])
    window.advance(NOON + 21 * 60)
    assert (alarms.fresh(), window.spikes()) == ([], [])
    assert (alarms.ended(), alarms.ended()) == ([Ending("a", NOON + 600, NOON + 660, False)], [])


@pytest.mark.parametrize("key", ["a", "\udcff", -(2**63), 2**64 - 1])
def test_a_surge_outlasts_its_history_in_a_file_and_a_copy(key):
    window, others = small(window="10m"), {type(key)(number): 1000 for number in range(5)}
    play([others | {key: 100}] * 10 + [others | {key: 5000}] * 30, window)
    for twin in (Trending.from_bytes(window.to_bytes()), window.copy()):
        assert twin.to_bytes() == window.to_bytes()
        twin.update(others | {key: 4000}, at=NOON + 40 * 60)
        assert [spike[:4] for spike in twin.spikes()] == [(key, NOON + 40 * 60, 4000, 100)]
        assert twin.surges()[0].since == NOON + 600


@pytest.mark.parametrize("other", [5000, 100])
def test_a_merged_surge_expects_what_both_windows_did(other):
    first, second = small(window="10m"), small(window="10m")
    play([STEADY] * 10 + [STEADY | {"a": 5000}] * 30, first)
    play([STEADY] * 10 + [STEADY | {"a": other}] * 30, second)
    for merged in (first + second, second + first):
        assert [(minute(spike), spike.count, spike.expected) for spike in merged.spikes()] == [(10, 5000 + other, 200)]


def test_a_window_keeps_the_strongest_surges_that_it_has_room_for(monkeypatch):
    monkeypatch.setattr(surges, "ROOM", 4000)
    raised, _ = play([STEADY] * 10 + [STEADY | {f"new {n}": 100 + n for n in range(10, 50)}] * 3)
    assert raised == [(f"new {n}", 10) for n in range(49, 38, -1)]  # all traffic has the twelfth place


def test_alarms_that_carry_on_tell_of_a_surge_that_came_and_went_meanwhile():
    window = small()
    raised = Alarms(window).raised
    play([STEADY] * 10 + [STEADY | {"a": 5000}] + [STEADY] * 4, window)
    alarms = Alarms(window, raised=raised)
    assert ([spike.key for spike in alarms.fresh()], [each.key for each in alarms.ended()]) == (["a"], ["a"])
    assert Alarms(window).fresh() == []


@pytest.mark.parametrize("window", ["1m", "2m"])
@pytest.mark.parametrize("first", [70, 71])
def test_a_flood_does_not_hide_the_next(window, first):
    window = small(window=window, bucket="2s")
    alarms, raised = Alarms(window), []
    for second in range(140):
        flood = 2000 * (0 <= second - first < 4) + 4000 * (54 <= second - first < 58)
        window.update(np.append(zipf_numbers(450, 5000, seed=second), [7] * flood).astype("i8"), at=NOON + second)
        raised += [(spike.key, spike.since - NOON) for spike in alarms.fresh()]
    assert raised == [(7, 70), (7, 124)]


def test_a_flood_from_many_hosts_raises_no_alarms_on_the_visitors_after_it():
    source = random.Random(0)
    minutes = [Counter({f"visitor {number}/{i}": source.randrange(10, 30) for i in range(3)}) for number in range(100)]
    for counts in minutes[40:45]:
        counts.update(f"bot {source.randrange(254)}" for _ in range(1200))
    assert play(minutes)[0] == []
    assert play(minutes, total=True)[0] == [(None, 40)]


def test_a_surge_of_all_traffic_moves_no_key():
    tripled = {key: 3 * count for key, count in STEADY.items()}
    minutes = [STEADY] * 10 + [tripled] * 3 + [STEADY] * 4
    assert play(minutes) == ([], [[]] * 17)
    raised, listed = play(minutes, total=True)
    assert (raised, listed) == ([(None, 10)], [[]] * 10 + [[None]] * 6 + [[]])


def test_a_frame_of_spikes_has_the_start_of_each_surge():
    window = Trending()
    for minute in range(13):
        window.update({"steady": 100, "flood": 900 if minute >= 10 else 2}, at=60 * minute)
    assert pandas.DataFrame(window.spikes())[["key", "start", "since"]].values.tolist() == [["flood", 720, 600]]


def test_history_that_comes_later_shows_a_surge():
    window = small()
    alarms, raised = Alarms(window), []
    for number in reversed(range(30)):
        window.update(STEADY | {"burst": 60 * (number == 20)}, at=NOON + 60 * number)
        raised += alarms.fresh()
    assert [(spike.key, minute(spike), spike.count) for spike in raised] == [("burst", 20, 60)]


def test_a_late_event_takes_back_no_spike_whose_history_has_left():
    window = small(window="20m")
    play([STEADY] * 20 + [STEADY | {"a": 1000}] + [STEADY] * 14, window)
    window.add("b", 100_000, at=NOON + 20 * 60)
    assert "a" in [spike.key for spike in window.spikes(at=NOON + 20 * 60)]


def test_new_alarms_skip_what_is_over_or_was_raised():
    window = small()
    play([STEADY] * 10 + [STEADY | {"a": 5000}] + [STEADY] * 3 + [STEADY | {"c": 5000}] * 2, window)
    alarms = Alarms(window)
    assert [(spike.key, minute(spike)) for spike in alarms.fresh()] == [("c", 14)]
    restarted = Trending.from_bytes(window.to_bytes())
    alarms = Alarms(restarted, raised=alarms.raised)
    restarted.update(STEADY | {"c": 5000, "new": 500}, at=NOON + 16 * 60)
    assert [spike.key for spike in alarms.fresh()] == ["new"]


def test_a_clock_that_steps_back_repeats_no_alarm(machine):
    window, raised = small(), []
    alarms = Alarms(window)
    for number in range(20):
        machine.now = NOON + 60 * number - 8 * 3600 * (number >= 14)
        window.update(STEADY | {"flood": 900 * (number >= 10)})
        raised += [spike.key for spike in alarms.fresh()]
    (spike,) = window.spikes()
    assert (raised, spike.start - spike.since) == (["flood"], 8 * 60)  # the step took the place of one minute
