"""Replays and second passes through public names alone, against exact counts and against the command."""

import os
import random
import threading
from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner

import countmin
from countmin import TopGroups, TopK, Trending
from countmin.cli import cli

HOUR = 3600


def printed(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout.splitlines()


@pytest.fixture
def hourly(tmp_path):
    """A file with one row every half hour, from a moment on."""

    def hourly(start, hours, **keywords):
        times = range(int(start.timestamp()), int(start.timestamp()) + hours * HOUR, HOUR // 2)
        (tmp_path / "log").write_text("".join(f"{at} a\n" for at in times))
        return countmin.read(tmp_path / "log", key=2, time=1, timezone=start.tzinfo, **keywords)

    return hourly


def ends(rows, window, every):
    zone = rows.options.timezone
    return [datetime.fromtimestamp(each.end, zone) for each in countmin.replay(rows, window, every)]


@pytest.mark.parametrize(
    ("zone", "first_day"),
    [
        ("Asia/Shanghai", "2025-03-07"),
        ("Asia/Kathmandu", "2025-03-07"),
        ("America/New_York", "2025-03-07"),
        ("America/New_York", "2025-10-31"),
        ("Australia/Lord_Howe", "2025-04-04"),
    ],
)
def test_days_end_at_local_midnight(hourly, zone, first_day):
    start = datetime.fromisoformat(f"{first_day}T12:00").replace(tzinfo=ZoneInfo(zone))
    rows = hourly(start, 96)
    *whole_days, _ = ends(rows, Trending("1d"), "1d")
    assert whole_days == [start + timedelta(hours=12, days=day) for day in range(4)]
    assert rows.remarks == []


def test_a_midnight_that_the_clocks_skip_and_an_hour_that_they_repeat(hourly):
    start = datetime(2018, 11, 3, 12, tzinfo=ZoneInfo("America/Sao_Paulo"))
    assert [f"{end:%d %H:%M}" for end in ends(hourly(start, 40), Trending("1d"), "1d")[:2]] == ["04 01:00", "05 00:00"]
    start = datetime(2025, 11, 2, tzinfo=ZoneInfo("America/New_York"))
    assert [end.hour for end in ends(hourly(start, 5), Trending(), "1h")[:4]] == [1, 1, 2, 3]


def test_weeks_end_on_monday_and_no_window_ends_after_until(hourly):
    start = datetime(2025, 3, 5, tzinfo=ZoneInfo("Asia/Kolkata"))
    found = ends(hourly(start, 24 * 20, until="2025-03-20"), Trending("7d"), "7d")
    assert [f"{end:%a %d %H:%M}" for end in found] == ["Mon 10 00:00", "Mon 17 00:00", "Thu 20 00:00"]


def test_a_window_of_a_minute_keeps_the_minute_before_its_last_row(tmp_path):
    (tmp_path / "log").write_text("".join(f"2025-03-04T14:00:{second:02}Z a\n" for second in range(1, 60)))
    with open(tmp_path / "log", "a") as file:
        file.write("2025-03-04T14:01:00Z b\n")
    assert printed("trending", tmp_path / "log", "-k", 2, "-t", 1, "--window", "1m") == ["a\t59", "b\t1"]
    lengths = ["1s", "10s", "61s", "1m", "2m", "9m", "10m", "1h", "127m", "1d", "7d", "400d"]
    assert all(round(window.window / window.bucket) >= 10 for window in map(Trending, lengths))


def test_each_window_of_a_replay_is_exact(tmp_path):
    draw = random.Random(1)
    rows = [(1_740_000_000 + draw.randrange(6 * HOUR), draw.choice("abcdef")) for _ in range(5000)]
    (tmp_path / "log").write_text("".join(f"{at} {key}\n" for at, key in rows))
    lists = 0
    for window in countmin.replay(countmin.read(tmp_path / "log", key=2, time=1), Trending(), every="450s"):
        assert window.total
        assert dict(window.most_common()) == Counter(key for at, key in rows if window.start <= at < window.end)
        lists += 1
    assert lists >= 48


def test_a_stop_ends_a_pipe_with_all_that_it_held(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    rows, sketch, done = countmin.read(tmp_path / "pipe"), TopK(), threading.Event()

    def write():
        with open(tmp_path / "pipe", "wb", 0) as pipe:
            pipe.write(b"tea\n" * 400_000)
            rows.stop()
            done.wait(20)

    so_far = []
    rows.on_progress = lambda: so_far.append(rows.so_far().total)
    threading.Thread(target=write, daemon=True).start()
    sketch.update(rows)
    done.set()
    assert (sketch.most_common(), rows.stopped, so_far == sorted(so_far)) == ([("tea", 400_000)], True, True)


@pytest.mark.parametrize("name", ["CountMinSketch", "CountSketch", "PrefixSketch", "MisraGries", "TopK"])
def test_every_class_counts_rows_on_any_number_of_threads(tmp_path, name):
    draw = random.Random(2)
    keys = [f"key {int(500 ** draw.random())}" for _ in range(400_000)]
    (tmp_path / "keys").write_text("\n".join(keys))
    for threads in (1, 3):
        sketch = getattr(countmin, name)()
        sketch.update(countmin.read(tmp_path / "keys", threads=threads))
        assert (sketch.total, sketch["key 1"]) == (len(keys), keys.count("key 1"))


def test_a_recount_needs_the_rows_that_were_counted(tmp_path):
    (tmp_path / "keys").write_text("".join(f"{number}\n" for number in range(5000)))
    sketch, rows = TopK("2KiB"), countmin.read(tmp_path / "keys")
    sketch.update(rows)
    with pytest.raises(ValueError, match="give exactly the rows"):
        sketch.recount(countmin.read([tmp_path / "keys"] * 2))
    with pytest.raises(countmin.IncompatibleSketchError, match="normalize="):
        sketch.recount(countmin.read(tmp_path / "keys", normalize=True))
    with pytest.raises(TypeError, match="takes the rows"):
        sketch.recount(["1", "2"])


def test_a_program_prints_what_top_by_prints(data_dir):
    file, sketch = data_dir / "bing-searches" / "queries.tsv", TopGroups()
    sketch.update(countmin.read(file, key="Query", by="Country"))
    lines = [
        f"{group}\t{key}\t{count}" for group in sketch.groups() for key, count in sketch.most_common(3, group=group)
    ]
    assert lines == printed("top", file, "-k", "Query", "--by", "Country", "-n", 3) != []


def test_a_program_prints_what_top_exact_prints(data_dir):
    files = sorted((data_dir / "online-retail").glob("*.csv"))
    rows, sketch = countmin.read(files, key="StockCode", weight="Quantity"), TopK("64KiB", signed=True)
    sketch.update(rows)
    assert not sketch.top(10).proven
    ranking = sketch.recount(rows, 10)
    assert (ranking.proven, len(ranking)) == (True, 10)
    options = "-k", "StockCode", "-w", "Quantity", "--exact"
    assert [f"{entry.key}\t{entry.count}" for entry in ranking] == printed("top", *files, *options)


def test_a_program_prints_what_trending_every_prints(data_dir):
    file, lines = data_dir / "web-requests" / "requests.tsv.gz", []
    for window in countmin.replay(countmin.read(file, key="host", time="time"), Trending("1h"), every="1h"):
        start, end = (datetime.fromtimestamp(at).astimezone().isoformat() for at in window.interval())
        lines += (f"{key}\t{count}\t{start}\t{end}" for key, count in window.most_common(5))
    assert lines == printed("trending", file, "-k", "host", "-t", "time", "--every", "1h", "-n", 5) != []
