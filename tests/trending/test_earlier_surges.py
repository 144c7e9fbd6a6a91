"""An earlier surge hides no later one."""

import numpy as np
import pytest
from streams import NOON

from bench.alarms import mixes
from countmin import Alarms, Trending

OTHERS = [f"key {number}" for number in range(20)]


def noisy(means, seed, together):
    """Counts for each minute's means. Traffic varies by a tenth: all of it `together`, or each key on its own."""
    source = np.random.default_rng(seed)
    for minute in means:
        noise = source.normal(1, 0.1, 1 if together else len(minute))
        yield dict(zip(minute, source.poisson(np.array(list(minute.values())) * noise).tolist(), strict=True))


def flood_then_rise(seed=0, together=True):
    means = [
        dict.fromkeys(OTHERS, 1500 if minute >= 54 else 500) | {"flood": 10_000 * (20 <= minute <= 37)}
        for minute in range(58)
    ]
    return list(noisy(means, seed, together))


def tripling_twice(seed=0):
    means = [
        dict.fromkeys(OTHERS, 500) | {"k": 600 if 20 <= minute <= 34 or 48 <= minute <= 51 else 200}
        for minute in range(58)
    ]
    return list(noisy(means, seed, together=True))


def filled(minutes):
    window = Trending(memory="1MiB")
    for minute, counts in minutes:
        window.update(counts, at=NOON + 60 * minute)
    return window


def beginnings(window):
    return sorted(((surge.since - NOON) / 60, surge.key) for surge in window.surges(total=True))


def raised_live(minutes):
    """The minute and the key of each alarm."""
    window = Trending(memory="1MiB")
    alarms, raised = Alarms(window, total=True), []
    for minute, counts in enumerate(minutes):
        window.update(counts, at=NOON + 60 * minute)
        raised += [(minute, spike.key) for spike in alarms.fresh()]
    return raised


def test_a_surge_that_is_found_alone_is_found_as_soon_after_others():
    found_alone = [outcome for outcome in map(mixes.play, range(150)) if outcome.alone is not None]
    assert len(found_alone) > 140
    assert [outcome for outcome in found_alone if outcome.after_others is None] == []
    later = [outcome for outcome in found_alone if outcome.after_others > outcome.alone]
    # A climb passes the bar by degrees, so a history of other buckets can move its alarm a little either way.
    assert all(outcome.last.is_climb for outcome in later)
    assert len(later) <= sum(outcome.last.is_climb for outcome in found_alone) / 10


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize("seed", range(5))
def test_a_long_flood_hides_no_rise_of_all_traffic(seed, together):
    assert raised_live(flood_then_rise(seed, together)) == [(20, "flood"), (54, None)]


@pytest.mark.parametrize("seed", range(5))
def test_a_key_that_triples_twice_raises_two_alarms_on_time(seed):
    assert raised_live(tripling_twice(seed)) == [(20, "k"), (48, "k")]


def test_a_lone_keys_flood_does_not_make_it_seem_bursty():
    counts = [100] * 20 + [100_000] * 25 + [100] * 10 + [300]
    assert raised_live({"k": count} for count in counts) == [(20, "k"), (55, "k")]


@pytest.mark.parametrize("saved_at", [25, 40, 49])
def test_a_saved_window_goes_on_leaving_the_earlier_surge_out(saved_at):
    minutes = list(enumerate(tripling_twice()))
    window = filled(minutes[:saved_at])
    assert beginnings(window)[0] == (20, "k")
    window = Trending.from_bytes(window.to_bytes())
    for minute, counts in minutes[saved_at:]:
        window.update(counts, at=NOON + 60 * minute)
    assert beginnings(window) == [(20, "k"), (48, "k")]


def test_merged_shares_of_the_traffic_show_both_surges():
    minutes = flood_then_rise()
    halves = [filled(enumerate({key: count // 2 for key, count in counts.items()} for counts in minutes)) for _ in "ab"]
    assert beginnings(halves[0]) == beginnings(halves[0] + halves[1]) == [(20, "flood"), (54, None)]


def test_a_flood_that_comes_late_takes_back_no_later_surge():
    minutes = flood_then_rise()
    window = filled(enumerate(counts | {"flood": 0} for counts in minutes))
    assert beginnings(window) == [(54, None)]
    for minute, counts in enumerate(minutes):
        window.add("flood", counts["flood"], at=NOON + 60 * minute)
    assert beginnings(window) == [(20, "flood"), (54, None)]


def test_an_earlier_surge_hides_no_riser():
    window = filled(enumerate(tripling_twice()[:52]))
    (riser,) = window.rising(last="4m")
    assert (riser.key, riser.expected) == ("k", pytest.approx(4 * 200, rel=0.15))
