"""A board with a history."""

import contextlib
import csv
import random
import shutil
import time
import warnings
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from history.pasts import DAY, HOUR, Truth
from server.ledgers import START, Books
from server.senders import send
from server.servers import refusal

from countmin import Client, History
from countmin.history.folder import HistoryFolder
from countmin.server.boards import answering, ledger
from countmin.server.boards.errors import UnavailableError
from countmin.server.boards.hidden import Hidden, Term
from countmin.storage.offsets import Offsets
from countmin.timeline import questions
from countmin.timeline.query import Query

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ZONE = "Asia/Kathmandu"
KEEP = ("--keep", "30d", "--timezone", ZONE)
OFFSETS = Offsets("kafka/cluster/searches", "id", {0: 7, 1: 2})
GOLDEN = Path(__file__).parent / "folders"


def no_space(*_):
    raise OSError(28, "No space left on device")


def past_counts(books, last=20 * DAY, group=None):
    top = answering.answer(books.board, questions.top, Query.of(last, group=group), n=100)
    return {entry.key: entry.count for entry in top}


@pytest.mark.parametrize("seed", range(4))
def test_restarts_and_a_full_disk_lose_and_double_nothing(folder, monkeypatch, seed):
    monkeypatch.setattr(ledger, "KEPT_LIMIT", 20_000)
    chance, events = random.Random(seed), []
    with contextlib.closing(Books(folder, keep=30 * DAY, timezone=ZONE)) as books:
        for _ in range(50):
            new = [
                (f"k{chance.randrange(9)}", 1, books.now - chance.choice([0, 0, 0, 5000, 3 * DAY]), user, group)
                for user, group in zip(
                    chance.choices([None, "ann", "bob"], k=20), chance.choices([None, "a"], k=20), strict=True
                )
            ]
            events += new
            full_disk = mock.patch.object(HistoryFolder, "write", no_space)
            with full_disk if chance.random() < 0.2 else contextlib.nullcontext():
                books.post([dict(zip(("key", "count", "time", "user", "group"), event, strict=True)) for event in new])
                books.wait(chance.choice([0, 60, HOUR]))
            if chance.random() < 0.3:
                books.restart()
            elif books.ledger.history.failure:
                with pytest.raises(UnavailableError, match="No space left"):
                    past_counts(books)
                books.ledger._next_catch_up = 0
                books.wait(0)
            for group in (None, "a"):
                assert past_counts(books, group=group) == Truth(ZONE, events).counts(0, books.now + DAY, group)


def test_it_counts_again_when_a_clock_that_was_far_ahead_is_put_right(folder):
    with contextlib.closing(Books(folder, keep=30 * DAY, timezone=ZONE)) as books:
        books.wait(400 * DAY)
        books.post("ahead")
        books.wait(-400 * DAY)
        books.post("tea")
        for _ in range(2):
            assert past_counts(books) == {"tea": 1}
            books.restart()


def test_an_older_copy_of_the_history_is_refused(folder, tmp_path):
    with contextlib.closing(Books(folder, keep=9 * DAY)) as books:
        shutil.copytree(folder / "history", tmp_path / "copy")
        books.post("tea")
        books.ledger.checkpoint(clear=True)
    shutil.rmtree(folder / "history")
    shutil.copytree(tmp_path / "copy", folder / "history")
    with pytest.raises(ValueError, match="is an older copy"):
        Books(folder)
    shutil.rmtree(folder / "history")
    with contextlib.closing(Books(folder)) as books:
        assert "the history was added at" in answering.answer(books.board, questions.top, Query(DAY), n=1).remarks[0]


def write_sample(folder):
    """Stored buckets with hidden keys, saved users and days, and a journal that is ahead of all three.

    From format 4 on, the journal also has a sketch, and there are offsets.
    """
    with contextlib.closing(Books(folder, keep=9 * DAY, timezone=ZONE)) as books:
        books.ledger.hide(Hidden([Term("spam", "word")]))
        for user in ("ann", "bob", "cy"):
            events = [{"key": key, "user": user, "group": "north"} for key in ("tea", "a spam")]
            books.post([*events, *events, {"key": "old", "count": 2, "time": START - 2 * DAY}])
            if user != "cy":
                books.ledger.checkpoint(clear=user == "ann")
        (window := books.empty_like()).add("rum", 2, at=START)
        books.merge(window, [OFFSETS])


@pytest.mark.parametrize("sample", ["format-3", "format-4", "a new one"])
def test_a_folder_with_a_history_opens_whole(folder, sample):
    write_sample(folder) if sample == "a new one" else shutil.copytree(GOLDEN / sample, folder)
    merged, offsets = ({}, None) if sample == "format-3" else ({"rum": 2}, OFFSETS)
    with contextlib.closing(Books(folder)) as books:
        assert books.post([{"key": "tea", "user": user} for user in ("ann", "bob", "cy")]).repeats == 3
        assert (books.counts(), books.window.bounds("a spam")) == ({"tea": 3} | merged, (3, 3))
        assert past_counts(books, 5 * DAY) == {"tea": 3, "old": 6} | merged
        assert past_counts(books, 5 * DAY, "north") == {"tea": 3}
        assert books.ledger.store.offsets(OFFSETS.source) == offsets


def days_ago(days, hour=12):
    return (datetime.now(ZoneInfo(ZONE)) - timedelta(days)).replace(hour=hour, minute=0, second=0, microsecond=0)


@pytest.fixture
def server(serve):
    server = serve(*KEEP)
    rows = [
        ("tea", 5, 3, 9, "north"),
        ("=milk", 3, 3, 9, "south"),
        ("tea", 1, 3, 20, None),
        ("=milk", 7, 2, 0, "north"),
    ]
    events = [
        {"key": key, "count": count, "time": days_ago(days, hour).isoformat(), "group": group}
        for key, count, days, hour, group in [*rows, ("ancient", 1, 40, 0, None)]
    ]
    assert server.post([*events, {"key": "now"}]).json() == {"accepted": 5, "late": 1, "future": 0}
    return server


def test_questions_about_the_past(server, folder):
    day = str(days_ago(3).date())
    for _ in range(2):
        assert (server.counts(), server.counts(last="7d")) == ({"now": 1}, {"=milk": 10, "tea": 6, "now": 1})
        assert (server.counts(day=day), server.counts(group="north")) == (
            {"tea": 6, "=milk": 3},
            {"=milk": 7, "tea": 5},
        )
        found = server.get("/count", key="tea", since=f"{day}T20:10", until=f"{day}T20:20")
        assert "whole hours" in found.pop("remarks")[0]
        assert found == {
            "total": 1,
            "upper": 1,
            "key": "tea",
            "count": 1,
            "lower": 1,
            "start": f"{day}T20:00:00+05:45",
            "end": f"{day}T21:00:00+05:45",
        }
        assert [point["rank"] for point in server.get("/series", key="=milk", since=day)["series"]][:3] == [2, 1, None]
        assert len(server.get("/series", key="tea", day=day)["series"]) == 24
        assert server.get("/groups", last="7d")["groups"] == [
            {"group": "north", "total": 12},
            {"group": "south", "total": 3},
        ]
        assert server.counts(last="7d", prefix="t") == {"tea": 6}
        assert server.get("/top", last="20d")["counts_from"] == f"{day}T00:00:00+05:45"
        server.crash_and_restart()
    server.stop()
    assert History(folder / "history").most_common(day=day) == [("tea", 6), ("=milk", 3)]


def test_lists_leave_hidden_keys_out(server):
    table = server.request("GET", "/lists", params={"last": "5d", "n": 1, "format": "csv"}).text
    assert [(row["key"], row["count"]) for row in csv.DictReader(table.splitlines())] == [
        ("tea", "6"),
        ("'=milk", "7"),
        ("now", "1"),
    ]
    server.put("/hidden", ["tea"])
    first, *_ = server.get("/lists", last="5d", n=1)["lists"]
    assert (first["total"], first["entries"]) == (9, [{"key": "=milk", "count": 3, "lower": 3, "certain": True}])
    assert server.get("/series", key="=milk", last="5d")["series"][0]["rank"] == 1


@pytest.mark.parametrize(
    ("path", "status", "reason"),
    [
        ("/top?day=monday", 400, "is no date"),
        ("/top?day=today&last=1h", 400, "give only one"),
        ("/lists?step=5m&last=3d", 400, "1h, 1d or 1w"),
        ("/lists?step=1h&n=10000", 413, "ask for fewer"),
        ("/boards/plain/top?group=north", 400, "this board has none"),
        ("/boards/plain/top?last=2d", 400, "keep a history"),
    ],
)
def test_bad_questions(server, path, status, reason):
    server.put("/boards/plain", {})
    reply = server.request("GET", path)
    assert (reply.status_code, reason in reply.json()["error"]) == (status, True)


def test_groups_need_a_history_and_room(server):
    server.put("/boards/plain", {})
    assert server.post([{"key": "tea", "group": "north"}], board="plain").status_code == 400
    assert server.post([{"key": "tea", "group": group} for group in range(10_000)]).status_code == 409
    assert server.post([{"key": "tea", "group": "x" * 2000}]).status_code == 400
    assert server.post([{"key": "tea", "group": 7}]).status_code == 200
    assert (server.counts(group="7"), server.counts()) == ({"tea": 1}, {"now": 1, "tea": 1})


def test_a_board_that_exists_gains_a_history(serve, folder):
    server = serve("--window", "1h", "--window", "1d")
    server.post(b"before")
    with Client(server.url, "") as client:
        assert client.configure(keep="9d", timezone=ZONE)["keep"] == "9d"
        client.update(["after", "after"], groups=["north", None])
        with pytest.warns(UserWarning, match="the history was added at"):
            assert client.most_common(last="2d") == [("after", 2)]
        assert len(client.top(since=time.time() - 2 * HOUR)) == 2  # a window that has it all answers
        client.add("old", at=days_ago(5))
        assert client.estimate("old", since=days_ago(5).replace(tzinfo=None), until=days_ago(5, 13)) == 1
        client.configure(keep="2d")
        assert [ranking.total for ranking in client.rankings(last="9d") if ranking.total] == [2]
        assert (client.groups(), client.series("after", step="1d")[-1].rank) == ({"north": 1}, 1)
    server.stop()
    assert f"was made with --timezone {ZONE}, not UTC" in refusal("--data", folder, "--timezone", "UTC")


def test_send_by_group_in_the_zone_of_the_board(serve, tmp_path):
    server, day = serve(*KEEP), days_ago(2).date()
    rows = [
        (f"{day} 00:{minute:02}", "tea", *rest) for minute, rest in enumerate(["an", "an", "as", ("", "n"), ("b", "")])
    ]
    (tmp_path / "a.csv").write_text("t,q,u,r\n" + "".join(",".join(row) + "\n" for row in rows))
    send(server.url, tmp_path / "a.csv", "-k", "q", "-t", "t", "--user", "u", "--by", "r")
    assert server.counts(since=str(day), until=f"{day}T01:00") == {"tea": 3}
    assert Counter({row["group"]: row["total"] for row in server.get("/groups")["groups"]}) == {"n": 2, "s": 1}


def test_a_term_is_previewed_on_a_past_day(server):
    day = str(days_ago(3).date())
    assert [entry["key"] for entry in server.get("/hidden/preview", term="ilk", day=day)["entries"]] == ["=milk"]
    assert server.get("/hidden/preview", term="ilk", day=day, group="north")["entries"] == []


def test_the_folder_of_a_running_board_says_up_to_when_it_counts(folder):
    for posts in (1, 2):
        with contextlib.closing(Books(folder, keep=9 * DAY, timezone="UTC")) as books:
            books.wait(60)
            books.post("tea")
            with pytest.warns(UserWarning, match="only what its board had received by 2023-11-14T22:1"):
                assert History(folder / "history")["tea"] == posts - 1
            assert not answering.answer(books.board, questions.top, Query(day="today"), n=1).remarks
            books.ledger.checkpoint(clear=True)
        with warnings.catch_warnings(action="error"):
            assert History(folder / "history")["tea"] == posts
