import itertools
import logging
import pickle
import shutil
import signal
import ssl
import subprocess
import sys
import threading
import time
import uuid
import warnings
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from server.senders import closed_port, passed_on, stand_in
from server.servers import PATIENCE, environment, eventually

import countmin
from countmin import Client, Entry, ServiceError


@pytest.fixture(autouse=True)
def _without_a_token(monkeypatch):
    monkeypatch.delenv("COUNTMIN_TOKEN", raising=False)


@pytest.fixture
def board(shared):
    name = uuid.uuid4().hex
    shared.put(f"/boards/{name}", {"memory": "4MiB"})
    return name


@pytest.fixture
def client(shared, board):
    with Client(shared.url, board=board) as client:
        yield client


def counts(client):
    return {entry.key: entry.count for entry in client.top(1000)}


def program(text, url):
    command = [sys.executable, "-c", f"import countmin, os, sys\nURL = sys.argv[1]\n{text}", url]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, env=environment())
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_questions_give_the_types_of_a_window_and_see_what_was_added(client):
    client.add("tea", 3)
    client.add("北京 & co", at=datetime.now(UTC) - timedelta(minutes=20))
    client.add(42)
    client.add(b"tea")
    top = client.top(2)
    assert isinstance(top, countmin.Ranking)
    assert top == [Entry("tea", 4, 4, True), Entry("42", 1, 1, True)]
    assert top.end - top.start == 3600
    assert (client["tea"], client[42], client.bounds("北京 & co"), client["absent"]) == (4, 1, (1, 1), 0)
    assert (client.estimate("北京 & co", last="5m"), client.total_of(), client.total_of(timedelta(minutes=5))) == (
        0,
        6,
        5,
    )
    series = client.series("tea", last=300)
    assert (len(series), sum(point.count for point in series), type(series[0])) == (5, 4, countmin.Point)
    assert client.snapshot().top(2) == top
    assert client.tally == (4, 0, 0, 0)
    with pytest.raises(TypeError):
        "tea" in client  # noqa: B015


def test_a_surge_is_rising_and_a_spike(shared):
    now, bucket = time.time(), 6 * 3600
    with Client(shared.url, board="month") as client:
        client.configure(windows="30d")
        for age in range(50, 0, -1):
            client.update({f"usual {number}": 50 for number in range(10)}, at=now - bucket * age)
        client.update({"flood": 800, "quake": 900}, at=[now - 20 * bucket, now])
        (riser,), (spike,) = client.rising(1), client.spikes()
        assert (type(riser), riser.key, riser.count) == (countmin.Riser, "quake", 900)
        assert (type(spike), *spike[:3], spike.since) == (countmin.Spike, "quake", spike.since, 900, now - now % bucket)
        with warnings.catch_warnings(action="ignore"):  # the first answers may say that buckets are still being judged
            eventually(lambda: len(client.surges()) == 2)
            found = [(surge.key, surge.count, surge.end is None) for surge in client.surges()]
            assert found == [("quake", 900, True), ("flood", 800, False)]


def test_it_makes_a_board_and_hides_terms(shared):
    with Client(shared.url, board="made") as client:
        settings = client.configure(windows=["1h", timedelta(days=1)], memory="8MiB", normalize=True, once_per=600)
        assert (settings["windows"], settings["once_per"], settings["memory"]) == (["1h", "1d"], "10m", 8 << 20)
        client.update(["iPhone", "ｉｐｈｏｎｅ", "bad word"])
        client.hide("bad", "worse")
        assert (counts(client), client.hidden()) == ({"iphone": 2}, ["bad", "worse"])
        client.unhide("bad")
        assert counts(client) == {"iphone": 2, "bad word": 1}
        client.configure(windows=["1h", "1d", "7d"])
        with pytest.warns(UserWarning, match="holds nothing from before"):
            assert client.top(last="7d") == []


def test_late_events_and_repeats_are_tallied(client, caplog):
    for _ in range(2):
        client.add("old", at=time.time() - 7200)
        client.add("ahead", at=time.time() + 7200)
        client.update(["tea", "tea", "tea"], users=["ann", "ann", None])
        client.flush()
    assert client.tally._asdict() == {"accepted": 5, "late": 2, "future": 0, "repeats": 3}
    assert ["late" in line for line in caplog.messages] == [True]


@pytest.mark.parametrize("column", [list, np.array, pa.array, pd.Series], ids=lambda kind: kind.__module__)
def test_update_takes_what_a_window_takes(client, column):
    now, window = time.time(), countmin.Trending(clock="wall")
    for counter in (client, window):
        counter.update(column(["a", "b", "a"]), column([1, 2, 3]), at=column([now, now - 600, now - 9000]))
        counter.update(column(["c", "c", "c"]), users=column([1, 1, 2]))
        counter.update(pa.array(["d", None, "e"]), at=pa.array([int(now), int(now), None], pa.timestamp("s", "UTC")))
        counter.update(Counter("ffg"), at=now)
        counter.update(letter for letter in "hh")
    assert client.top(20) == window.top(20)
    assert client.top(20, last="5m") == window.top(20, last="5m")


def test_update_takes_the_rows_of_files(client, tmp_path):
    now = int(time.time())
    (tmp_path / "a.csv").write_text(f"q,t,u\ntea,{now},ann\n{'x' * 9000},{now},ann\ntea,{now - 600},ann\n")
    rows = countmin.read(tmp_path / "a.csv", key="q", time="t", user="u")
    client.update(rows)
    assert (counts(client), client.estimate("tea", "5m"), rows.skipped.count) == ({"tea": 1}, 0, 1)
    with pytest.raises(countmin.InputError, match="by= needs a board with a history"):
        client.update(countmin.read(tmp_path / "a.csv", key="q", by="u"))


@pytest.mark.parametrize(
    ("event", "error", "words"),
    [
        ({"key": "x" * 8193}, ValueError, "8 KiB"),
        ({"key": "北" * 2731}, ValueError, "8 KiB"),
        ({"key": b"\xff"}, ValueError, "not UTF-8"),
        ({"key": "\ud800"}, ValueError, "not UTF-8"),
        ({"key": None}, TypeError, "NoneType"),
        ({"key": True}, TypeError, "bool"),
        ({"key": "a", "count": -1}, ValueError, "negative"),
        ({"key": "a", "count": 1.5}, ValueError, "whole"),
        ({"key": "a", "count": 2**62}, OverflowError, "limit"),
        ({"key": "a", "count": 10**16 + 1}, ValueError, "over a board's limit"),
        ({"key": "a", "count": 2, "user": "ann"}, ValueError, "counts once"),
        ({"key": "a", "user": "u" * 8193}, ValueError, "the user"),
        ({"key": "a", "at": float("nan")}, ValueError, "finite"),
        ({"key": "a", "at": "noon"}, ValueError, "is no time"),
    ],
)
def test_an_event_that_the_service_would_refuse_costs_no_other(client, event, error, words):
    client.add("x" * 8192)
    with pytest.raises(error, match=words):
        client.add(**event)
    client.add('"\\\n\0')
    assert (client["x" * 8192], client['"\\\n\0'], client.total_of()) == (1, 1, 2)


def test_a_bad_row_of_a_batch_is_named(client):
    with pytest.raises(TypeError, match="position 2"):
        client.update(["a", "b", None, "c"])
    with pytest.raises(ValueError, match="nothing was added"):
        client.update(["d", "e"], [1])
    with pytest.raises(ValueError, match=r"position 1.* differ"):
        client.update(iter(["f"]), iter([1, 2]))
    with pytest.raises(TypeError, match="not the text"):
        client.update("tea")
    assert counts(client) == {"a": 1, "b": 1, "f": 1}


@pytest.mark.parametrize(
    "url", ["localhost:8080", "a.csv", "ftp://localhost", "http://", "http://localhost:x", "http://a b", "http://[::1"]
)
def test_what_is_no_url_is_refused_at_once(url):
    with pytest.raises(ValueError, match="is no URL"):
        Client(url)


def test_secrets_are_not_shown():
    for arguments in (
        ["http://me:secret@localhost"],
        ["http://localhost?token=secret"],
        ["http://localhost", "secret\nx"],
    ):
        with pytest.raises(ValueError, match="token") as caught:
            Client(*arguments)
        assert "secret" not in str(caught.value)
    assert "secret" not in repr(Client("http://localhost", "secret"))
    with pytest.raises(ValueError, match="cannot name a board"):
        Client("http://localhost", board="../x")


def test_the_buffer_goes_out_by_itself(shared, board):
    Client(shared.url, board=board).add("tea")  # and nothing refers to the client
    assert eventually(lambda: shared.counts(board)) == {"tea": 1}


def test_threads_share_a_client(shared, board):
    def work(number):
        for turn in range(1500):
            client.add(f"key {turn % 50}")
            if turn % 500 == number:
                assert client.total_of() > turn

    with Client(shared.url, board=board, buffer="20KiB") as client, ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert shared.counts(board) == {f"key {number}": 180 for number in range(50)}
    with pytest.raises(ValueError, match="closed"):
        client.add("tea")


def test_every_process_sends_its_own_events_as_it_exits(shared, board):
    text = f"""
import atexit, multiprocessing
atexit.register(lambda: client.add("in a hook"))
client = countmin.Client(URL, board={board!r}, delay="1h")
client.top()
client.add("parent")
if os.fork() == 0:
    atexit._clear()
    client.add("forked")
    sys.exit()
os.wait()
child = multiprocessing.get_context("fork").Process(target=client.add, args=["child"])
child.start()
child.join()
client.add("parent")
"""
    assert "Traceback" not in program(text, shared.url)
    assert shared.counts(board) == {"parent": 2, "forked": 1, "child": 1, "in a hook": 1}


def test_a_log_handler_may_count_what_the_client_logs(client):
    class Counting(logging.Handler):
        def emit(self, record):
            client.add(record.levelname)

    logging.getLogger("countmin").addHandler(handler := Counting())
    try:
        with handler.lock:  # as while this thread logs
            client.add("old", at=0)
            time.sleep(0.4)
            client.add("tea")
        client.flush()
    finally:
        logging.getLogger("countmin").removeHandler(handler)
    assert counts(client) == {"tea": 1, "WARNING": 1}


def test_a_copy_has_no_events(client):
    client.add("tea")
    with pickle.loads(pickle.dumps(client)) as copy:
        copy.add("milk")
    assert counts(client) == {"tea": 1, "milk": 1}


def test_events_that_are_left_at_exit_are_reported():
    with closed_port() as url:
        said = program("countmin.Client(URL, timeout=0.2).update(['a', 'b', 'c'])", url)
    assert "gave up 3 events: cannot reach" in said


def test_events_outlast_a_restart_and_keep_their_time(serve):
    server = serve("--window", "1m", "--bucket", "1s")
    with Client(server.url, timeout=0.3) as client:
        client.add("before")
        client.flush()
        server.kill()
        added = time.time()
        client.add("during")
        with pytest.raises(ServiceError, match="1 event still to be sent") as caught:
            client.flush()
        assert (caught.value.lost, caught.value.status, client.pending) == (0, None, 1)
        with pytest.raises(ServiceError, match="cannot reach"):
            client.top()
        time.sleep(1)
        server.start()
        eventually(lambda: not client.pending)
    assert server.counts() == {"before": 1, "during": 1}
    with Client(server.url) as client:
        assert [point.start for point in client.series("during") if point.count][0] < added + 0.5  # noqa: RUF015


def test_a_kept_connection_that_has_closed_is_replaced(server):
    with Client(server.url) as client:
        client.add("tea")
        assert client["tea"] == 1
        server.crash_and_restart()
        assert client["tea"] == 1


def test_a_service_that_hangs_holds_nobody_for_long(server):
    client = Client(server.url, timeout=0.3)
    server.process.send_signal(signal.SIGSTOP)
    client.add("tea")
    with pytest.raises(ServiceError, match="still to be sent"):
        client.flush()
    with pytest.raises(ServiceError, match="timed out"):
        client.top()
    server.process.send_signal(signal.SIGCONT)
    eventually(lambda: not client.pending)
    client.close()
    assert server.counts() == {"tea": 1}


def test_a_full_buffer_refuses_more_and_close_says_what_is_lost():
    with closed_port() as url:
        client, added = Client(url, timeout=0.2, buffer="10KiB"), 0
        with pytest.raises(ServiceError, match="cannot reach"):  # noqa: PT012
            while True:
                client.add("tea")
                added += 1
        assert 200 < added == client.pending < 400
        with pytest.raises(ServiceError, match=f"gave up {added} events") as caught:
            client.close()
    assert caught.value.lost == added
    eventually(lambda: all(thread.name != "countmin outbox" for thread in threading.enumerate()))
    client.close()


def test_a_post_whose_answer_is_lost_counts_once(shared, board):
    fates = itertools.cycle([None, (502, {}, b"<html>"), (429, {"Retry-After": "0"}, b""), "answered"])

    def answer(request):
        assert len(request.body) < 1 << 20
        reply, fate = passed_on(shared, request, "/hot"), next(fates)
        return reply if fate == "answered" else fate

    with stand_in(answer) as url, Client(f"{url}/hot/", board=board) as client:
        client.update(["x" * 200, "y" * 200] * 4000)
    assert client.tally.accepted == 8000
    assert shared.counts(board) == {"x" * 200: 4000, "y" * 200: 4000}


def test_a_refusal_is_raised_by_the_next_call_and_logged(serve, monkeypatch, caplog):
    server = serve(token="write", COUNTMIN_READ_TOKEN="read")
    for options, status in (({}, 401), ({"token": "read"}, 403), ({"token": "write", "board": "absent"}, 404)):
        with Client(server.url, delay=0.01, **options) as client:
            client.add("tea")
            eventually(lambda: not client.pending)
            with pytest.raises(ServiceError, match="gave up 1 event") as caught:
                client.add("milk")
            assert (caught.value.status, caught.value.lost, client.pending) == (status, 1, 0)
            assert str(caught.value) in caplog.messages
    monkeypatch.setenv("COUNTMIN_TOKEN", "write\n")
    with Client(server.url) as client:
        client.add("tea")
    with Client(server.url, "read") as client:
        assert counts(client) == {"tea": 1}


def test_every_thread_that_flushes_hears_of_a_refusal():
    def answer(request):
        together.wait(PATIENCE)
        time.sleep(0.5)  # until both are waiting
        return 400, {}, b""

    def flush(_):
        together.wait(PATIENCE)
        with pytest.raises(ServiceError, match="gave up 1 event") as caught:
            client.flush()
        return caught.value.lost

    together = threading.Barrier(3)
    with stand_in(answer) as url, Client(url) as client, ThreadPoolExecutor(2) as pool:
        client.add("tea")
        assert sum(pool.map(flush, range(2))) == 1


def test_the_token_follows_no_redirect():
    seen = []
    with stand_in(seen.append) as other, stand_in(lambda request: (307, {"Location": other}, b"")) as url:
        client = Client(url, "secret")
        client.add("tea")
        for call in (client.top, client.close):
            with pytest.raises(ServiceError, match="redirect"):
                call()
    assert not seen


@pytest.mark.parametrize("body", [b"<html>", b"{}", b"[]", b'{"accepted": 7}'])
def test_an_answer_from_something_else_is_no_receipt(body):
    with stand_in(lambda request: (200, {}, body)) as url:
        client = Client(url)
        client.add("tea")
        for call in (client.top, client.close):
            with pytest.raises(ServiceError, match="no countmin service"):
                call()


@pytest.mark.skipif(not shutil.which("openssl"), reason="it needs openssl, to make a certificate")
def test_https_checks_the_certificate(shared, board, tmp_path, monkeypatch):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with stand_in(lambda request: passed_on(shared, request), tls) as url:
        with pytest.raises(ServiceError, match="certificate"):
            Client(url).top()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with Client(url, board=board) as client:
            client.add("tea")
            assert client["tea"] == 1
