"""A clock that is wrong for a while, at a start or in a run, keeps nobody out and costs the windows nothing."""

import sqlite3
from unittest import mock

import pytest
from server.ledgers import START
from server.running import DAY, HOUR, YEAR, Running

from countmin.server.boards.errors import UnavailableError
from countmin.server.boards.jumps import MOST_JUMPS
from countmin.server.boards.settings import SettingsAsked
from countmin.server.boards.store import Store

ERRORS = [20 * 60, 8 * HOUR, YEAR, -20 * 60, -8 * HOUR, -YEAR, -START]
WINDOWS = {"windows": [HOUR, DAY], "bucket": 60}


def by(key, user=None):
    return [{"key": key, "user": user}]


def times_of(service, key):
    """Where each bucket that has the key begins, in each window."""
    return [[point.start for point in window.series(key) if point.count] for window in service.board.windows]


def buckets_at(service, time):
    return [[time // window.bucket * window.bucket] for window in service.board.windows]


def stored_buckets(service):
    def count(ledger):
        ledger.checkpoint()
        return ledger.store.connection.execute("SELECT count(*) FROM buckets").fetchone()[0]

    return service.board.between_posts(count)


def run_for(service, seconds):
    for _ in range(seconds // 300):
        service.set_clock(service.now + 300)


@pytest.fixture(params=["stopped", "killed", "running"])
def reset_clock(request):
    if request.param == "running":
        return Running.set_clock
    return lambda service, now: service.restart_at(now, crash=request.param == "killed")


@pytest.mark.parametrize("error", ERRORS)
def test_a_clock_that_is_put_right_leaves_every_event_and_user_in_place(folder, reset_clock, error):
    with Running(folder, **WINDOWS) as service:
        service.post(by("before", "ann"), b"batch")
        reset_clock(service, START + error)
        service.set_clock(service.now + 120)
        service.post(by("meanwhile", "bo"))
        reset_clock(service, START + 180)
        assert service.post(by("before", "ann"), b"batch").replayed
        assert service.post(by("before", "ann") + by("meanwhile", "bo") + by("after")).tally.repeats == 2
        for _ in range(2):
            assert service.counts() == service.counts(last=DAY) == {"before": 1, "meanwhile": 1, "after": 1}
            assert times_of(service, "before") == buckets_at(service, START)
            assert times_of(service, "after") == buckets_at(service, START + 180)
            service.restart_at(service.now, crash=True)


@pytest.mark.parametrize("errors", [(YEAR, -YEAR), (-YEAR, YEAR), (8 * HOUR, YEAR), (YEAR, 8 * HOUR), (-DAY, -YEAR)])
def test_one_wrong_time_may_follow_another(folder, reset_clock, errors):
    with Running(folder, **WINDOWS) as service:
        service.post(by("before"))
        for error in errors:
            reset_clock(service, START + error)
            service.post(by("meanwhile"))
        reset_clock(service, START + 60)
        assert service.counts() == service.counts(last=DAY) == {"before": 1, "meanwhile": 2}
        assert times_of(service, "before") == buckets_at(service, START)


def test_a_wrong_start_after_a_long_downtime(folder):
    with Running(folder, **WINDOWS) as service:
        service.post(by("before"))
        service.restart_at(START + YEAR)
        service.post(by("meanwhile"))
        service.restart_at(START + 5 * HOUR)
        assert (service.counts(), service.counts(last=DAY)) == ({"meanwhile": 1}, {"before": 1, "meanwhile": 1})
        assert times_of(service, "before")[1] == buckets_at(service, START)[1]


def test_a_clock_that_was_ahead_for_long_takes_every_window_back_with_it(folder, reset_clock):
    with Running(folder, **WINDOWS) as service:
        service.restart_at(START + 8 * HOUR)
        run_for(service, 2 * HOUR)
        service.post(by("before", "ann"))
        run_for(service, 600)
        reset_clock(service, service.now - 8 * HOUR)
        assert service.post(by("before", "ann") + by("after")).tally.repeats == 1
        assert times_of(service, "before") == buckets_at(service, service.now - 600)
        assert times_of(service, "after") == buckets_at(service, service.now)


def test_terms_and_windows_that_are_added_under_a_wrong_clock_stay(folder):
    with Running(folder, windows=[HOUR]) as service:
        service.board.hide(lambda _: ["tea"])
        service.post(by("tea") + by("rum"))
        service.restart_at(START + YEAR)
        service.board.hide(lambda _: ["rum"])
        service.boards.put("default", SettingsAsked(windows=[HOUR, DAY]))
        service.post(by("tea") + by("rum"))
        service.set_clock(START + 30)
        assert (service.counts(), service.counts(last=DAY)) == ({"tea": 2}, {"tea": 1})
        assert [window.bounds("rum") for window in service.board.windows] == [(2, 2), (1, 1)]
        assert service.board.windows[1].counts_from is None


def test_a_day_that_only_a_wrong_clock_saw_leaves_no_peaks(folder):
    with Running(folder, windows=[600]) as service:
        for now in (START, START + YEAR):
            service.restart_at(now)
            service.post(by("tea"))
            run_for(service, 900)
        for _ in range(2):
            service.restart_at(START + HOUR)
            assert [figures[0] for figures, _ in service.board.windows[0]._sink.peaks.rows()] == [START // DAY]


def test_the_buckets_from_before_a_jump_leave_the_disk_after_an_hour_of_running(folder):
    with Running(folder, windows=[600]) as service:
        for _ in range(MOST_JUMPS + 2):
            service.post(by("tea"))
            service.restart_at(service.now + DAY)
        run_for(service, HOUR - 300)
        assert (service.counts(), stored_buckets(service)) == ({}, MOST_JUMPS)
        run_for(service, 300)
        assert stored_buckets(service) == 0


@pytest.mark.parametrize("error", [YEAR, -YEAR])
def test_no_post_is_taken_until_a_jump_is_on_disk(folder, error):
    with Running(folder, **WINDOWS) as service:
        service.post(by("before"))
        service.board.between_posts(lambda ledger: ledger.checkpoint())
        for now in (START + error, START + 60):
            with mock.patch.object(Store, "put_state", side_effect=sqlite3.OperationalError("disk is full")):
                service.now = now
                with pytest.raises(UnavailableError, match="disk is full"):
                    service.post(by("refused"))
            service.post(by("taken"))
        service.restart_at(service.now, crash=True)
        assert service.counts() == service.counts(last=DAY) == {"before": 1, "taken": 2}
