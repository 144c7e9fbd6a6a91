"""What leaves a history, and what must not: under a wrong clock, and as groups come and go."""

import contextlib

import pytest
from history.pasts import DAY, HOUR
from server.ledgers import START, Books
from server.running import YEAR, Running

from countmin import History
from countmin.history import base, group_names
from countmin.server.boards import answering
from countmin.server.boards.errors import ConflictError
from countmin.timeline import questions
from countmin.timeline.query import Query

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NOON = 1_700_049_600


@pytest.fixture
def set_clock(monkeypatch):
    def set_to(second):
        for module in ("countmin._kernel.core.clock", base.__name__):
            monkeypatch.setattr(f"{module}.now", lambda: second)
        return second

    return set_to


def add(folder, second):
    with History(folder, timezone="UTC", keep="7d") as history:
        history.add("tea", at=second)
    return history


@pytest.mark.parametrize("error", [3 * DAY, 400 * DAY, -400 * DAY, 12 * HOUR - 60 + 400 * DAY])
def test_a_clock_that_is_wrong_for_less_than_a_day_erases_nothing(tmp_path, set_clock, error):
    for day in range(7):
        add(tmp_path, set_clock(NOON + day * DAY))
    for hours in (0, 1, 23):
        add(tmp_path, set_clock(NOON + 6 * DAY + error + hours * HOUR))
    history = add(tmp_path, set_clock(NOON + 7 * DAY))
    assert [point.count for point in history.series("tea", since=NOON - 12 * HOUR)] == [1] * 8
    assert [point.count for point in history.series("tea", step="1h", day="2023-11-15")].count(1) == 1
    assert history.estimate("tea", last="2d") == 2


def test_days_expire_once_a_new_time_has_lasted_for_a_day(tmp_path, set_clock):
    add(tmp_path, set_clock(NOON))
    assert [add(tmp_path, set_clock(NOON + 30 * DAY + hours * HOUR)).total for hours in (0, 23, 24)] == [2, 3, 3]


def test_days_expire_for_a_writer_that_comes_once_a_week(tmp_path, set_clock):
    assert [add(tmp_path, set_clock(NOON + week * 7 * DAY)).total for week in range(6)] == [1, 2, 3, 3, 3, 3]


def test_it_counts_again_after_a_wrong_clock_has_lasted(tmp_path, set_clock):
    for day in (0, 400, 401, 402, 1, 2):
        history = add(tmp_path, set_clock(NOON + day * DAY))
    assert (history.late, history.estimate("tea", last="2d")) == (0, 2)


def test_a_board_whose_clock_is_a_year_ahead_keeps_its_history(tmp_path):
    with contextlib.closing(Books(tmp_path, keep=30 * DAY, timezone="UTC")) as books:
        books.post("tea")
        books.ledger.checkpoint(clear=True)
        true_time = books.now
        books.restart(365 * DAY)
        assert books.post([{"key": "ahead"}, {"key": "tea", "time": true_time}]).accepted == 2
        books.ledger.checkpoint(clear=True)
        books.wait(-365 * DAY)
        assert answering.answer(books.board, questions.counts, Query(2 * DAY), keys=["tea"])[0].count == 2
        books.post("tea")
        assert answering.answer(books.board, questions.counts, Query(2 * DAY), keys=["tea"])[0].count == 3


@pytest.mark.parametrize("at_once", [False, True])
def test_expired_groups_free_their_places(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(group_names, "MOST_GROUPS", 25)
    history, rows = History(tmp_path, timezone="UTC", keep="2d", memory="64KiB"), []
    for day in range(20):
        rows += [(day * DAY, f"{day} {number}") for number in range(4)]
        rows += [(day * DAY, "always"), (max(day - 1, 0) * DAY, f"{day} late")]
    for batch in [rows] if at_once else [rows[first : first + 6] for first in range(0, len(rows), 6)]:
        history.update(["tea"] * len(batch), at=[row[0] for row in batch], groups=[row[1] for row in batch])
    expected = {group: 1 for second, group in rows if second >= 17 * DAY} | {"always": 3}
    assert history.groups() == expected
    assert history._writer.groups.size <= 26
    history.close()
    assert history.groups() == expected


def test_a_board_that_is_full_of_groups_takes_new_ones_when_theirs_have_expired(tmp_path, monkeypatch):
    monkeypatch.setattr(group_names, "MOST_GROUPS", 3)
    with contextlib.closing(Books(tmp_path, keep=DAY, timezone="UTC")) as books:
        books.post([{"key": "tea", "group": group} for group in "abc"])
        books.wait(DAY)
        with pytest.raises(ConflictError, match="one too many"):
            books.post([{"key": "tea", "group": "d"}])
        books.wait(DAY)
        books.post([{"key": "tea", "group": "d"}])
        books.restart()
        assert [each.group for each in answering.answer(books.board, questions.groups, Query())] == ["d"]


def test_a_second_start_of_a_board_a_year_ahead_erases_nothing(tmp_path):
    with Running(tmp_path / "data", keep=7 * DAY, timezone="UTC") as service:
        service.post([{"key": "tea"}])
        service.restart_at(START + YEAR)
        service.post([{"key": "ahead"}])
        service.board.between_posts(lambda ledger: ledger.checkpoint(clear=True))  # saves the doubted clock
        service.set_clock(START + 60)
        service.set_clock(START + DAY + 60)
        service.post([{"key": "milk"}])  # which ends the doubt, but only in the journal
        service.restart_at(service.now + YEAR, crash=True)
        service.restart_at(START + DAY + 120)
        assert service.counts(last=5 * DAY) == {"tea": 1, "milk": 1}
