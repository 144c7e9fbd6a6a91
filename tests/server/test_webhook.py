"""Alarms, as a receiver on loopback gets them."""

import json
import threading
import time
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from server.servers import PATIENCE, SLOW, YEAR, eventually, refusal

from countmin.server.boards import alarm_queue
from countmin.server.boards.alarm_queue import AlarmQueue
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.boards.webhook import announcing
from countmin.server.http.bodies import Form, open_body


class Receiver(ThreadingHTTPServer):
    """Answers with `status`, once `ready` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.ready = f"http://127.0.0.1:{self.server_port}/secret", 200, threading.Event()
        self.attempts, self.taken = [], []
        self.ready.set()

    def named(self):
        return [alarm["key"] for alarm in self.taken]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, alarm = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        assert (self.headers["Content-Type"], self.headers["Idempotency-Key"]) == ("application/json", alarm["id"])
        status = receiver.status
        receiver.attempts.append((time.monotonic(), alarm))
        receiver.ready.wait(PATIENCE)
        if status == 200:
            receiver.taken.append(alarm)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Retry-After", "2" if status == 429 else "")
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.02,)).start()
        yield receiver
        receiver.ready.set()
        receiver.shutdown()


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
    server.put("/hidden", ["rude"])
    flood(server, "RUDE word")
    flood(server, "backfilled", time=time.time() - 3 * YEAR)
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


@pytest.mark.parametrize(("status", "pauses"), [(500, [0.5, 1]), (302, [0.5]), (429, [2])])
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
