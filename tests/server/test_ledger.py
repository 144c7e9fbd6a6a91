"""The window and its record on disk, under a clock that the tests set."""

import contextlib
import random
import sqlite3
from collections import Counter
from unittest import mock

import pytest
from server.ledgers import START, Books

from countmin.server.boards import store
from countmin.server.boards.folder import Folder
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.settings import Settings, SettingsAsked
from countmin.server.boards.window import BoardWindow
from countmin.text.report import iso_time

ONE = (1, 0, 0, None)  # the tally of one event that counts


@pytest.fixture
def books(folder):
    with contextlib.closing(Books(folder)) as books:
        yield books


def test_a_commit_reaches_the_disk(books):
    wanted = {"journal_mode": "wal", "synchronous": 2, "fullfsync": 1, "checkpoint_fullfsync": 1}  # 2 is FULL
    assert {name: books.ledger.store.connection.execute(f"PRAGMA {name}").fetchone()[0] for name in wanted} == wanted


@pytest.mark.parametrize("seed", range(5))
def test_restarts_change_no_byte_of_the_windows(tmp_path, seed):
    chance, truth = random.Random(seed), Counter()
    books, steady = (Books(tmp_path / name, windows=[600, 3 * 3600]) for name in ("restarted", "steady"))
    with contextlib.closing(books), contextlib.closing(steady):
        for _ in range(120):
            keys = [f"{'long ' * chance.choice([0, 0, 9])}{int(500 ** chance.random())}" for _ in range(60)]
            times = [int(books.now + chance.uniform(-700, 400)) for _ in keys]
            events = [{"key": key, "time": at} for key, at in zip(keys, times, strict=True)]
            if chance.random() < 0.5:
                events, times = "\n".join(keys), [books.now] * len(keys)
            assert books.post(events) == steady.post(events)
            truth.update((key, min(at, books.now) // 60) for key, at in zip(keys, times, strict=True))

            pause = chance.choice([0, 0, 0, 5, 5, 60, 60, 200, 700])
            chance.choice([books.restart, books.wait])(pause)
            steady.wait(pause)
            assert books.snapshots() == steady.snapshots()
            kept = Counter({pair: count for pair, count in truth.items() if pair[1] > books.now // 60 - 10})
            lower, upper = books.window.bounds("1")
            assert books.window.total == kept.total()
            assert lower <= sum(count for (key, _), count in kept.items() if key == "1") <= upper


def test_finished_buckets_replace_the_journal_and_expire(books):
    books.post("a\nb")
    assert (books.rows("journal"), books.rows("buckets"), books.ledger.checkpoint_due) == (1, 0, False)
    books.now += 60
    books.ledger.catch_up()
    assert books.ledger.checkpoint_due
    books.wait(0)
    assert (books.rows("journal"), books.rows("buckets")) == (0, 1)
    books.post([{"key": "a", "time": START}])
    books.restart()
    assert (books.counts(), books.counts("1m")) == ({"a": 2, "b": 1}, {})
    books.wait(270)
    books.wait(270)
    assert (books.rows("journal"), books.rows("buckets"), books.window.total) == (0, 0, 0)


def test_a_full_disk_changes_nothing(books):
    books.post("kept")
    books.ledger.store.connection.execute("PRAGMA max_page_count = 1")  # which means: no more than now
    with pytest.raises(sqlite3.OperationalError, match="full"):
        books.post("refused\n" * 10_000, receipt=b"r")
    books.post("\n".join(f"{number:020}" for number in range(150)))
    before = books.window.to_bytes()
    with pytest.raises(sqlite3.OperationalError, match="full"):
        books.post([{"key": "k", "time": START - 60 * age} for age in range(1, 9)] * 1000)
    books.restart()
    assert (books.window.to_bytes(), books.ledger.store.receipt(b"r")) == (before, None)


def test_a_failed_checkpoint_keeps_the_journal(books):
    books.post([{"key": "k", "time": START - 60 * age} for age in range(9)])
    books.ledger.store.connection.execute("PRAGMA max_page_count = 1")
    with pytest.raises(sqlite3.OperationalError, match="full"):
        books.wait(60)
    books.restart()
    assert books.counts() == {"k": 9}


def test_only_later_receipts_push_one_out(books, monkeypatch):
    monkeypatch.setattr(store, "MOST_RECEIPTS", 2)
    for key in (b"a", b"b", b"c"):
        books.post("k", receipt=key)
        books.wait(400 * 86400)
    assert [key for key in (b"a", b"b", b"c") if books.ledger.store.receipt(key)] == [b"b", b"c"]


def test_a_spike_outlasts_its_history(books):
    for _ in range(9):
        books.post([{"key": f"k{number}", "count": 50} for number in range(5)])
        books.wait(60)
    books.post([{"key": "surge", "count": 900}])
    spikes = books.spikes().current
    assert [(spike.key, spike.count) for spike in spikes] == [("surge", 900)]
    books.restart(8 * 60)
    books.wait(0)
    books.restart(60)
    assert books.spikes().current == books.spikes().recent  # silence is no sign that it has ended
    assert [(each.key, each.start, each.count) for each in books.spikes().recent] == [("surge", spikes[0].start, 900)]
    books.wait(60)
    assert books.spikes().recent == []


@pytest.mark.parametrize("age", range(1, 10))
def test_a_straggler_does_not_undo_a_spike_whose_history_has_left(books, age):
    for _ in range(9):
        books.post([{"key": f"k{number}", "count": 50} for number in range(5)])
        books.wait(60)
    moment = books.now
    books.post([{"key": "surge", "count": 900}])
    books.wait(60 * age)
    assert books.post([{"key": "straggler", "time": moment}]) == ONE
    assert [(spike.key, spike.count) for spike in books.spikes().recent] == [("surge", 900)]
    books.restart()
    books.wait(0)
    books.restart()
    assert [(spike.key, spike.count) for spike in books.spikes().recent] == [("surge", 900)]


def test_history_that_comes_later_shows_a_spike(books):
    books.post([{"key": "surge", "count": 900}])
    assert books.spikes().current == []
    books.post([{"key": "k", "count": 50, "time": START - 60 * age} for age in range(1, 10)])
    assert [spike.key for spike in books.spikes().current] == ["surge"]


def test_a_clock_that_steps_back_a_little_is_waited_for(books):
    books.post("k")
    books.wait(-300)
    assert books.post("k") == books.post([{"key": "k", "time": START}]) == ONE
    books.restart()
    assert (books.counts("1m"), books.window.end) == ({"k": 3}, START + 60)


def test_a_clock_that_steps_back_far_takes_the_window_along(books):
    books.post("older", receipt=b"r")
    books.wait(120)
    books.post("newer")
    books.now -= 86400
    assert books.post([{"key": "dated", "time": books.now}]) == ONE
    books.restart(60)
    assert books.counts() == {"older": 1, "newer": 1, "dated": 1}
    assert books.counts("2m") == {"newer": 1, "dated": 1}
    assert books.ledger.store.receipt(b"r")


def test_a_first_start_without_the_memory_leaves_the_next_free_to_ask_for_less(folder):
    with mock.patch.object(BoardWindow, "_build", side_effect=MemoryError), pytest.raises(MemoryError):
        Ledger(Folder(folder), Settings.from_options(SettingsAsked(memory=16 << 30)), lambda: START)
    with contextlib.closing(Books(folder)) as books:
        assert books.post("k") == ONE


def test_a_damaged_bucket_is_refused(books):
    books.post("k")
    books.wait(60)
    books.ledger.store.connection.execute("UPDATE buckets SET data = substr(data, 1, 100)")
    with pytest.raises(ValueError, match=r"cannot open .* damaged"):
        books.restart()


def test_a_flood_is_one_surge_from_start_to_end_across_restarts(tmp_path):
    with contextlib.closing(Books(tmp_path, windows=[1200])) as books:
        for minute in range(24):
            books.post([{"key": f"k{number}", "count": 50} for number in range(5)])
            books.post([{"key": "flood", "count": 900 * (12 <= minute < 20)}])
            since = [iso_time(START + 12 * 60)] * (12 <= minute < 23)
            assert [spike.since for spike in books.spikes().current] == since
            books.wait(30)
            books.restart(30)
        (surge,) = books.spikes().recent
        assert (surge.start, surge.end, surge.rate) == (iso_time(START + 12 * 60), iso_time(START + 20 * 60), 15)


def test_every_window_goes_back_with_the_clock(tmp_path):
    with contextlib.closing(Books(tmp_path, windows=[600, 3 * 3600])) as books:
        books.post([{"key": "older", "time": START - 3600}, {"key": "newer"}])
        books.now -= 7200
        books.post([{"key": "after", "time": books.now}])
        before = books.snapshots()
        books.restart()
        long = books.ledger.windows[1]
        assert (books.snapshots(), long.total, long.total_of("10m"), books.window.total) == (before, 3, 2, 2)


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE state SET data = CAST(data || x'00' AS BLOB)",
        "DELETE FROM state",
        "UPDATE buckets SET number = number - 1",
        "DELETE FROM journal WHERE id = (SELECT min(id) FROM journal)",
        "DELETE FROM journal",
    ],
)
def test_a_changed_or_missing_row_is_refused(books, harm):
    books.post("stored")
    books.wait(60)
    for _ in range(2):
        books.post("journalled")
    books.ledger.store.connection.execute(harm)
    with pytest.raises(ValueError, match=r"damaged|lacks events"):
        books.restart()


def test_a_restart_under_load_changes_no_verdict(tmp_path):
    """Judged anew with the history that is left, the surges of a key that comes every seventh minute would differ."""
    with contextlib.closing(Books(tmp_path, windows=[1800])) as books:
        for minute in range(70):
            books.post([{"key": "steady", "count": 5000}, {"key": "periodic", "count": 60 * (minute % 7 == 4)}])
            books.wait(60)
        before = books.spikes()
        assert before.recent
        books.post("steady")
        books.wait(0)
        books.restart()
        assert books.spikes() == before


def test_daily_peaks_outlast_restarts_and_a_clock_that_steps_back(books):
    def is_alarm(count):
        for _ in range(6):
            books.post([{"key": "steady", "count": 5000}])
            books.wait(60)
        books.post([{"key": "steady", "count": 5000}, {"key": "job", "count": count}])
        return bool(books.spikes().current)

    assert is_alarm(400)
    books.restart(86400)  # the day's peaks are still in the journal
    assert is_alarm(400)
    for _ in range(20):
        books.wait(86400)
        assert not is_alarm(400)
        books.restart()
    assert books.rows("peaks") == 15
    books.wait(3600)
    books.now -= 30 * 86400
    books.wait(0)
    before = books.snapshots()
    books.restart()
    assert (books.snapshots(), is_alarm(999), is_alarm(1000)) == (before, False, True)
