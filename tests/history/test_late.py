"""Events that wait for their hours: every answer has them, and no question writes."""

import contextlib
import gc
import random
from unittest import mock

import pytest
from history.pasts import DAY, HOUR, Truth, add_all, events_over
from server.ledgers import Books
from streams import check_ranking, zipf

from countmin import History
from countmin.history import late_counts, writer
from countmin.history.backlog import Backlog
from countmin.history.folder import HistoryFolder
from countmin.server.boards import answering, past
from countmin.timeline import questions
from countmin.timeline.query import Query

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ZONE, START = "Asia/Kathmandu", 1_700_000_000


@contextlib.contextmanager
def writing_nothing():
    with (
        mock.patch.object(HistoryFolder, "write", side_effect=AssertionError),
        mock.patch.object(HistoryFolder, "_remove", side_effect=AssertionError),
        mock.patch.object(Backlog, "put", side_effect=AssertionError),
    ):
        yield


def check_exactly(history, events):
    truth = Truth(ZONE, events)
    for group in (None, "north"):
        for ranking in history.rankings(1000, group=group) + history.rankings(1000, "2d", step="1h", group=group):
            counts = truth.counts(ranking.start, ranking.end, group)
            assert {entry.key: (entry.lower, entry.count) for entry in ranking} == {
                key: (count, count) for key, count in counts.items()
            }
    assert history.total == truth.counts(0, 2**40).total()
    assert history.groups() == {group: truth.counts(0, 2**40, group).total() for group in ("north", "south")}


@pytest.mark.parametrize("seed", range(3))
def test_waiting_events_are_in_every_answer_in_memory_and_on_disk(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(writer, "MOST_WAITING", 0)  # each new hour moves them to the temporary file
    events, history = events_over(START, 4, 900, seed), History(tmp_path, timezone=ZONE)
    for stop in (300, 600, 900):
        add_all(history, events[stop - 300 : stop])
        with writing_nothing():
            check_exactly(history, events[:stop])
        history._commit(patience=0)
        assert list(tmp_path.glob("waiting.*"))
        with writing_nothing():
            check_exactly(History(tmp_path), events[:stop])
        if random.Random(seed + stop).random() < 0.5:
            history._drop_changes()
    add_all(history, events[:1])
    history.close()
    assert not list(tmp_path.glob("waiting.*"))
    check_exactly(history, [*events, events[0]])


def test_bounds_hold_when_more_waits_than_a_question_has_room_for(tmp_path, monkeypatch):
    monkeypatch.setattr(late_counts, "_ALL_TRACKERS", 1)
    history, keys = History(tmp_path, timezone="UTC"), zipf(30_000, 5000, 0)
    events = [("new", 1, 9 * DAY, None, None), *((key, 1, n % 3 * DAY, None, None) for n, key in enumerate(keys))]
    add_all(history, events)
    truth = Truth("UTC", events).counts(0, 10 * DAY)
    check_ranking(history.top(10), truth)
    found = history.look_up(*truth)
    assert all(lower <= truth[key] <= upper for key, _, lower, upper in found)
    assert any(lower < upper for _, _, lower, upper in found)


def test_a_board_that_is_out_of_time_counts_only_the_late_events_that_it_may_not_store(tmp_path, monkeypatch):
    monkeypatch.setattr(past, "SETTLING_SECONDS", 0)
    with contextlib.closing(Books(tmp_path, keep=9 * DAY, timezone=ZONE)) as books:
        books.post("now")
        late = [{"key": "tea", "time": books.now - hours * HOUR, "user": hours, "group": "a"} for hours in range(1, 6)]
        waiting = []
        for _ in range(2):
            books.post(late)
        for hours in (4, 3, 2, 1, 0):
            monkeypatch.setattr(writer, "MOST_LEFT_WAITING", hours * 2 * 56)  # two events in each
            books.post("now")
            books.ledger.checkpoint(clear=True)
            books.restart()
            with writing_nothing():
                (found,) = answering.answer(books.board, questions.counts, Query(2 * DAY, group=b"a"), keys=["tea"])
                assert found.count == 5
            waiting.append(len(books.ledger.history._writer.backlog.sizes))
        assert waiting == [4, 3, 2, 1, 0]


def test_a_history_that_is_collected_in_a_cycle_flushes_the_events_in_its_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_WAITING", 0)
    history = History(tmp_path, timezone="UTC")
    for hour in (5, 1, 6, 2, 7):
        history.add("tea", at=hour * 3600)
    history.cycle = history
    del history
    gc.collect()
    assert History(tmp_path)["tea"] == 5
