"""One user adds one to a key in every window, through restarts."""

import contextlib
import random
import re
import subprocess
import sys
from collections import Counter

import pytest
from server.ledgers import START, Books
from server.servers import PATIENCE

from countmin import Client
from countmin.server.boards import ledger
from countmin.server.boards.errors import InvalidError

HOUR, DAY = 3600, 86400


def sent_by(users, key="tea"):
    return [{"key": key, "user": user} for user in users]


def test_a_bot_counts_once_in_each_window(folder):
    with contextlib.closing(Books(folder, windows=[HOUR, DAY, 7 * DAY])) as books:
        for step in range(200):
            books.post(sent_by(["bot"] * 5, "followers") + sent_by(range(100)) * (step == 190))
            books.restart(50 * 60) if step % 40 == 0 else books.wait(50 * 60 * (step < 199))
        assert [window["followers"] <= 1 for window in books.ledger.windows] == [True] * 3
        assert books.ledger.windows[-1].most_common() == [("tea", 100), ("followers", 1)]


@pytest.mark.parametrize("saved", [False, True])
def test_a_restart_counts_nobody_again(folder, monkeypatch, saved):
    monkeypatch.setattr(ledger, "KEPT_LIMIT", 1 if saved else 1 << 30)
    monkeypatch.setattr(ledger, "KEPT_SECONDS", 0 if saved else 1e9)
    with contextlib.closing(Books(folder)) as books:
        for round in range(3):
            assert books.post(sent_by(range(1000))).repeats == 1000 * (round > 0)
            books.wait(60)
            assert (books.rows("journal") == 0) == saved
            books.restart()
        assert books.counts() == {"tea": 1000}


def test_a_backfill_takes_no_room_from_the_users_of_a_short_window(folder):
    with contextlib.closing(Books(folder, windows=[600, DAY])) as books:
        books.post(sent_by(["ann"]))
        size, old = books.window.users.nbytes, [event | {"time": books.now - HOUR} for event in sent_by(range(3000))]
        assert [books.post(old).repeats for _ in range(2)] == [0, 3000]
        for _ in range(2):
            assert books.window.users.nbytes == size
            assert [window["tea"] for window in books.ledger.windows] == [1, 3001]
            books.restart()


@pytest.mark.parametrize("options", [{}, {"keep": 9 * DAY}, {"once_per": 600, "normalize": True}])
@pytest.mark.parametrize("hours", [3, 30])
def test_a_backlog_counts_as_it_did_live(tmp_path, hours, options):
    chance, end = random.Random(hours), START + hours * HOUR
    minutes = [
        [{"key": chance.choice("ab "), "user": chance.randrange(40), "time": at + second} for second in range(6)]
        for at in range(START, end, 60)
    ]
    primary, standby = Books(tmp_path / "1", [HOUR], **options), Books(tmp_path / "2", [HOUR], now=end, **options)
    with contextlib.closing(primary), contextlib.closing(standby):
        for events in minutes:
            primary.now += 60
            primary.post(events)
        backlog = [event for events in minutes for event in events]
        for start in range(0, len(backlog), 1000):
            with pytest.raises(InvalidError):  # such a post leaves no trace
                standby.post([*backlog[start : start + 1000], {"key": "a", "count": -1}])
            standby.post(backlog[start : start + 1000])
            standby.restart()
        exact, counted_at = Counter(), {}
        for key, user, at in map(dict.values, backlog):
            if at - counted_at.get((key, user), 0) >= options.get("once_per", HOUR):
                counted_at[key, user] = at
                exact[key] += at >= end - 59 * 60 and not (key == " " and "normalize" in options)
        assert standby.counts() == primary.counts() == +exact


def test_users_stay_known_after_the_clock_went_back_and_a_kill(folder):
    with contextlib.closing(Books(folder)) as books:
        books.post(sent_by(["ann"]))
        books.ledger.checkpoint(clear=True)
        books.wait(-DAY)
        books.restart()
        assert (books.post(sent_by(["ann"])).repeats, books.counts()) == (1, {"tea": 1})


def test_a_post_that_is_refused_leaves_no_user_behind(serve):
    server = serve()
    assert server.post([*sent_by(range(30_000)), {"key": "tea", "count": -1}]).status_code == 400
    assert server.post(sent_by(range(30_000))).json()["accepted"] == 30_000


def test_no_user_is_on_the_disk_and_a_damaged_filter_is_refused(folder):
    with contextlib.closing(Books(folder, keep=9 * DAY)) as books:
        books.post(sent_by(["ann@example.com"]))
        assert not any(b"example" in file.read_bytes() for file in folder.rglob("*") if file.is_file())
        books.ledger.checkpoint(clear=True)
    (file,) = folder.glob("users-*")
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(ValueError, match=f"{file.name} is damaged"):
        Books(folder)


def test_a_dash_is_no_user(server):
    server.post([*sent_by("-" * 50), {"key": "tea", "user": "-", "count": 2}])
    assert server.counts() == {"tea": 52}


def test_a_filter_that_has_to_forget_says_so(serve):
    server = serve("--window", "1d", "--bucket", "1h", "--memory", "64KiB")
    server.post(sent_by(range(100)))
    assert "once_per" not in server.get("/top")
    server.post(sent_by(range(20_000)))
    for _ in range(2):
        assert [server.get(path)["once_per"] < 60 for path in ("/top", "/count?key=a", "/series?key=a", "/rising")] == [
            True
        ] * 4
        metrics = server.request("GET", "/metrics").text
        assert float(re.search(r'countmin_once_per_seconds{board="default",window="1d"} (\S+)', metrics)[1]) < 60
        assert Client(server.url, "").top().once_per < 60
        server.stop()
        server.start()


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_workers_of_a_pool_lose_no_event(server, start):
    program = f"""
import multiprocessing, countmin
client = countmin.Client({server.url!r}, "", delay="20s")
with multiprocessing.get_context({start!r}).Pool(2) as pool:
    pool.map(client.add, ["tea"] * 1000)
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=PATIENCE)
    assert server.counts() == {"tea": 1000}
