"""A window's coarse tables bound a rare key closely, and no bound breaks whatever happens to the window."""

import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from fuzzing import rounds
from streams import NOON, check_bounds, check_ranking, crowded_minutes, zipf_numbers

import countmin
from countmin import Trending

RELEASED = Path(__file__).parent / "release-0.3"
KEYS = [f"key{rank}" + "-" * random.Random(rank).choice([0, 0, 0, 0, 30, 300]) for rank in range(1500)]
WEIGHTS = [1 / rank for rank in range(1, len(KEYS) + 1)]


def saved_again(window):
    return Trending.from_bytes(window.to_bytes())


def small():
    return Trending("24m", memory="96KiB", clock="event")


def count_a_while(window, chance):
    """Count some minutes of events, many of them late. Return (key, count, minute) for each."""
    events, minute = [], NOON // 60 + chance.randrange(9)
    for _ in range(chance.randrange(30)):
        minute += chance.choice([0, 1, 1, 1, 1, 2, 9])
        window.advance(minute * 60)
        keys = chance.choices(KEYS, WEIGHTS, k=chance.choice([3, 600]))
        counts = chance.choices([1, 1, 1, 1, 1, 1, 40, chance.choice([1, 10**7])], k=len(keys))
        minutes = [minute - chance.choice([0, 0, chance.randrange(26)]) for _ in keys]
        window.update(keys, counts, at=[each * 60 for each in minutes])
        events += zip(keys, counts, minutes, strict=True)
    return events


def check_period(window, events, first, stop):
    truth = Counter(dict.fromkeys(KEYS, 0))
    for key, count, minute in events:
        truth[key] += count * (first <= minute < stop)
    period = {"since": first * 60, "until": stop * 60}
    found = window.look_up(*KEYS, **period)
    assert [each.key for each in found if not each.lower <= truth[each.key] <= each.upper] == []
    ranking = window.top(20, allow_fewer=True, **period)
    check_ranking(ranking, truth, may_be_empty=True)
    assert all((entry.lower, entry.count) == window.bounds(entry.key, **period) for entry in ranking)


def test_bounds_hold_in_any_period_through_late_events_merges_and_saves():
    for chance in rounds(12):
        merged, events = small(), []
        for _ in range(chance.randint(1, 3)):
            window = small()
            counted = count_a_while(window, chance)
            back = chance.choice([0, 0, 3]) if counted else 0  # as with a clock that stepped back, so that spans differ
            window._sink.step_back(back)
            events += [(key, count, minute - back) for key, count, minute in counted]
            loaded = Trending.from_bytes(window.to_bytes())
            assert loaded.to_bytes() == window.copy().to_bytes() == window.to_bytes()
            merged.merge(chance.choice([window, loaded]))
        events += count_a_while(merged, chance) if chance.random() < 0.5 else []
        if merged.end is not None:
            first, stop = int(merged.start) // 60, int(merged.end) // 60
            check_period(merged, events, first, stop)
            for _ in range(3):
                check_period(merged, events, *sorted(chance.sample(range(first, stop + 1), 2)))


def test_the_size_of_batches_and_a_save_change_nothing():
    keys, times = crowded_minutes(40)
    batched, single = small(), small()
    batched.update(keys, at=times)
    for number, (key, at) in enumerate(zip(keys, times, strict=True)):
        single.add(key, at=at)
        if number % 5000 == 0:
            single = Trending.from_bytes(single.to_bytes())
    assert single.to_bytes() == batched.to_bytes()


def test_a_rare_key_is_bounded_far_more_closely_than_by_its_buckets():
    """This is like the hour workload at a three-hundredth of its size."""
    window, minutes = Trending(memory=(32 << 20) // 300), []
    for minute in range(79):
        numbers = zipf_numbers(15_000, 33_000, seed=minute)
        window.update(numbers, at=NOON + 60 * minute)
        minutes.append(np.bincount(numbers, minlength=33_000))
    rare = range(10_000, 33_000, 50)
    truth = sum(minutes[-60:])[rare]
    overcount = np.mean(np.array(window.estimate_many(list(rare))) - truth)
    by_buckets = np.mean([sum(window.bounds_by_bucket(key)[1]) for key in rare] - truth)
    assert 0 <= overcount < by_buckets / 8


def test_a_span_may_outlive_the_largest_total():
    """Late events fill the window again and again, while its oldest span stays."""
    window, huge = small(), (1 << 62) // 101
    start = (NOON // 60 // 8) * 8 * 60
    keys = [f"key{number}" for number in range(100)]
    for minute in range(8):
        window.advance(start + (minute + 23) * 60)
        window.update(keys, [huge] * len(keys), at=start + minute * 60)
        window = Trending.from_bytes(window.to_bytes())
        check_bounds(window, dict.fromkeys(keys, huge))


@pytest.mark.parametrize("copied", [lambda window: window, Trending.copy, saved_again])
def test_a_window_of_release_0_3_has_no_looser_bounds_than_it_had(copied):
    window, (keys, times) = copied(countmin.load(RELEASED / "crowded.cms")), crowded_minutes(24)
    for last, answers in json.loads((RELEASED / "crowded.json").read_text()).items():
        since, _ = window.interval(last)
        truth = Counter(key for key, at in zip(keys, times, strict=True) if at >= since)
        assert any(lower < upper for lower, upper in answers.values())
        for key, (lower, upper) in answers.items():
            assert lower == window.bounds(key, last)[0] <= truth[key] <= window.estimate(key, last) <= upper


def test_a_window_of_release_0_3_merges_with_a_new_one_and_counts_on():
    old, new, (keys, times) = countmin.load(RELEASED / "crowded.cms"), small(), crowded_minutes(24)
    later = [at + 300 for at in times]
    new.update(keys, at=later)
    went_on = old.copy()
    went_on.update(keys, at=later)
    for window in (old + new, new + old, went_on):
        truth = Counter(key for key, at in zip(keys * 2, times + later, strict=True) if at >= window.start)
        assert window.total == truth.total()
        check_bounds(window, truth)
