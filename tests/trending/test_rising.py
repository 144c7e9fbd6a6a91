import math

import numpy as np
import pytest
from streams import NOON, zipf_numbers

from countmin import Trending


def replay(minutes, **options):
    window = Trending(**{"memory": "2MiB"} | options)
    for minute, counts in enumerate(minutes):
        window.update(counts, at=NOON + 60 * minute)
    return window


USUAL = {"big": 10_000, "gaining": 100, "falling": 500, "slowly": 1000}


def test_what_gains_comes_before_what_is_big():
    window = replay([USUAL] * 55 + [USUAL | {"gaining": 180, "falling": 100, "slowly": 1050, "big": 10_270}] * 5)
    (riser,) = window.rising()
    x, worth = 900, 5 * 1.027  # the median leader is "big"
    b, p = 5500, worth / (55 + worth)
    score = x * math.log(x / ((x + b) * p)) + b * math.log(b / ((x + b) * (1 - p)))
    assert riser == ("gaining", 900, pytest.approx(100 * worth), pytest.approx(score))
    assert (window.rising(last="5m"), window.spikes()) == ([riser], [])


def test_a_rise_in_all_traffic_lifts_no_key():
    assert replay([USUAL] * 20 + [{key: 4 * count for key, count in USUAL.items()}] * 5).rising() == []


def test_a_doubled_term_leads_in_a_crowded_window():
    window = Trending(window="30m", memory="1MiB")
    for minute in range(30):
        searches = np.append(zipf_numbers(20_000, 50_000, seed=minute), [19] * 100 * (minute >= 27)).astype("i8")
        window.update(np.random.default_rng(minute).permutation(searches), at=NOON + 60 * minute)
    assert window.rising(1, "3m")[0].key == 19


def test_the_last_part_needs_a_rest():
    assert Trending().rising() == replay([USUAL] * 5).rising() == []
    with pytest.raises(ValueError, match="shorter than 1h"):
        Trending().rising(last="1h")
