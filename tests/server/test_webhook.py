"""Alarms, as a receiver on loopback gets them."""

import json
import sqlite3
import threading
import time
from contextlib import closing
from functools import partial
from itertools import pairwise

import pytest
from server.running import Running
from server.servers import PATIENCE, SLOW, YEAR, eventually, refusal

from countmin.server.boards import alarm_queue, webhook
from countmin.server.boards.alarm_messages import Storm
from countmin.server.boards.alarm_queue import AlarmQueue
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.boards.webhook import announcing
from countmin.server.http.bodies import Form, open_body


@pytest.fixture
def server(serve, receiver):
    server = serve(*SLOW, "--webhook", receiver.url, no_proxy="*")
    server.post(history())
    return server


def history(bucket=YEAR):
    now = time.time()
    return [{"key": f"k{key}", "count": 1000, "time": now - age * bucket} for key in range(20) for age in range(10)]


def flood(server, key, **more):
    assert server.post([{"key": key, "count": 500, **more}]).status_code == 200


def test_each_surge_is_posted_once_across_restarts(server, receiver):
    flood(server, "<!channel> & co")
    (alarm,) = eventually(lambda: receiver.taken)
    (spike,) = server.get("/spikes")["current"]
    shown = {"board": "default", "key": "<!channel> & co", "start": spike["start"], "count": 500, "expected": 0}
    assert shown.items() <= alarm.items()
    assert ('"&lt;!channel&gt; &amp; co" has 500' in alarm["text"], alarm["mrkdwn"]) == (True, False)
    flood(server, "<!channel> & co")
    server.stop()
    server.start()
    flood(server, "<!channel> & co")
    flood(server, "next")
    eventually(lambda: "next" in receiver.named())
    assert receiver.named() == ["<!channel> & co", "next"]


def test_all_traffic_and_other_boards_raise_alarms(server, receiver):
    server.put("/boards/shop", {"windows": ["7d", "30d"]})
    server.post(history(7200), board="shop")
    server.post([{"key": f"k{key}", "count": 9000} for key in range(20)], board="shop")
    (alarm,) = eventually(lambda: receiver.taken)
    assert (alarm["board"], alarm["key"], "all traffic" in alarm["text"]) == ("shop", None, True)


def test_hidden_keys_and_surges_that_are_long_over_raise_none(server, receiver):
    flood(server, "first")  # so the webhook has looked at the board
    eventually(receiver.named)
    receiver.taken, receiver.attempts = [], []
    server.put("/hidden", ["rude"])
    flood(server, "RUDE word")
    flood(server, "backfilled", time=time.time() - 4 * YEAR)
    eventually(lambda: server.get("/spikes")["recent"])
    receiver.status = 500
    flood(server, "hidden while it waits")
    eventually(lambda: receiver.attempts)
    server.put("/hidden", ["rude", "waits"])
    receiver.status = 200
    for key in ("shown", "and another"):
        flood(server, key)
        eventually(lambda key=key: key in receiver.named())
    assert receiver.named() == ["shown", "and another"]


@pytest.mark.parametrize(("status", "pauses"), [(500, [1, 2]), (302, [1]), (429, [2])])
def test_an_alarm_is_sent_again_with_backoff_and_after_a_kill(server, receiver, status, pauses):
    receiver.status = status
    flood(server, "kept")
    eventually(lambda: len(receiver.attempts) > len(pauses))
    times = [moment for moment, _ in receiver.attempts]
    assert all(later - earlier >= least for earlier, later, least in zip(times, times[1:], pauses, strict=False))
    server.kill()
    receiver.status = 200
    server.start()
    assert eventually(lambda: receiver.taken) == [receiver.attempts[0][1]]
    assert (server.log.count("the webhook failed"), "secret" in server.log) == (1, False)


def test_a_key_that_is_an_address_is_sent_as_plain_text(server, receiver):
    flood(server, "https://spam.example/?a=1&b=*2*")
    (alarm,) = eventually(lambda: receiver.taken)
    assert alarm["blocks"] == [
        {"type": "section", "text": {"type": "plain_text", "text": alarm["text"], "emoji": False}}
    ]
    assert '"https://spam.example/?a=1&amp;b=*2*" has 500' in alarm["text"]


def test_a_revoked_address_is_logged_once_with_the_receivers_reason(server, receiver):
    receiver.status, receiver.reason = 404, b"no_service\x1b[2J at /secret"
    flood(server, "lost")
    eventually(lambda: len(receiver.attempts) > 2)
    assert server.log.count("the webhook failed (404 Not Found: no_service [2J at /…)") == 1


def test_a_storm_gets_a_few_paced_messages_even_across_a_kill(server, receiver):
    server.post([{"key": f"new {number}", "count": 500} for number in range(2000)])
    eventually(lambda: len(receiver.taken) == 3)
    assert all(later - earlier >= 1 for (earlier, _), (later, _) in pairwise(receiver.attempts))
    server.crash_and_restart()
    eventually(lambda: receiver.taken[-1]["more"])
    alarms = list({alarm["id"]: alarm for alarm in receiver.taken}.values())
    assert [(alarm["key"] is None, alarm["more"]) for alarm in alarms] == [(True, 0), *[(False, 0)] * 5, (False, 1994)]
    assert alarms[-1]["text"].endswith("1,994 more surges began too.")


def test_a_storm_that_goes_on_gets_one_summary_a_minute():
    storm, sent = Storm(), []
    for second in range(400):
        contents = [{"event": "began", "key": second, "text": ""}] * (second < 150 or second == 399)
        sent += [(second, alarm["more"]) for alarm in storm.messages(contents, second)]
    assert sent == [*((second, 0) for second in range(5)), (10, 5), (70, 59), (130, 59), (190, 18), (399, 0)]


def test_a_surge_just_before_a_kill_is_told_of_although_it_has_ended_by_the_restart(serve, receiver):
    server = serve("--window", "1m", "--bucket", "0.2s", "--memory", "4MiB", "--webhook", receiver.url, no_proxy="*")
    server.post(history(0.2))
    flood(server, "earlier")
    eventually(receiver.named)
    flood(server, "last words")
    server.kill()
    time.sleep(2.5)  # over ten buckets
    server.start()
    eventually(lambda: "last words" in receiver.named("ended"))
    assert len({alarm["id"] for alarm in receiver.taken if alarm["key"] == "last words"}) == 2
    assert "last words" in receiver.named()
    began, ended = {alarm["event"]: alarm for alarm in receiver.taken if alarm["key"] == "last words"}.values()
    assert ended["peak"] == ended["total"] == began["count"]
    assert f"{began['count']:,} in all" in ended["text"]


def test_alarms_for_all_traffic_can_be_turned_off(serve, receiver):
    server = serve(*SLOW, "--webhook", receiver.url, "--no-traffic-alarms", no_proxy="*")
    server.post(history() + [{"key": f"k{key}", "count": 9000} for key in range(20)])
    flood(server, "key")
    assert eventually(receiver.named) == ["key"]
    assert None in [spike["key"] for spike in server.get("/spikes", total="true")["current"]]


def test_the_record_of_release_0_2_keeps_a_surge_from_a_second_message(server, receiver, folder):
    flood(server, "told")
    eventually(receiver.named)
    server.stop()
    with closing(sqlite3.connect(folder / alarm_queue.FILE)) as database, database:
        start = time.time() // YEAR * YEAR
        database.execute("UPDATE raised SET surges = ?", [json.dumps([["told", start, start]])])
        database.execute("DELETE FROM messages")
    server.start()
    flood(server, "next")
    eventually(lambda: "next" in receiver.named())
    assert receiver.named() == ["told", "next"]


def test_a_receiver_that_hangs_holds_up_no_post(server, receiver):
    receiver.ready.clear()
    flood(server, "first")
    eventually(lambda: receiver.attempts)
    for _ in range(20):
        flood(server, "second")
    assert (server.counts()["second"], receiver.taken) == (10_000, [])
    receiver.ready.set()
    eventually(lambda: receiver.named() == ["first", "second"])


def test_a_board_that_is_held_up_keeps_back_only_its_own_alarms(folder, receiver, monkeypatch):
    def post(board, events):
        board.post(lambda: open_body(bytearray(json.dumps(events).encode()), Form(is_json=True))).result(PATIENCE)

    monkeypatch.setenv("no_proxy", "*")
    options, go_on = SettingsAsked([10 * YEAR], YEAR, 1 << 20), threading.Event()
    with Boards(folder, options) as boards:
        boards.open()
        busy, other = boards[DEFAULT], boards.put("other", options)[0]
        busy.ask(partial(go_on.wait, 2 * PATIENCE))
        boards.callback(go_on.set)
        with announcing(boards, receiver.url):
            for board in (busy, other):
                post(board, history())
                post(board, [{"key": board.name, "count": 500}])
            assert eventually(receiver.named) == ["other"]
            go_on.set()
            eventually(lambda: receiver.named() == ["other", "default"])


@pytest.mark.parametrize(
    "url", ["127.0.0.1/secret", "ftp://127.0.0.1/secret", "http://a:secret@127.0.0.1/", "http:///secret"]
)
def test_a_bad_address_is_refused_without_being_shown(folder, url):
    reason = refusal("--data", folder, COUNTMIN_WEBHOOK=url)
    assert ("give an address such as" in reason, "secret" in reason, folder.exists()) == (True, False, False)


def test_the_queue_is_bounded_and_a_refused_message_goes_last(tmp_path, monkeypatch):
    monkeypatch.setattr(alarm_queue, "MOST_WAITING", 2)
    waiting = AlarmQueue(tmp_path)
    waiting.add(["a", "b", "c"], {}, 0)
    first = waiting.next(1)
    assert first.body == "b"
    waiting.count_failure(first)
    assert (waiting.next(1).body, waiting.next(alarm_queue.LIFE + 1)) == ("c", None)
    waiting.close()


@pytest.mark.parametrize("broken", ["beginning", "_hides", "record", "message"])
def test_an_error_of_one_board_is_logged_and_loses_no_alarm(folder, receiver, monkeypatch, caplog, broken):
    def post(name, events):
        body = bytearray(json.dumps(events).encode())
        service.boards[name].post(partial(open_body, body, Form(is_json=True))).result()

    def fails_for_default(real, board, *arguments):
        is_reached = broken == "beginning" or "questions" not in threading.current_thread().name  # by the sender
        if is_reached and getattr(board, "name", board) == DEFAULT and not is_mended:
            raise RuntimeError("a fault of this board")
        return real(board, *arguments)

    is_mended = broken in ("record", "message")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(webhook, "PAUSE", 0.01)
    monkeypatch.setattr(webhook, "PACE", 0.01)
    if not is_mended:
        monkeypatch.setattr(webhook, broken, partial(fails_for_default, getattr(webhook, broken)))
    with Running(folder, now=time.time(), memory=1 << 20) as service:
        service.boards.put("shop", SettingsAsked(memory=1 << 20))
        for name in (DEFAULT, "shop"):
            post(name, history(60))
        with closing(AlarmQueue(folder)) as queue:
            records = {DEFAULT: "{" if broken == "record" else '{"raised": []}', "shop": '{"raised": []}'}
            queue.add(["{"] * (broken == "message"), records, time.time())
        with announcing(service.boards, receiver.url):
            if broken != "record":
                post(DEFAULT, [{"key": "first", "count": 500}])
            eventually(lambda: caplog.records)
            post("shop", [{"key": "second", "count": 500}])
            eventually(lambda: "second" in receiver.named())
            if broken == "record":
                post(DEFAULT, [{"key": "first", "count": 500}])
            is_mended = True
            eventually(lambda: "first" in receiver.named())
    assert sorted(receiver.named()) == ["first", "second"]
    assert [record.exc_info is not None for record in caplog.records] == [True]
