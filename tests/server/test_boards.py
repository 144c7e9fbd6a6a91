"""Boards: making and removing them, their windows, users, normalizing and hidden terms."""

import json
import random
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import Future
from functools import partial
from itertools import pairwise

import pytest
from server.servers import PATIENCE, SLOW, YEAR, refusal

import countmin
from countmin.server.boards import answering
from countmin.server.boards.errors import ConflictError
from countmin.server.boards.limits import MOST_BOARDS
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.bodies import Form, open_body
from countmin.timeline import questions
from countmin.timeline.query import Query

HOUR, DAY = 3600, 86400


def names(server):
    return [board["name"] for board in server.get("/boards")["boards"]]


def test_a_board_is_made_kept_and_removed(server, folder):
    options = {"windows": ["7d", "1h", 86400], "memory": "4MiB", "normalize": True}
    made, again = (server.request("PUT", "/boards/shop", json=options) for _ in range(2))
    assert (made.status_code, again.status_code, server.request("PUT", "/boards/plain").status_code) == (201, 200, 201)
    assert made.json() == {
        "name": "shop",
        "windows": ["1h", "1d", "7d"],
        "memory": 4 << 20,
        "normalize": True,
        "once_per": "1h",
        "buckets": {"1h": "1m", "1d": "15m", "7d": "2h"},
        "counts_from": {},
    }
    for board in ("shop", "default"):
        assert "Idempotent-Replayed" not in server.post(board.encode(), {"Idempotency-Key": "1"}, board).headers
    server.crash_and_restart()
    assert (names(server), server.get("/boards/shop")) == (["default", "plain", "shop"], made.json())
    assert (server.counts(), server.counts("shop"), server.counts("plain")) == ({"default": 1}, {"shop": 1}, {})

    assert [server.request("DELETE", f"/boards/{name}").status_code for name in ("shop", "shop", "default")] == [
        200,
        404,
        409,
    ]
    assert server.post(b"tea", board="shop").status_code == 404
    server.crash_and_restart()
    assert names(server) == ["default", "plain"]
    assert [path.name for path in (folder / "boards").iterdir()] == ["plain"]
    server.put("/boards/shop", {})
    assert server.counts("shop") == {}


@pytest.mark.parametrize(
    ("name", "options", "status", "reason"),
    [
        ("Shop", {}, 400, "a-z, 0-9"),
        ("%2E%2E%2E", {}, 400, "cannot name a board"),
        ("x" * 65, {}, 400, "up to 64"),
        ("x", {"window": "1h"}, 400, "unknown field `window`"),
        ("x", {"windows": "1h"}, 400, "Expected `array"),
        ("x", {"windows": []}, 400, "length >= 1"),
        ("x", {"windows": ["soon"]}, 400, "windows: cannot read the duration 'soon'"),
        ("x", {"windows": [1e-9]}, 400, "at least 1ms"),
        ("x", {"windows": list(range(1, 10))}, 400, "length <= 8"),
        ("x", {"memory": "1kB"}, 400, "memory"),
        ("x", {"once_per": -1}, 400, "once_per: a duration must be above 0"),
        ("x", {"once_per": 1e30}, 400, "once_per"),
        ("x", {"windows": list(range(HOUR, 9 * HOUR, HOUR)), "memory": "20GiB"}, 409, "--total-memory"),
        ("default", {"once_per": 1e308}, 400, "once_per must be from 1ms to 100 years"),
        ("default", {"windows": [1e308]}, 409, "windows 1h, not"),
        ("default", {"windows": ["1d"]}, 409, "windows 1h, not 1d (to add one, name them all)"),
        ("default", {"normalize": True, "once_per": "5m"}, 409, "was made with normalize off"),
        ("x", {"keep": "1h"}, 400, "from 1d to 100 years"),
        ("x", {"keep": "9d", "timezone": "Mars/Olympus"}, 400, "is no time zone"),
        ("x", {"timezone": "UTC"}, 400, "ask for one with keep"),
        ("x", {"public": {"top": 0}}, 400, "public.top"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_options_change_nothing(shared, name, options, status, reason):
    before = shared.get("/boards")
    reply = shared.request("PUT", f"/boards/{name}", json=options)
    assert (reply.status_code, shared.get("/boards")) == (status, before)
    assert reason in reply.json()["error"]


def test_the_number_of_boards_and_their_memory_are_limited(folder):
    with Boards(folder, SettingsAsked(memory=1 << 20), total_memory=MOST_BOARDS * (9 << 20)) as boards:
        boards.open()
        for number in range(1, MOST_BOARDS):
            boards.put(f"b{number}", SettingsAsked(memory=1 << 20))
        with pytest.raises(ConflictError, match="up to 200 boards"):
            boards.put("more", SettingsAsked(memory=1 << 20))
        with pytest.raises(ConflictError, match="needs 2 MiB"):
            boards.put("b1", SettingsAsked([HOUR, DAY]))


def test_last_picks_the_shortest_window_that_covers_it(serve):
    server, now = serve("--window", "1d", "--window", "1h", "--window", "7d"), time.time()
    ages = {"now": 0, "hours": 3 * HOUR, "days": 3 * DAY, "weeks": 14 * DAY}
    reply = server.post([{"key": key, "time": now - age} for key, age in ages.items()])
    assert reply.json() == {"accepted": 3, "late": 1, "future": 0}
    server.crash_and_restart()
    lists = [sorted(server.counts(last=last)) for last in (None, "1h", "4h", "1d", "7d")]
    assert lists == [["now"], ["now"], ["hours", "now"], ["hours", "now"], ["days", "hours", "now"]]
    assert [server.get("/series", key="now", last=last)["bucket"] for last in ("1h", "61m", "2d")] == [60, 900, 7200]
    assert countmin.from_bytes(server.request("GET", "/snapshot?last=7d").content).total == 3


def test_an_added_window_starts_empty_and_says_so(serve, folder):
    server = serve("--window", "1h")
    server.post(b"before")
    added = server.put("/boards/default", {"windows": ["1h", "1d"]})["counts_from"]["1d"]
    server.post(b"after")
    server.crash_and_restart()  # its options name one window of the two
    assert (server.counts(), server.counts(last="1d")) == ({"before": 1, "after": 1}, {"after": 1})
    assert (
        server.get("/top", last="1d")["counts_from"] == server.get("/count", key="k", last="1d")["counts_from"] == added
    )
    assert "counts_from" not in server.get("/top")
    server.kill()
    assert "--normalize off" in refusal("--data", folder, "--normalize")
    assert serve("--window", "1h", "--window", "1d", "--window", "7d").get("/boards/default")["windows"] == [
        "1h",
        "1d",
        "7d",
    ]


def test_a_user_counts_once_and_is_not_stored(serve, folder):
    server, now = serve("--window", "1h", "--window", "1d", "--once-per", "10m"), time.time()
    bot = [{"key": "spam", "user": "user-bot", "time": now - 1500 + second} for second in range(1500)]
    people = [{"key": "tea", "user": f"user-{number}"} for number in range(5)]
    others = [{"key": "tea", "count": 2}, {"key": "tea", "user": ""}, {"key": "tea", "user": "user-0", "time": 0}]
    assert server.post(bot + people + others).json() == {"accepted": 10, "late": 1, "future": 0, "repeats": 1497}
    replies = [server.post(people, {"Idempotency-Key": "again"}).json() for _ in range(2)]
    assert replies == [{"accepted": 0, "late": 0, "future": 0, "repeats": 5}] * 2
    server.crash_and_restart()
    assert server.counts() == server.counts(last="1d") == {"tea": 8, "spam": 3}
    assert not any(b"user-" in path.read_bytes() for path in folder.iterdir())


def test_the_users_of_a_refused_post_are_no_repeats(shared):
    events = [{"key": "mended", "user": user} for user in range(20_000)]
    assert shared.post([*events, {"key": None}]).status_code == 400
    assert shared.post([*events, *[{"key": "huge", "count": 10**16}] * 462]).status_code == 409
    assert shared.post(events).json()["repeats"] == 0


def test_a_normalizing_board_counts_and_finds_one_spelling(serve):
    server = serve("--normalize")
    server.post("iPhone\r\n\nｉｐｈｏｎｅ\n  IPHONE\u200b \n".encode() + b"A\xff")
    assert server.post([{"key": key, "user": "ann"} for key in ("IPhone", "iphone ")]).json()["repeats"] == 1
    server.crash_and_restart()
    assert server.counts() == {"iphone": 4, "a\udcff": 1}
    assert server.get("/count", key="ＩＰＨＯＮＥ").items() >= {"key": "iphone", "count": 4, "lower": 4}.items()
    assert server.get("/series", key="iPhone")["key"] == "iphone"


@pytest.mark.parametrize("last", ["1h", "1d"])
def test_a_snapshot_of_a_normalizing_board_is_asked_and_merged_as_the_board_counts(serve, tmp_path, last):
    def run(*arguments):
        command = [sys.executable, "-m", "countmin", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)

    server = serve("--normalize", "--memory", "1MiB", "--seed", 0)
    server.put("/boards/default", {"windows": ["1h", "1d"]})
    server.post([{"key": "iPhone", "user": "ann"}, {"key": "ＩＰＨＯＮＥ "}])
    (tmp_path / "board.cms").write_bytes(server.request("GET", "/snapshot", params={"last": last}).content)
    assert run("query", "board.cms", " IPhone").stdout == "iphone\t2\t2\t2\n"

    (tmp_path / "rows.csv").write_text(f"query,time,user\nIPHONE,{int(time.time())},bob\n")
    trending = f"trending rows.csv --key query --time time --user user --window {last} --memory 1MiB --save".split()
    assert run(*trending, "same.cms", "--normalize").returncode == run(*trending, "raw.cms").returncode == 0
    assert run("merge", "board.cms", "same.cms", "-o", "both.cms").returncode == 0
    assert run("query", "both.cms", "ｉPhone").stdout == "iphone\t3\t3\t3\n"
    assert "differ in --normalize" in run("merge", "board.cms", "raw.cms", "-o", "mixed.cms").stderr


def test_rising_lists_what_gains(serve):
    server, now = serve(*SLOW), time.time()
    steady = [{"key": f"k{key}", "count": 1000, "time": now - age * YEAR} for key in range(5) for age in range(10)]
    server.post([*steady, {"key": "new", "count": 90}, {"key": "newer", "count": 60}])
    assert [(each["key"], each["count"]) for each in server.get("/rising", n=2)["entries"]] == [
        ("new", 90),
        ("newer", 60),
    ]
    assert "new" not in [each["key"] for each in server.get("/top", n=5)["entries"]]


def test_a_surge_is_listed_once_and_all_traffic_on_request(serve):
    server, now = serve(*SLOW), time.time()
    steady = [{"key": f"k{key}", "count": 100, "time": now - age * YEAR} for key in range(20) for age in range(10)]
    server.post(steady + [{"key": "flood", "count": 9000, "time": now - age * YEAR} for age in range(3)])
    spikes = server.get("/spikes")
    (current,), (recent,) = spikes["current"], spikes["recent"]
    assert (current["key"], current["since"], current["end"]) == ("flood", recent["start"], None)
    assert (recent["end"], recent["rate"], current["start"] > recent["start"]) == (None, 0.0002854, True)
    assert len(server.get("/spikes", total="true")["current"]) == 1  # one key's flood is not all traffic
    server.post([{"key": f"k{key}", "count": 400} for key in range(20)])
    assert {spike["key"] for spike in server.get("/spikes", total="true")["current"]} == {"flood", None}
    assert [spike["key"] for spike in server.get("/spikes")["current"]] == ["flood"]


def test_a_list_that_is_cut_short_says_so(serve):
    server, now = serve(*SLOW), time.time()
    server.post([{"key": "steady", "count": 10**6, "time": now - age * YEAR} for age in range(10)])
    server.post([{"key": f"new {number}", "count": 500} for number in range(answering.MOST_SPIKES + 1)])
    spikes = server.get("/spikes")
    assert (len(spikes["current"]), spikes["capped"]) == (answering.MOST_SPIKES, ["current", "recent"])


def test_hidden_keys_are_counted_and_in_no_list(serve):
    server, now = serve(*SLOW), time.time()
    server.post(
        [{"key": f"k{key}", "count": 100 + key, "time": now - age * YEAR} for key in range(20) for age in range(10)]
    )
    server.post([{"key": f"ＲＵＤＥ {n}", "count": 5000, "time": now - n % 2 * 2 * YEAR} for n in range(60)])
    paths = ("/top", "/rising", "/spikes", "/overview")
    assert all("ＲＵＤＥ" in server.request("GET", path).text for path in paths)
    assert server.put("/hidden", ["Rude", "rude ", "\udcff"]) == ["Rude", "\udcff"]
    for _ in range(2):
        assert not any("ＲＵＤＥ" in server.request("GET", path).text for path in paths)
        top = server.get("/top", n=10)["entries"]
        assert [(entry["key"], entry["certain"]) for entry in top] == [(f"k{key}", True) for key in range(19, 9, -1)]
        server.crash_and_restart()
    assert server.request("PATCH", "/hidden", json={"add": ["k19"], "remove": ["RUDE"]}).json() == ["\udcff", "k19"]
    assert (server.counts()["ＲＵＤＥ 7"], "k19" in server.counts()) == (5000, False)


def test_bad_hidden_terms_leave_the_old_ones(shared):
    shared.put("/boards/terms", {})
    shared.put("/boards/terms/hidden", ["kept"])
    bodies = [{"terms": []}, [1], None, list(map(str, range(10_001)))]
    assert [shared.request("PUT", "/boards/terms/hidden", json=body).status_code for body in bodies] == [
        400,
        400,
        400,
        413,
    ]
    assert (shared.get("/boards/terms/hidden"), shared.get("/hidden")) == (["kept"], [])


def test_a_list_without_hidden_keys_is_certain_only_where_it_is(folder):
    chance = random.Random(2)
    keys = [f"k{int(3000 ** chance.random())}" for _ in range(20_000)]
    with Boards(folder, SettingsAsked([10 * YEAR], YEAR, 100_000, 1)) as boards:
        boards.open()
        board = boards[DEFAULT]
        board.post(partial(open_body, bytearray("\n".join(keys).encode()), Form())).result()
        board.hide(lambda _: ["1", "2"])
        truth = Counter(key for key in keys if not board.hidden.hides(key))
        for n in range(1, 20):
            entries = answering.answer(board, questions.top, Query(), n=n)
            rival = max(truth[key] for key in truth.keys() - {entry.key for entry in entries})
            assert len(entries) == n
            assert all(truth[entry.key] >= rival for entry in entries if entry.certain)
            assert entries[0].certain


def test_a_board_that_is_held_up_holds_up_no_other(folder):
    with Boards(folder, SettingsAsked(memory=1 << 20)) as boards:
        boards.open()
        (other, _), busy, go_on = boards.put("other", SettingsAsked(memory=1 << 20)), boards[DEFAULT], Future()
        post = partial(open_body, bytearray(b"tea"), Form())
        with busy.windows[0].held():
            top = partial(answering.answer, question=questions.top, query=Query(), n=1)
            waiting = [busy.post(lambda: go_on.result() or post()), busy.ask(partial(top, busy))]
            assert other.post(post).result(PATIENCE).tally.accepted == 1
            assert other.ask(partial(top, other)).result(PATIENCE).total == 1
            assert not any(future.done() for future in waiting)
            go_on.set_result(None)


def test_posts_are_taken_while_a_backfill_is_judged(folder, monkeypatch):
    """Judging a week of buckets for spikes takes far longer than counting it, and must not come in one piece."""
    monkeypatch.setattr("countmin.server.boards.window.JUDGING", 0)  # one bucket a spell, on a machine of any speed
    monkeypatch.setattr("countmin.server.boards.writer.PAUSE", 0)
    now, bucket, ages = 1_700_000_000, 6 * HOUR, range(2, 20)
    week = [{"key": f"k{key}", "count": 1000, "time": now - age * bucket} for key in range(20) for age in range(28)]
    week += [{"key": f"surge {age}", "count": 500, "time": now - age * bucket} for age in ages]
    with Boards(folder, SettingsAsked([7 * DAY], bucket, 1 << 20), clock=lambda: now) as boards:
        boards.open()
        board, judged, go_on, all_judged = boards[DEFAULT], [0], Future(), Future()

        def post_again(reply):  # on the writer's thread, so that a post is always waiting
            judged.append(len(board.windows[0].state().surges))
            if reply.exception() or judged[-1] == len(ages):
                all_judged.set_result(reply.exception())
            else:
                board.post(partial(open_body, bytearray(b"k0"), Form())).add_done_callback(post_again)

        backfill = partial(open_body, bytearray(json.dumps(week).encode()), Form(is_json=True))
        board.post(lambda: go_on.result() or backfill()).add_done_callback(post_again)
        go_on.set_result(None)
        assert all_judged.result(PATIENCE) is None
    assert max(after - before for before, after in pairwise(judged)) <= 2  # a checkpoint has a spell too


def test_a_board_that_is_copied_in_is_not_made_over(serve, folder, tmp_path):
    source, server = serve(data=tmp_path / "source"), serve()
    source.put("/boards/shop", {})
    source.post(b"moved", board="shop")
    source.stop()
    shutil.copytree(tmp_path / "source" / "boards", folder / "boards")
    assert server.request("PUT", "/boards/shop").status_code == 409
    server.crash_and_restart()
    assert server.counts("shop") == {"moved": 1}


def test_a_key_of_which_normalizing_leaves_nothing_is_not_counted(serve):
    server = serve("--normalize")
    assert server.post("  \n\nTea\n\u200b\r\n".encode()).json()["accepted"] == 3
    events = [{"key": " ", "count": 9}, {"key": "TEA", "count": 2, "time": time.time()}, {"key": "", "user": "ann"}]
    assert server.post(events).json()["accepted"] == 3
    assert server.post([{"key": " \n"}, {"key": "a\nb"}]).json()["accepted"] == 2
    assert (server.counts(), server.get("/top")["total"]) == ({"tea": 3, "a b": 1}, 4)


def test_a_board_goes_on_normalizing_as_it_began(serve, folder):
    serve("--normalize").stop()
    settings = json.loads((folder / "settings.json").read_text())
    del settings["spelling"]  # as release 0.2 wrote it
    (folder / "settings.json").write_text(json.dumps(settings))
    server = serve()
    server.put("/boards/new", {"normalize": True})
    for board in (None, "new"):
        server.post("❤\n❤\ufe0f\n👩\u200d🚀\n".encode(), board=board)
    assert (server.counts(), server.counts("new")) == ({"❤": 1, "❤\ufe0f": 1, "👩🚀": 1}, {"❤": 2, "👩\u200d🚀": 1})
    assert server.get("/count", key="❤\ufe0f")["count"] == 1
    server.put("/hidden", ["👩\u200d🚀"])
    assert "👩🚀" not in server.counts()
