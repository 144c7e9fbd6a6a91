"""Answers against exact counts."""

import random
from collections import Counter
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from history.pasts import DAY, HOUR, Truth, add_all, at, events_over
from streams import check_ranking, zipf

from countmin import History

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Each begins some weeks before its clocks change, if they do. Those of Santiago change at midnight.
ZONES = {
    "Europe/Paris": "2024-09-10",
    "America/Santiago": "2024-07-25",
    "America/St_Johns": "2025-01-25",
    "Asia/Kathmandu": "2025-01-01",
    "Australia/Lord_Howe": "2024-08-20",
}


@pytest.mark.parametrize("memory", ["16KiB", "1MiB"])
@pytest.mark.parametrize("zone", ZONES)
def test_random_periods(tmp_path, zone, memory):
    rng, start = random.Random(zone), at(ZONES[zone], zone)
    events = events_over(start, 60, 5000, seed=len(zone))
    truth, history = Truth(zone, events), History(tmp_path, timezone=zone, keep="50d", memory=memory)
    for first in range(0, len(events), 1250):
        add_all(history, events[first : first + 1240])
        for key, count, time, user, group in events[first + 1240 : first + 1250]:
            history.add(key, count, time, user=user, group=group)
        rng.choice([history.flush, history.close])()
    assert history.stats()["days"] in (51, 52)  # the clocks may have gone forward
    inexact, keys_with_users = 0, {key for key, _, _, user, _ in events if user}
    for _ in range(25):
        since = start + rng.uniform(9, 60) * DAY
        until, group = since + rng.choice([HOUR, DAY, 20 * DAY]) * rng.uniform(0.5, 2), rng.choice([None, "north"])
        period = {"since": since, "until": until, "group": group}
        ranking = history.top(rng.choice([3, 30]), allow_fewer=True, **period)
        assert ranking.start <= max(since, history.stats()["start"])
        assert until <= ranking.end
        counts = truth.counts(ranking.start, ranking.end, group)
        check_ranking(ranking, counts)
        has_part_of_day = any(truth.midnight(edge) != edge for edge in (ranking.start, ranking.end))
        assert ranking.total == history.total_of(**period) >= counts.total()
        assert ranking.total == counts.total() or has_part_of_day  # in whose hours a user may have returned
        for key, count, lower, upper in history.look_up(*counts, "never", **period):
            assert lower <= counts[key] <= upper == count
            inexact += lower < upper and not (has_part_of_day and key in keys_with_users)
    assert bool(inexact) == (memory == "16KiB")


@pytest.mark.parametrize("flushed", [False, True])
def test_lists_that_the_leaders_of_each_day_do_not_prove(tmp_path, flushed):
    """Each day has more keys than a head holds, and leaders of its own."""
    history, days = History(tmp_path, timezone="UTC", memory="4MiB"), []
    for day in range(4):
        keys = zipf(30_000, 20_000, day) + [f"flat{number}" for number in range(600)] * 8 + [f"day{day}"] * 900
        history.update(keys, at=day * DAY)
        days.append(Counter(keys))
    if flushed:
        history.close()
    truth = sum(days, Counter())
    for n in (0, 1, 10, 100, 1000):
        check_ranking(ranking := history.top(n), truth, may_be_empty=n == 0)
        assert len(ranking) == n
        assert n > 100 or all(entry.certain for entry in ranking)
    assert {entry.key for entry in history.top(1100)} >= {f"flat{number}" for number in range(600)}
    assert history.most_common(1) == truth.most_common(1)

    found = history.changes(20, day="1970-01-04")
    assert {change.key for change in found[:2]} == {"day2", "day3"}
    assert all(change.lower <= days[3][change.key] - days[2][change.key] <= change.upper for change in found)
    assert not found.exact


def test_a_user_counts_once_in_an_hour_a_day_and_a_group(tmp_path):
    history = History(tmp_path, timezone="UTC")
    for time, group in [(0, "a"), (5, "a"), (9, "b"), (HOUR, "a"), (DAY, "a"), (20, "a"), (2 * HOUR, None)]:
        history.add("tea", at=time, user="ann", group=group)
        history.close()
    assert [point.count for point in history.series("tea", step="1h", until=3 * HOUR)] == [1, 1, 1]
    assert (history.estimate("tea", day="1970-01-01"), history["tea"], history.repeats) == (1, 2, 3)
    assert history.groups() == {"a": 2, "b": 1}


def test_users_that_were_forgotten_are_told_of(tmp_path):
    history = History(tmp_path, timezone="UTC", memory="16KiB")
    history.update(["tea"] * 2000, at=0, users=range(2000))
    with pytest.warns(UserWarning, match="a user may count more than once"):
        assert history["tea"] == 2000


def test_days_follow_the_clocks(tmp_path):
    history, start = History(tmp_path, timezone="Europe/Paris"), at("2024-10-26", "Europe/Paris")
    history.update(["tea"] * 73, at=[start + hour * HOUR for hour in range(73)])
    assert [point.count for point in history.series("tea")] == [24, 25, 24]
    assert len(history.series("tea", step="1h", day=date(2024, 10, 27))) == 25
    assert history.changes(day="2024-10-28").totals == (25, 24)
    assert history.interval("3h") == (start + 70 * HOUR, start + 73 * HOUR)


@pytest.mark.parametrize(
    "times",
    [
        "2025-03-04T00:30",
        datetime(2025, 3, 4, 0, 30),
        np.datetime64("2025-03-04T00:30"),
        [datetime(2025, 3, 4, 0, 30)] * 200,
        ["2025-03-03T16:30Z"] * 200,
        np.array(["2025-03-04T00:30"] * 200, "datetime64[s]"),
        pd.Series(pd.to_datetime(["2025-03-04T00:30"] * 200)),
        pa.array([datetime(2025, 3, 4, 0, 30)] * 200),
        pa.array([datetime(2025, 3, 3, 16, 30, tzinfo=UTC)] * 200),
    ],
    ids=lambda times: type(times).__name__,
)
def test_a_time_without_a_zone_is_in_that_of_the_history(tmp_path, times):
    history = History(tmp_path, timezone="Asia/Shanghai")
    history.update(["tea"] * 200, at=times)
    assert history.estimate("tea", since="2025-03-04", until=datetime(2025, 3, 4, 1)) == 200


def test_series_and_lists(tmp_path):
    history = History(tmp_path, timezone="+05:45")
    history.update({7: 5, -1: 3}, at="2025-03-01T23:59")
    history.update({-1: 9} | dict.fromkeys(range(100, 200), 2) | {7: 1}, at="2025-03-03")
    assert [point[1:] for point in history.series(7)] == [(5, 5, 1), (0, 0, None), (1, 1, None)]
    table = history.lists(2)
    assert table.drop_columns("start").to_pydict() == {
        "rank": [1, 2, 1, 2],
        "key": [7, -1, -1, 100],
        "count": [5, 3, 9, 2],
        "lower": [5, 3, 9, 2],
    }
    assert table["start"][2].as_py().isoformat() == "2025-03-03T00:00:00+05:45"
    history.close()
    assert History(tmp_path).key_type is int
    with pytest.raises(TypeError, match="holds integer keys"):
        History(tmp_path).add("tea", at="2025-03-03")
    with pytest.raises(ValueError, match="1h, 1d or 1w"):
        history.series(7, step="2h")


def test_what_has_expired_is_said(tmp_path):
    history = History(tmp_path, timezone="UTC", keep="40d")
    history.update(["tea"] * 50, at=[day * DAY + 5 * HOUR for day in range(50)])
    with pytest.warns(UserWarning, match="before 1970-01-10 have expired"):
        assert history.top(since=0).start == 9 * DAY
    with pytest.raises(ValueError, match="has expired"):
        history.top(day="1970-01-05")
    with pytest.warns(UserWarning, match="the hours of 1970-01-12 have expired"):
        assert history.interval(since=11 * DAY + HOUR, until=11 * DAY + 2 * HOUR) == (11 * DAY, 12 * DAY)
    with pytest.warns(UserWarning, match="the hours of 1 day have expired"):
        assert len(history.series("tea", step="1h", since=13 * DAY, until=15 * DAY)) == 1 + 24
    history.add("tea", at=8 * DAY)
    history.add("tea", at=datetime(2200, 1, 1))
    history.close()
    assert (history.late, history.future, history.total) == (1, 1, 41)
    assert len(list(tmp_path.iterdir())) == 2 + 41 + 36


def test_an_empty_history_answers(tmp_path):
    history = History(tmp_path)
    assert (history.top(), history.bounds("tea"), history.interval(), history.series("tea")) == ([], (0, 0), None, [])
    assert (history.changes(), history.groups(), history.lists().num_rows, history.top(day="today")) == ([], {}, 0, [])


def test_events_in_any_order_past_what_memory_holds(tmp_path):
    times = np.random.default_rng(0).integers(0, 3 * DAY, 300_000)
    with History(tmp_path, timezone="UTC") as history:
        history.update(["tea"] * len(times), at=times)
    assert [point.count for point in history.series("tea", step="1h")] == np.bincount(times // HOUR).tolist()
