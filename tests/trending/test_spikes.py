import math

import numpy as np
import pytest
from streams import NOON, zipf_numbers

from countmin import Trending


def replay(minutes, **options):
    """A window that was given one mapping of counts a minute."""
    window = Trending(**{"memory": "2MiB"} | options)
    for minute, counts in enumerate(minutes):
        window.update(counts, at=NOON + 60 * minute)
    return window


def keys(spikes):
    return [spike.key for spike in spikes]


STEADY = {"a": 100, "b": 1000, "c": 10}


def test_the_score_is_the_likelihood_ratio():
    (spike,) = replay([STEADY] * 10 + [{"a": 900, "b": 2000, "c": 20}]).spikes()
    x, b, p = 900, 1000, 2020 / (2020 + 10_100)
    score = x * math.log(x / ((x + b) * p)) + b * math.log(b / ((x + b) * (1 - p)))
    assert spike == ("a", NOON + 600, 900, pytest.approx(200), pytest.approx(score), NOON + 600)


def test_a_key_new_to_the_window_can_spike():
    assert keys(replay([STEADY] * 10 + [STEADY | {"new": 50}]).spikes()) == ["new"]


@pytest.mark.parametrize("others", [{}, STEADY])
def test_a_flood_does_not_hide_itself(others):
    minutes = [others | {"flood": 10}] * 10 + [others | {"flood": 111_000, "stray": 1}]
    assert keys(replay(minutes).spikes()) == ["flood"]


def test_too_little_history_gives_no_alarm():
    surge = STEADY | {"a": 100_000}
    assert (keys(replay([STEADY] * 4 + [surge]).spikes()), keys(replay([STEADY] * 5 + [surge]).spikes())) == ([], ["a"])
    assert Trending().spikes() == []


def test_the_first_events_of_a_bucket_are_no_spike():
    assert replay([STEADY] * 10 + [{"b": 900}]).spikes() == []


def test_threshold_and_lift_are_options():
    window = replay([STEADY] * 10 + [STEADY | {"b": 1900}])
    assert (keys(window.spikes()), keys(window.spikes(lift=1.5)), window.spikes(1000, 1.5)) == ([], ["b"], [])
    with pytest.raises(ValueError, match="threshold"):
        window.spikes(threshold=float("nan"))


def test_an_earlier_bucket_can_be_judged():
    window = replay([STEADY] * 10 + [STEADY | {"a": 1000}] + [STEADY] * 4)
    assert (keys(window.spikes(at=NOON + 600)), window.spikes(), window.spikes(at=NOON + 9999)) == (["a"], [], [])


def test_a_bursty_key_needs_more():
    calm, bursty = [STEADY | {"k": 100}] * 20, [STEADY | {"k": 50 * (minute % 5)} for minute in range(20)]
    surge = STEADY | {"k": 400}
    assert (keys(replay([*calm, surge]).spikes()), replay([*bursty, surge]).spikes()) == (["k"], [])


def test_a_new_visitor_among_bursty_visitors_is_no_spike():
    minutes = [{f"visitor {minute}/{i}": 30 for i in range(5)} for minute in range(30)]
    assert replay(minutes).spikes() == []
    assert keys(replay([*minutes, minutes[0] | {"flood": 2000}]).spikes()) == ["flood"]


def test_only_the_planted_surge_alarms_when_all_traffic_triples():
    window, alarms = Trending(window="30m", memory="1MiB"), []
    for minute in range(40):
        searches = zipf_numbers(90_000 if minute >= 20 else 30_000, 50_000, seed=minute)
        if minute == 30:
            searches = np.random.default_rng(0).permutation(np.append(searches, [49_999] * 1000))
        for part in np.array_split(searches, 3):
            window.update(part, at=NOON + 60 * minute)
            alarms += [(spike.key, spike.start) for spike in window.spikes()]
    assert set(alarms) == {(49_999, NOON + 60 * 30)}


def test_a_rise_in_all_traffic_does_not_hide_later_surges():
    usual = {f"key{i}": 1000 for i in range(20)}
    tripled = dict.fromkeys(usual, 3000)
    surges = tripled | {"key0": 7000, "new": 500}
    assert sorted(keys(replay([usual] * 20 + [tripled] * 10 + [surges]).spikes())) == ["key0", "new"]
