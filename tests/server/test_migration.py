"""Folders that release 0.1 wrote open whole.

Each of `format-1-stopped` and `format-1-killed` has what that release answered just before it ended, and its snapshot.
The second was left by `kill -9`, with all its content in SQLite's log.
"""

import contextlib
import itertools
import json
import os
import shutil
import sqlite3
from datetime import datetime
from functools import partial
from pathlib import Path
from unittest import mock

import msgspec
import pytest
from server.ledgers import START, Books
from server.running import DAY, YEAR, Running

from countmin import Trending
from countmin.server.boards import answering, store
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import FORMAT, PublicList, PublicListAsked, SettingsAsked
from countmin.server.boards.writer import NumberedPost
from countmin.server.http.bodies import Form, open_body
from countmin.timeline import questions
from countmin.timeline.encoding import Notation
from countmin.timeline.query import Query
from countmin.trending import saved_ring

GOLDEN = Path(__file__).parent / "folders"
RETRY = b'[{"key": "tea"}, {"key": "old", "time": 0}, {"key": "ahead", "time": 1e12}]'


@pytest.fixture(params=["format-1-stopped", "format-1-killed"])
def released(request, folder):
    shutil.copytree(GOLDEN / request.param, folder)
    return json.loads((folder / "answers.json").read_text())


@contextlib.contextmanager
def default_board(folder, released, **options):
    with Boards(folder, SettingsAsked(**options), clock=lambda: released["time"]) as boards:
        boards.open()
        yield boards[DEFAULT]


def counts_of(data):
    """A snapshot's parameters and buckets, without its surges."""
    window = Trending.from_bytes(data)
    return window.stats(), window.rules, b"".join(saved_ring.dump(window._sink, window.clock, window._span_to_save))


def in_any_zone(answer, names):
    times = ("start", "end")
    return {name: datetime.fromisoformat(answer[name]) if name in times else answer[name] for name in names}


def assert_whole(folder, released):
    with default_board(folder, released) as board:
        assert counts_of(board.windows[0].to_bytes()) == counts_of((folder / "snapshot.cms").read_bytes())
        top = questions.top.form.to_json(answering.answer(board, questions.top, Query(), n=100), Notation())
        assert in_any_zone(top, released["top"]) == in_any_zone(released["top"], released["top"])
        spikes, names = msgspec.to_builtins(answering.spikes(board, Query())), ("key", "start", "count")
        listed = released["spikes"]["current"] + released["spikes"]["recent"]  # it had each surge in one of the two
        assert [in_any_zone(each, names) for each in spikes["recent"]] == [in_any_zone(each, names) for each in listed]
        retry = board.post(partial(open_body, bytearray(RETRY), Form(is_json=True)), b"receipt").result()
        assert retry == ((1, 1, 1, None), True)


def test_a_released_folder_gives_the_answers_that_it_gave(folder, released):
    for _ in range(2):
        assert_whole(folder, released)
        assert json.loads((folder / "settings.json").read_text())["format"] == FORMAT


def killed_at_each_step(folder, now, tmp_path):
    """A copy of the folder for each statement of its first start, as a kill at that statement leaves it."""

    def migrate_until(step, copy):
        steps, connect = itertools.count(), store.connect

        def die_at_the_step(*_):
            if next(steps) == step:
                os._exit(9)

        def traced(path):
            connection = connect(path)
            connection.execute("PRAGMA cache_size = 1")  # so that the open transaction reaches the log
            connection.set_trace_callback(die_at_the_step)
            return connection

        with mock.patch.object(store, "connect", traced), default_board(copy, {"time": now}):
            os._exit(0)

    for step in itertools.count():
        copy = shutil.copytree(folder, tmp_path / str(step))
        if not (child := os.fork()):
            try:
                migrate_until(step, copy)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        yield copy
        if status != 9:
            assert (status, step > 15) == (0, True)
            return


def test_a_kill_at_any_step_of_the_migration_loses_nothing(folder, released, tmp_path):
    for copy in killed_at_each_step(folder, released["time"], tmp_path):
        assert_whole(copy, released)


def test_a_kill_at_any_step_from_format_2_loses_nothing(tmp_path):
    for copy in killed_at_each_step(GOLDEN / "format-2", START, tmp_path):
        with contextlib.closing(Books(copy)) as books:
            assert books.counts() == {"surge": 900, "tea": 452, "北京": 8}
        assert json.loads((copy / "settings.json").read_text())["format"] == FORMAT


def test_a_kill_at_any_step_from_format_4_loses_nothing(folder, tmp_path):
    with (
        contextlib.closing(sqlite3.connect(shutil.copytree(GOLDEN / "format-4", folder) / "events.sqlite")) as old,
        old,
    ):
        old.execute("INSERT INTO receipts VALUES (NULL, ?, ?, 0, 3, 2, 0, 1)", (b"receipt", b"digest"))
    for copy in killed_at_each_step(folder, START, tmp_path):
        with contextlib.closing(Books(copy)) as books:
            assert books.counts() == {"tea": 3, "rum": 2}
            assert books.ledger.store.receipt(b"receipt") == (b"digest", (3, 2, 0, 1), None)
        assert json.loads((copy / "settings.json").read_text())["format"] == FORMAT


def write_sample_5(path):
    """What format 5 adds: a jump on trial, a sender's receipt, a late user in the journal, and a strict public list."""
    with Running(path, windows=[600], memory=40_000, keep=DAY, timezone="UTC", public=PublicListAsked(9, 2)) as service:
        service.post([{"key": "tea", "user": user} for user in ("ann", "bo")], b"receipt")
        service.restart_at(START + YEAR)
        service.post([{"key": "rum", "user": "ann"}, {"key": "old", "user": "bo", "time": 0}], NumberedPost(b"a", 7))
        service.crash()


@pytest.mark.parametrize("sample", ["format-5", "a new one"])
def test_a_folder_of_format_5_opens_whole(folder, sample):
    write_sample_5(folder) if sample == "a new one" else shutil.copytree(GOLDEN / sample, folder)
    with Running(folder, memory=None) as service:
        assert service.post([{"key": "tea", "user": user} for user in ("ann", "bo")], b"receipt").replayed
        with pytest.raises(ValueError, match="after its sender's post 7"):
            service.post([], NumberedPost(b"a", 6))
        assert service.post([{"key": key, "user": "ann"} for key in ("tea", "rum")]).tally.repeats == 2
        assert (service.counts(), service.counts(day="today")) == ({"tea": 2, "rum": 1}, {"tea": 2, "rum": 1})
        assert service.board.settings.public == PublicList(9, 2, require_user=True)


@pytest.mark.parametrize(("stored", "in_effect"), [(600, None), (60, 60)])
def test_format_2_keeps_its_hidden_terms_and_a_once_per_of_its_own(folder, stored, in_effect):
    settings = shutil.copytree(GOLDEN / "format-2", folder) / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"once_per": stored, "hidden": ["ＴＥ", "京"]}))
    with contextlib.closing(Books(folder)) as books:
        for _ in range(2):
            assert (books.settings.once_per, books.counts()) == (in_effect, {"surge": 900})
            assert books.window.bounds("tea") == (452, 452)
            books.wait(0)
            books.restart()


def test_the_first_start_that_gives_the_new_options_settles_them(folder, released):
    assert_whole(folder, released)
    with default_board(folder, released, windows=[40, 600], normalize=True, once_per=5) as board:
        info = answering.info(board)
    assert (info.windows, info.normalize, info.once_per, list(info.counts_from)) == (
        ["40s", "10m"],
        True,
        "5s",
        ["10m"],
    )
    with pytest.raises(ValueError, match="--once-per 5s, not 6s"), default_board(folder, released, once_per=6):
        pass


def test_a_released_folder_without_its_log_is_refused(folder):
    shutil.copytree(GOLDEN / "format-1-killed", folder, ignore=shutil.ignore_patterns("*-wal"))
    with pytest.raises(ValueError, match="its log was lost"):
        Books(folder)


def test_a_released_folder_that_cannot_be_read_stays_in_its_format(folder, released):
    with contextlib.closing(sqlite3.connect(folder / "events.sqlite")) as database, database:
        database.execute("UPDATE journal SET data = x'c1' WHERE bucket IS NULL")
    with pytest.raises(ValueError, match="cannot open"):
        Books(folder, now=released["time"])
    assert json.loads((folder / "settings.json").read_text())["format"] == 1


@pytest.mark.parametrize("golden", ["format-1", "format-2"])
def test_a_folder_of_every_format_opens(golden, folder):
    """Each holds stored buckets, a spike, both kinds of journal row, a receipt and tallies."""
    shutil.copytree(GOLDEN / golden, folder)
    with contextlib.closing(Books(folder)) as books:
        assert books.counts() == {"surge": 900, "tea": 452, "北京": 8}
        assert (books.window.late, books.window.future, books.window.end) == (1, 1, START + 60)
        assert [spike.key for spike in books.spikes().recent] == ["surge"]
        assert books.ledger.store.receipt(b"receipt").tally == (1, 1, 1, None)


def test_a_surge_that_was_running_in_release_0_2_goes_on(folder):
    shutil.copytree(GOLDEN / "format-2-surging", folder)
    with contextlib.closing(Books(folder)) as books:
        assert (books.counts()["flood"], books.rows("peaks")) == (4 * 900 + 6 * 10, 0)
        for minute in range(1, 17):
            books.restart(60)
            books.post([{"key": "k0", "count": 50}, {"key": "flood", "count": 900 if minute < 13 else 10}])
        (surge,) = books.window.surges()
        assert (surge.key, surge.expected, surge.since, surge.end) == ("flood", 10, START - 180, START + 13 * 60)
        assert (surge.peak, surge.total) == (900, 16 * 900)
