from array import array

import pytest
from streams import NOON

from countmin import Trending
from countmin.server.boards.events import JournalRow
from countmin.server.boards.settings import WindowSettings
from countmin.server.boards.window import BoardWindow
from countmin.trending import shape

NEWEST = NOON // 60


def new_window(length="10m"):
    return BoardWindow(WindowSettings(shape.for_window(length, "1m", "256KiB", 0)), NOON)


def count(window, counts, times, keys=None):
    keys = keys or [b"a"] * len(counts)
    window.count(JournalRow(NOON, keys, array("q", counts).tobytes(), "q", times and array("d", times).tobytes()))


def test_the_times_of_events_neither_move_the_window_nor_are_tallied():
    window = new_window()
    count(window, [1, 2, 4, 8, 16], [NOON - 541, NOON - 540, NOON - 1, NOON, NOON + 10**8])
    count(window, [32], [NOON - 120])
    count(window, [64], None)
    assert window.totals() == [2, 0, 0, 0, 0, 0, 0, 32, 4, 88]
    assert (window.newest, window.total, window.late, window.future) == (NEWEST, 126, 0, 0)


@pytest.mark.parametrize("now", [NOON + 30, NOON - 400])
def test_a_time_goes_to_the_bucket_that_a_wall_clock_window_gives_it(now, monkeypatch):
    earliest, latest = new_window().accepted_times(now)
    for at in (earliest - 1, earliest, NOON - 1, NOON, latest, latest + 1):
        monkeypatch.setattr("time.time", lambda: NOON)
        window, twin = new_window(), Trending("10m", memory="256KiB", clock="wall")
        twin.advance(NOON)
        monkeypatch.setattr("time.time", lambda: now)
        twin.add("a", at=at)
        assert (twin.late, twin.future) == (at < earliest, at > latest)
        if earliest <= at <= latest:
            count(window, [1], [at])
        assert window.totals() == twin.totals()


def test_stepping_back_keeps_ages():
    window = new_window()
    count(window, [1, 2], [NOON - 120, NOON])
    assert (window.is_far_ahead_of(NOON - 600), window.is_far_ahead_of(NOON - 601)) == (False, True)
    assert window.present(NOON - 600) == NOON
    before = window.totals()
    window.step_back(11)
    assert (window.newest, window.first, window.totals()) == (NEWEST - 11, NEWEST - 13, before)


def test_judging_in_short_spells_ends_as_in_one():
    at_once, in_spells = new_window("20m"), new_window("20m")
    for window in (at_once, in_spells):
        for age in range(20):
            counts = [1000, 5000 if age in (0, 1, 2, 3, 10) else 10]
            count(window, counts, [NOON - 60 * age] * 2, [b"steady", b"a"])
    assert at_once.judge_some(10)
    assert any(in_spells.judge_some(0) for _ in range(20))
    assert in_spells.surges() == at_once.surges()
    assert in_spells.spikes()[0].since == NOON - 180
