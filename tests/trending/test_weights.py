"""A thousand bytes in one packet are one piece of evidence."""

import pytest
from incidents import Traffic
from streams import NOON

from bench.alarms import packets
from countmin import Trending

STEADY = {f"key {number}": 1000 for number in range(5)}


@pytest.mark.parametrize("sigma", [0.5, 1, 1.5])
@pytest.mark.parametrize("addresses", [1000, 100_000])
def test_steady_flows_of_bytes_raise_no_alarm_and_a_flood_raises_one(addresses, sigma):
    raised = packets.alarms_by_minute(sigma, [0] * 20 + [0.5] * 2, addresses)
    assert raised == [[]] * 20 + [[packets.FLOODER], []]


def spiking(minutes):
    window = Trending()
    for minute, counts in enumerate(minutes):
        window.update(counts, at=NOON + 60 * minute)
    return [spike.key for spike in window.spikes(at=window.end - 1)]


@pytest.mark.parametrize(
    ("strokes", "is_muted"),
    [
        ([{"a": 900}, {"b": 900}, {"c": 900}], True),
        ([{"a": 900}, {"b": 900}], False),
        ([{"a": 900}, {"a": 900}, {"b": 900}], False),
        ([{"a": 900, "b": 900, "c": 900}], False),
    ],
)
def test_the_grain_takes_three_keys_in_three_buckets(strokes, is_muted):
    history = [STEADY | counts for counts in strokes] + [STEADY] * 20  # the first buckets are never surges
    assert spiking([*history, STEADY | {"new": 900}]) == ([] if is_muted else ["new"])
    assert spiking([*history, STEADY | {"new": 9000}]) == ["new"]


def test_surges_never_become_the_grain():
    floods = [STEADY | {f"flood {minute}": 900} for minute in range(30)]
    assert spiking([STEADY] * 10 + floods) == ["flood 29"]


def test_counts_that_were_added_up_keep_a_small_flood_visible():
    traffic = Traffic(60_000)
    assert spiking([*traffic.course([2] * 30), traffic.bucket(k=40)]) == ["k"]
