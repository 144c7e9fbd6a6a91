import functools
import pickle
import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import NOON, check_bounds, check_ranking, zipf

from countmin import Entry, History, IncompatibleSketchError, Point, Trending


@pytest.fixture
def berlin(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def small(**options):
    return Trending(**{"window": "5m", "bucket": "1m", "memory": "64KiB"} | options)


steps = st.one_of(st.integers(-20, 30), st.integers(-400, 700))
events = st.lists(st.tuples(st.text("abc", max_size=3), st.integers(1, 10**9), steps), max_size=120)


@given(st.lists(events, min_size=1, max_size=3))
def test_any_times_and_merges_agree_with_an_exact_window(machines):
    merged, kept, late = small(memory="8KiB"), [], 0
    for stream in machines:
        single, batched, at, newest, times = small(memory="8KiB"), small(memory="8KiB"), NOON, 0, []
        for key, count, step in stream:
            at += step
            times.append(at)
            single.add(key, count, at=at)
            newest = max(newest, at // 60)
            late += at // 60 <= newest - 5
            kept.append((key, count, at // 60))
        batched.update(pa.array([key for key, *_ in stream]), [count for _, count, _ in stream], np.array(times))
        assert batched.to_bytes() == single.to_bytes()
        merged.merge(Trending.from_bytes(single.to_bytes()))

    assert merged.late == late
    newest = max((bucket for *_, bucket in kept), default=0)
    for minutes in (1, 3, 5):
        truth = Counter(dict.fromkeys((key for key, *_ in kept), 0))
        for key, count, bucket in kept:
            truth[key] += count * (bucket > newest - minutes)
        assert merged.total_of(minutes * 60) == truth.total()
        check_bounds(merged, truth, last=minutes * 60)
        ranking = merged.top(4, last=f"{minutes}m", allow_fewer=True)
        check_ranking(ranking, truth)
        assert all((entry.lower, entry.count) == merged.bounds(entry.key, minutes * 60) for entry in ranking)
        assert (ranking.start, ranking.end) == (
            ((newest + 1 - minutes) * 60, (newest + 1) * 60) if kept else (None, None)
        )


def test_a_busy_window_finds_its_leaders():
    window, truth = Trending(window="20m", memory="1MiB"), Counter()
    for minute in range(25):
        keys = zipf(20_000, 100_000, seed=minute)
        window.update(keys, at=NOON + 60 * minute)
        truth.update(keys if minute >= 5 else [])
    check_ranking(window.top(50), truth)
    assert all(entry.certain for entry in window.top(20))


def test_a_window_of_many_long_keys_ranks_them_all_exactly():
    window, truth, source = Trending(window="10m", memory="64MiB"), Counter(), random.Random(0)
    for minute in range(10):  # more entries than are pooled at once
        counts = {
            f"{number:{number % 40}}": source.randrange(1, 100) for number in source.sample(range(20_000), 10_000)
        }
        window.update(counts, at=NOON + 60 * minute)
        truth.update(counts)
    assert window.most_common(3000) == sorted(truth.items(), key=lambda item: (-item[1], item[0]))[:3000]


@pytest.mark.parametrize("rivals", [3, 300])
def test_a_steady_key_that_never_leads_a_bucket(rivals):
    window, truth = small(window="30m"), Counter()
    for minute in range(30):
        counts = {"steady": 5} | {f"{minute}/{rival}": 20 for rival in range(rivals)}
        window.update(counts, at=NOON + 60 * minute)
        truth.update(counts)
    (first,) = ranking = window.top(1)
    check_ranking(ranking, truth)
    assert first == Entry("steady", 150, 150, True) if rivals == 3 else not first.certain


def test_stale_leaders_go():
    window = small()
    window.add("old", 1000, at=NOON)
    window.add("new", 5, at=NOON + 300)
    assert (window.top(), window["old"], window.total) == ([Entry("new", 5, 5, True)], 0, 5)


def test_a_bucket_includes_its_start_and_excludes_its_end():
    window = small(window="3m")
    window.update(["a"] * 3, [1, 10, 100], at=[-60, -1e-7, 0.0])
    assert window.series("a") == [Point(-120, 0, 0), Point(-60, 11, 11), Point(0, 100, 100)]
    assert (window.interval("61s"), window.start, window.end) == ((-60, 60), -120, 60)
    with pytest.raises(ValueError, match="longer than the window"):
        window.top(last="4m")


def test_advance_moves_only_forward_and_any_distance():
    window = small(window="1s", bucket="100ms")
    window.add("a", at=NOON)
    window.advance(NOON - 100)
    assert window["a"] == 1
    window.advance(datetime(9000, 1, 1, tzinfo=UTC))
    assert window.total == 0


def test_the_event_clock(machine):
    window = small()
    window.update(
        ["a", "future", "far", "late"],
        [1, 5, 5, 5],
        [NOON, machine.now + 301, datetime.max.replace(tzinfo=UTC), NOON - 300],
    )
    machine.now += 10_000
    assert (window.clock, window.total, window.late, window.future) == ("event", 1, 1, 2)
    for refused in (lambda: window.add("a"), lambda: window.update(["a"]), lambda: window.update(iter("a"))):
        with pytest.raises(ValueError, match="give at="):
            refused()
    for bad in (float("nan"), float("inf"), -1e18, "noon"):
        with pytest.raises((TypeError, ValueError), match="a time must be"):
            window.add("a", at=bad)
    assert window.total == 1


def test_the_wall_clock(machine):
    window = small()
    window.add("now")
    window.update(["earlier", "ahead", "future", "late"], at=[NOON - 1, NOON + 200, NOON + 400, NOON - 241])
    assert (window.clock, window.total, window.late, window.future, window.end) == ("wall", 3, 1, 1, NOON + 60)
    assert [entry.key for entry in window.top(last="1m")] == ["ahead", "now"]
    machine.now += 240
    assert window.estimate_many(["earlier", "now"]) == [0, 1]
    machine.now -= 240
    window.add("after the clock was set back")
    assert window.total == 3
    with pytest.raises(ValueError, match="clock='event'"):
        window.advance(NOON + 400)
    machine.now += 300
    assert window.top(last="1m") == []


@pytest.mark.parametrize("first", [lambda w: w.total, lambda w: w.add("tea", user="ann"), lambda w: w.advance(0)])
def test_a_window_goes_back_with_a_clock_that_steps_far_back(machine, first):
    window = small()
    window.add("old")
    machine.now += 120
    window.add("tea", user="ann")
    machine.now -= 8 * 3600
    first(window)
    window.update(["new", "tea"], at=machine.now, users=["ann", "ann"])
    assert (window.late, window.future, window.end, window.stepped_back) == (0, 0, machine.now + 30, 8 * 3600)
    assert [point.count for point in window.series("old")] == [0, 0, 1, 0, 0]
    machine.now += 60
    window.add("newer")
    assert (window.most_common(last="1m"), window["tea"]) == ([("newer", 1)], 1)
    assert Trending.from_bytes(window.to_bytes()).series("old") == window.series("old")


@pytest.mark.parametrize("wake", [lambda w: w.add("b"), lambda w: w.update([]), lambda w: w.advance(NOON)])
def test_a_loaded_window_stands_still_until_it_is_used(machine, wake):
    window = small()
    window.add("a")
    saved = pickle.dumps(window)
    machine.now += 3600
    loaded = pickle.loads(saved) + pickle.loads(saved)
    assert (window["a"], loaded["a"], loaded.end) == (0, 2, NOON + 60)
    wake(loaded)
    assert loaded["a"] == 0


def test_windows_with_different_clocks_merge_by_bucket(machine):
    wall, event = small(), small()
    wall.add("a")
    event.update(["a", "a", "a"], [10, 100, 1000], [NOON - 180, NOON, NOON + 120])
    for merged in (wall + event, event + wall):
        assert [point.count for point in merged.series("a")] == [0, 0, 101, 0, 1000]
    with pytest.raises(IncompatibleSketchError, match="bucket 1m and bucket 30s"):
        wall.merge(small(bucket="30s"))


def test_a_full_window_takes_counts_again_when_it_moves():
    window = small()
    window.add("a", 2**62 - 1, at=NOON)
    window.advance(NOON + 300)
    window.add("a", 2**62 - 1, at=NOON + 300)
    assert window.total == 2**62 - 1


@pytest.mark.usefixtures("berlin")
def test_every_kind_of_time_column():
    start = datetime(2023, 10, 28, 23, 30)  # local, shortly before the clocks go back
    local = [start + timedelta(minutes=minutes) for minutes in random.Random(0).sample(range(300), 100)]
    seconds = [moment.timestamp() for moment in local]
    zoned = [datetime.fromtimestamp(second, UTC) for second in seconds]
    columns = [local, zoned, iter(seconds), np.array(seconds), np.array(seconds, "i8"), pl.Series(zoned)]
    columns += [np.array(local, f"M8[{unit}]") for unit in ("m", "s", "ns")]
    columns += [pa.array(times, pa.timestamp("ms", zone)) for times, zone in ((local, None), (zoned, "Asia/Tokyo"))]
    columns += [pd.Series(local), pd.DatetimeIndex(zoned), list(pd.Series(local)), list(np.array(local, "M8[ns]"))]
    expected = Counter(second // 60 * 60 for second in seconds)
    for column in columns:
        window = small(window="10h", memory="1MiB")
        window.update(pa.array(["a"] * 100), at=column)
        assert {point.start: point.count for point in window.series("a") if point.count} == expected


def test_a_null_time_skips_its_row():
    for times in (
        pa.array([None, NOON, None]),
        np.array(["NaT", "2023-11-15", "NaT"], "M8[s]"),
        pd.Series([None, NOON, None]),
    ):
        window = small()
        window.update(["a", "b", "c"], at=times)
        assert [entry.key for entry in window.top()] == ["b"]


def test_the_default_tracks_2048_keys_a_bucket():
    window = Trending()
    assert (window.capacity >= 2048, window.nbytes <= 32 << 20, window.series("a")) == (True, True, [])


@pytest.mark.parametrize(
    ("window", "bucket"),
    {
        "90s": 1,
        "1h": 60,
        "2h": 60,
        "3h": 120,
        "127m": 76.2,
        "1d": 900,
        "7d": 7200,
        "30d": 21600,
        "365d": 432000,
    }.items(),
)
def test_the_default_bucket_follows_the_window_and_lists_keys_of_2_kib(window, bucket):
    window, key = Trending(window), "k" * 2048
    for number in range(7):
        window.update({"other": 100, key: 1000 * (number == 6)}, at=NOON + number * bucket)
    assert (window.bucket, window.long_keys_remark()) == (bucket, None)
    assert window.top(1)[0].key == window.spikes()[0].key == window.rising(1, bucket)[0].key == key


def test_every_answer_says_when_long_keys_are_missing():
    window = Trending("7d", "1m")
    for minute in range(7):
        window.update({"other": 100, "k" * 66: 1000 * (minute == 6)}, at=NOON + 60 * minute)
    for ask in (window.top, window.spikes, window.rising, functools.partial(window.top, 1)):
        with pytest.warns(UserWarning, match="keys over 49 bytes .* buckets of 1m .* a bucket of 2h"):
            ask()
        ask(allow_fewer=True)
    window.advance(NOON + 600)
    assert (window.long_keys_remark("1m"), window.spikes()) == (None, [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"window": "90s", "bucket": "1m"}, "whole number of buckets"),
        ({"window": "1s", "bucket": "1m"}, "whole number of buckets"),
        ({"window": "365d", "bucket": "1s"}, "limit"),
        ({"window": 1e300}, "100 years"),
        ({"bucket": 0}, "above 0"),
        ({"bucket": "soon"}, "cannot read"),
        ({"memory": "1KiB"}, "too small"),
        ({"clock": "sundial"}, "'wall'"),
    ],
)
def test_impossible_windows_are_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        Trending(**options)


def test_every_form_of_one_time_picks_one_bucket():
    moment, window = datetime(2024, 1, 1, 0, 0, 0, 100_000), small(window="1s", bucket="100ms")
    window.update(["a"] * 3, at=np.array([moment] * 3, "M8[us]"))
    window.add("a", at=moment)
    window.add("a", at=moment.timestamp())
    assert window.series("a")[-1] == Point(moment.timestamp(), 5, 5)


def test_advancing_to_milliseconds_is_refused():
    window = small()
    window.add("a", at=NOON)
    with pytest.raises(ValueError, match="milliseconds"):
        window.advance(NOON * 1000)
    assert window["a"] == 1


@pytest.mark.parametrize("seed", range(6))
def test_leaders_that_stand_out_and_leaders_that_do_not_are_the_true_ones(seed):
    """Short lists come from each bucket's own leaders where those prove them. A steady key leads in no bucket."""
    window, truth = Trending("10m", memory="2MiB"), Counter()
    for minute in range(10):
        keys = [f"{key}-{minute}" * (1 + seed % 2) if seed > 2 else key for key in zipf(8000, 1500, seed + minute)]
        keys += ["steady, with a key that is long"] * 15
        window.update(keys, at=NOON + 60 * minute)
        truth.update(keys)
    for n in (1, 10, 70, 120):
        check_ranking(ranking := window.top(n), truth)
        assert [entry.count for entry in ranking] == [count for _, count in truth.most_common(n)]


@pytest.mark.parametrize("column", [list, np.array, pa.array, lambda times: np.array(times, float), min])
def test_milliseconds_are_refused_by_name(column, tmp_path):
    for store in (Trending(), History(tmp_path)):
        with pytest.raises(ValueError, match="give epoch seconds, not milliseconds"):
            store.update(["a"], at=column([NOON * 1000]))
