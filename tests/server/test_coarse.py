"""A board's coarse tables keep every bound true through hidden terms, sketches, kills and a wrong clock."""

import contextlib
import json
import shutil
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from fuzzing import rounds
from server.ledgers import Books
from streams import NOON, crowded_minutes

from countmin import History, Trending
from countmin._kernel.leaders.refit import refitted
from countmin._kernel.leaders.tracker import Tracker
from countmin.server.boards.hidden import Hidden
from countmin.server.boards.sketches import parts_by

RELEASED = Path(__file__).parent / "folders" / "format-4-crowded"
KEYS = [f"key {rank}" for rank in range(2500)]
WEIGHTS = [1 / rank for rank in range(1, len(KEYS) + 1)]


def wrong_bounds(window, events, since):
    truth = Counter(key for key, at in events if at >= since)
    found = window.look_up(*KEYS, since=since)
    return [each for each in found if not each.lower <= truth[each.key] <= each.upper]


def add_events(books, chance):
    """Post late and punctual events, as they are or in a sketch, and return their keys and times."""
    keys = chance.choices(KEYS, WEIGHTS, k=chance.choice([10, 3000]))
    times = [books.now - chance.choice([0, chance.uniform(0, 1300)]) for _ in keys]
    if chance.random() < 0.3:
        (window := books.empty_like()).update(keys, at=times)
        books.merge(window)
    else:
        books.post([{"key": key, "time": at} for key, at in zip(keys, times, strict=True)])
    return zip(keys, times, strict=True)


def test_bounds_hold_whatever_happens_to_a_crowded_board(tmp_path):
    for number, chance in enumerate(rounds(4)):
        events = []
        with contextlib.closing(Books(tmp_path / str(number), windows=(1440, 7200))) as books:
            for _ in range(25):
                events += add_events(books, chance)
                if chance.random() < 0.3:
                    books.ledger.hide(Hidden(chance.sample(["1", "2", "y 3", "45"], chance.randrange(3))))
                if chance.random() < 0.15:  # a clock that is ahead for a moment
                    step = chance.choice([600, 1000, 5000, 10**6])
                    books.wait(step)
                    chance.choice([books.restart, books.wait])(-step)
                chance.choice([books.restart, books.wait, books.wait])(chance.choice([0, 60, 120, 240]))
                window = chance.choice(books.ledger.windows)
                assert wrong_bounds(window, events, window.start_of(chance.choice(window.numbers))) == []
            for window, data in zip(books.ledger.windows, books.snapshots(), strict=True):
                assert wrong_bounds(window, events, window.start) == []
                assert wrong_bounds(Trending.from_bytes(data), events, window.start) == []


def test_the_tables_leave_the_disk_with_their_buckets(folder):
    with contextlib.closing(Books(folder, windows=(1440,))) as books:
        books.post("a\nb")
        books.wait(60)
        assert books.rows("coarse") == 0
        for _ in range(12):
            books.post("\n".join(KEYS))
            books.wait(240)
            assert 0 < books.rows("coarse") <= 4
        for _ in range(8):
            books.wait(240)
        assert books.rows("coarse") == 0


def test_a_damaged_table_is_refused(folder):
    with contextlib.closing(Books(folder, windows=(1440,))) as books:
        books.post("\n".join(KEYS))
        books.wait(60)
    with contextlib.closing(sqlite3.connect(folder / "events.sqlite")) as database, database:
        database.execute("UPDATE coarse SET data = substr(data, 2)")
    with pytest.raises(ValueError, match="a checksum in its coarse is wrong"):
        Books(folder)


def test_a_history_takes_a_posted_sketch_with_its_coarse_tables(folder):
    keys, times = crowded_minutes(24)
    with contextlib.closing(Books(folder, windows=(1440,), now=NOON, keep=86_400, timezone="UTC")) as books:
        (window := books.empty_like()).update(keys * 5, at=times * 5)
        books.merge(window)
        books.ledger.checkpoint(clear=True)
    truth, past = Counter(keys * 5), History(folder / "history")
    assert [key for key, count in truth.items() if past.estimate(key, day="2023-11-15") < count] == []

    (part,) = parts_by(lambda micros: 0, window, NOON).values()
    like = Tracker(50, 4000, window.seed, 400)
    plain, closer = (refitted(part.trackers, like, their_coarse=coarse) for coarse in ([], part.coarse))
    bounds = [(truth[key], *(each.bounds(window._hashed(key))[1] for each in (closer, plain))) for key in truth]
    assert all(true <= close <= loose for true, close, loose in bounds)
    assert sum(close - true for true, close, _ in bounds) < sum(loose - true for true, _, loose in bounds) / 2


def test_a_crowded_folder_of_release_0_3_has_no_looser_bounds_than_it_had(folder):
    shutil.copytree(RELEASED, folder)
    keys, times = crowded_minutes(24)
    with contextlib.closing(Books(folder, now=NOON)) as books:
        for _ in range(2):
            for last, answers in json.loads((RELEASED / "answers.json").read_text()).items():
                since, _ = books.window.interval(last)
                truth = Counter(key for key, at in zip(keys, times, strict=True) if at >= since)
                for key, (lower, upper) in answers.items():
                    found = books.window.bounds(key, last)
                    assert lower == found[0] <= truth[key] <= found[1] <= upper
            books.wait(0)
            books.restart()
