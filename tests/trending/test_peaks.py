"""A key's usual daily peak, as the least count that raises an alarm shows it."""

import numpy as np
import pytest
from streams import NOON

from countmin import Trending

DAY = 86400
STEADY = {f"steady {number}": 1000 for number in range(5)}


def with_peaks(peaks, window=None, hour=0):
    """A window whose key "k" had each of these peaks on a day of its own, which ends a day after the last."""
    window = window or Trending(memory="2MiB")
    for day, peak in enumerate(peaks, -len(peaks)):
        if peak is not None:
            window.update(STEADY | {"k": peak}, at=NOON + day * DAY + 3600 * hour)
    return window


def is_alarm(window, count, key="k"):
    window = window.copy()
    for number in range(6):
        window.update(STEADY | {key: count * (number == 5)}, at=NOON + number * window.bucket)
    return key in [spike.key for spike in window.spikes()]


def has_usual_peak(window, peak):
    return is_alarm(window, int(2.5 * peak)) and not is_alarm(window, int(2.5 * peak) - 1)


@pytest.mark.parametrize(("length", "memory"), [("1h", "2MiB"), ("3d", "2MiB"), ("30d", "4MiB")])
@pytest.mark.parametrize(
    ("peaks", "usual"),
    [
        ([400, 800], 400),
        ([400, 90_000, 600], 600),
        ([400, None, None, 800, None], 400),
        ([10] * 9 + [100] * 6 + [800] * 8, 800),
    ],
)
def test_the_usual_peak_is_the_lower_median_of_fourteen_days(length, memory, peaks, usual):
    window = with_peaks(peaks, Trending(length, "1m" if length == "1h" else "1h", memory))
    assert not is_alarm(window, int(2.5 * usual) - 1)
    assert is_alarm(window, int(2.5 * usual) * (1 if length == "1h" else 100))  # in a long one, they are history too


@pytest.mark.parametrize("peaks", [[4000], [4000, 4000] + [None] * 14])
def test_one_day_and_old_days_are_no_peaks(peaks):
    assert is_alarm(with_peaks(peaks), 100)


def test_peaks_are_saved_and_cleared():
    window = with_peaks([400] * 20)
    assert has_usual_peak(Trending.from_bytes(window.to_bytes()), 400)
    window.clear()
    assert is_alarm(window, 100)


def test_peaks_of_one_time_add_up_in_a_merge_and_those_of_other_times_do_not():
    assert has_usual_peak(with_peaks([400] * 3) + with_peaks([200] * 3), 600)
    assert has_usual_peak(with_peaks([400] * 3) + with_peaks([200] * 3, hour=3), 400)
    assert has_usual_peak(with_peaks([400]) + with_peaks([600, None]), 400)


def test_a_crowded_window_never_takes_a_peak_for_lower_than_it_was():
    source, means = np.random.default_rng(0), {f"key {rank}": 20_000 / rank for rank in range(1, 2000)}
    shards = [Trending(memory="256KiB") for _ in range(2)]
    days = source.poisson(list(means.values()), (2, 3, 2, len(means)))  # by day, bucket, shard and key
    for day, bucket, shard in np.ndindex(days.shape[:3]):
        shards[shard].update(list(means), days[day, bucket, shard], at=NOON + (day - 2) * DAY + 60 * bucket)
    merged, usual = shards[0] + shards[1], days.sum(axis=2).max(axis=1).min(axis=0)
    for key, peak in list(zip(means, usual.tolist(), strict=True))[::40]:
        assert not is_alarm(merged, int(2.5 * peak) - 1, key)
    assert is_alarm(merged, 10 * int(usual[0]), "key 1")


def test_peaks_and_surges_take_under_two_mebibytes():
    window = Trending(memory="256MiB")
    empty = window.nbytes
    assert 0 < with_peaks([400] * 40, window).nbytes - empty <= 1 << 20  # and the surges have a room of 1 MiB
