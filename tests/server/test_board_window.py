from array import array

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


def test_a_clock_that_is_behind_is_followed_as_a_trending_follows_it(machine):
    window, twin = new_window(), Trending("10m", memory="256KiB", clock="wall")
    for now in (NOON, NOON + 120, NOON - 400, NOON - 86400, NOON - 86300):
        machine.now = now
        twin.add("a")
        window.count(JournalRow(now, [b"a"]))
        assert (window.totals(), window.end) == (twin.totals(), twin.end)
    assert window.total == 5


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
