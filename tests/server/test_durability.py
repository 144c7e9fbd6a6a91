"""What was acknowledged is kept, whatever happens to the process or its disk."""

import contextlib
import fcntl
import os
import random
import resource
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from server.servers import JSON, PATIENCE, SLOW, TEXT, client, eventually, refusal


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_twenty_kills_under_load_lose_and_repeat_nothing(serve):
    server = serve("--window", "10m", "--bucket", "1s", "--memory", "16MiB")  # kills meet checkpoints too
    done = threading.Event()

    def deliver(session, **request):
        try:
            return session.post(server.url + "/events", timeout=PATIENCE, **request).status_code == 200
        except requests.RequestException:
            return False

    def send(sender):
        chance, acknowledged = random.Random(sender), Counter()
        with client() as session:
            for batch in range(100_000):
                keys = [f"k{chance.randrange(30)}" for _ in range(chance.randint(1, 300))]
                request = {"data": "\n".join(keys), "headers": TEXT | {"Idempotency-Key": f"{sender}/{batch}"}}
                if sender % 2:
                    events = [{"key": key, "time": time.time() - chance.uniform(0, 20)} for key in keys]
                    request = {"json": events, "headers": request["headers"] | JSON}
                eventually(lambda request=request: deliver(session, **request))
                acknowledged.update(keys)
                if done.is_set():
                    break
        return acknowledged

    chance = random.Random(0)
    with ThreadPoolExecutor(4) as pool:
        senders = pool.map(send, range(4))
        try:
            for _ in range(20):
                time.sleep(chance.uniform(0.05, 0.5))
                server.crash_and_restart()
        finally:
            done.set()
        acknowledged = sum(senders, Counter())
    server.crash_and_restart()
    assert server.counts() == acknowledged
    assert server.get("/top")["total"] == acknowledged.total() > 0


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process's files takes Linux")
def test_a_full_disk_is_refused_and_loses_nothing(server):
    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files(1 << 20)
    replies = [server.post(b"key\n" * 25_000, {"Idempotency-Key": str(batch)}) for batch in range(20)]
    accepted = sum(reply.status_code == 200 for reply in replies)
    assert {reply.status_code for reply in replies} == {200, 503}
    assert replies[-1].headers["Retry-After"] == "1"
    with_users = [{"key": "by users", "user": user} for user in range(20_000)]
    assert server.post(with_users).status_code == 503
    assert server.counts() == {"key": 25_000 * accepted}
    limit_files(100)
    assert server.request("GET", "/snapshot").status_code == 503

    limit_files(resource.RLIM_INFINITY)
    eventually(lambda: server.request("GET", "/healthz").status_code == 200)
    assert server.post(b"key\n" * 25_000, {"Idempotency-Key": "19"}).status_code == 200
    assert server.post(with_users).json() == {"accepted": 20_000, "late": 0, "future": 0, "repeats": 0}
    server.crash_and_restart()
    assert server.counts() == {"key": 25_000 * (accepted + 1), "by users": 20_000}


def test_the_disk_is_bounded(server, folder):
    for _ in range(100):
        assert server.post((b"k" * 1023 + b"\n") * 1024).status_code == 200
    # Of 100 MiB: a journal of 16 and a request, a log of at most 8, and two buckets of a half.
    assert sum(path.stat().st_size for path in folder.iterdir()) < 28 << 20
    server.crash_and_restart()
    assert server.counts() == {"k" * 1023: 102_400}


def test_a_second_server_is_refused(server, folder):
    server.post(b"first")
    assert "another server is using" in refusal("--data", folder)
    assert "another server is using" in refusal("--data", folder, "--port", server.port)
    server.post(b"first")
    server.crash_and_restart()
    assert server.counts() == {"first": 2}


def test_a_start_on_a_port_that_is_taken_writes_nothing(serve, shared, folder):
    assert "Address already in use" in refusal("--data", folder, "--port", shared.port, "--window", "2h")
    assert contents(folder) == {"lock": b""}
    server = serve("--window", "3h")
    server.post(b"kept")
    server.kill()
    before = contents(folder)
    assert "Address already in use" in refusal("--data", folder, "--port", shared.port)
    assert contents(folder) == before


def test_a_restart_keeps_the_folders_settings_or_is_refused(serve, folder):
    server = serve("--window", "2h", "--memory", "4MiB")
    server.post(b"kept")
    server.kill()
    before = contents(folder)
    reason = refusal("--data", folder, "--window", "1h", "--bucket", "5m", "--memory", "8MiB", "--seed", 1)
    assert all(part in reason for part in ("--window 2h, not 1h", "--bucket 1m, not 5m", "4 MiB", "--seed"))
    assert contents(folder) == before
    assert serve().counts(last="2h") == {"kept": 1}


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("settings.json", b'{"format": 99}', "upgrade countmin"),
        ("settings.json", b'{"theme": "dark"}', "is not a server's"),
        ("events.sqlite", b"someone's data", "without its settings.json"),
    ],
)
def test_a_folder_that_cannot_be_read_is_left_alone(folder, name, content, reason):
    folder.mkdir()
    (folder / name).write_bytes(content)
    assert reason in refusal("--data", folder)
    assert contents(folder) == {name: content}


def test_bad_options_make_no_folder(folder):
    assert "whole number of buckets" in refusal("--data", folder, "--bucket", "7m")
    assert "either --data" in refusal("--data", folder, "--demo")
    assert not folder.exists()


def flip_a_key(folder, name):
    data = (folder / name).read_bytes()
    assert b"oolong" in data
    (folder / name).write_bytes(data.replace(b"oolong", b"onlong"))


@pytest.mark.parametrize(
    ("killed", "harm", "reason"),
    [
        (False, lambda folder: flip_a_key(folder, "events.sqlite"), "a checksum in its buckets is wrong"),
        (False, lambda folder: (folder / "events.sqlite").unlink(), "missing or empty"),
        (False, lambda folder: (folder / "events.sqlite").write_bytes(b""), "missing or empty"),
        (True, lambda folder: (folder / "events.sqlite").unlink(), "missing or empty"),
        (True, lambda folder: flip_a_key(folder, "events.sqlite-wal"), "lacks events that were acknowledged"),
        (True, lambda folder: (folder / "events.sqlite-wal").unlink(), "lacks events that were acknowledged"),
    ],
)
def test_a_folder_that_has_lost_events_is_refused_with_the_way_out(serve, folder, killed, harm, reason):
    server = serve(*SLOW)
    server.post(b"tea")
    server.stop()
    server.start()
    server.post(b"oolong")
    server.kill() if killed else server.stop()
    harm(folder)
    for _ in range(2):
        assert reason in refusal("--data", folder)
    if "lacks" in reason:
        (folder / "acknowledged").unlink()
    else:
        for path in (folder / "settings.json", *folder.glob("events.sqlite*")):
            path.unlink()
    assert serve().counts() == ({"tea": 1} if "lacks" in reason else {})


def test_kills_while_boards_change_leave_each_whole_or_gone(serve):
    server, chance = serve("--memory", "1MiB"), random.Random(0)
    steps = [
        ("PUT", "", {"memory": "1MiB"}),
        ("POST", "/events", [{"key": "tea"}]),
        ("PUT", "", {"windows": ["1h", "1d"]}),
        ("POST", "/events", [{"key": "rude"}]),
        ("PUT", "/hidden", ["rude"]),
        ("DELETE", "", None),
    ]
    states = [None, ([{}], []), ([{"tea": 1}], []), ([{"tea": 1}, {}], [])]
    states += [([{"tea": 1, "rude": 1}, {"rude": 1}], []), ([{"tea": 1}, {}], ["rude"])]

    def state():
        if (board := server.request("GET", "/boards/b")).status_code == 404:
            return None
        return [server.counts("b", last=last) for last in board.json()["windows"]], server.get("/boards/b/hidden")

    done = 0
    for _ in range(10):
        threading.Timer(chance.uniform(0.01, 0.1), server.process.kill).start()
        with contextlib.suppress(requests.RequestException):
            while True:
                method, path, body = steps[done]
                assert server.request(method, f"/boards/b{path}", json=body).ok
                done = (done + 1) % len(steps)
        server.crash_and_restart()
        assert state() in (states[done], states[(done + 1) % len(steps)])
        done = states.index(state())


@pytest.mark.parametrize("locked", ["lock", "."], ids=["as another host sees it", "as release 0.3 does"])
def test_a_server_and_the_holder_of_either_lock_keep_each_other_out(server, folder, locked):
    descriptor = os.open(folder / locked, os.O_RDONLY)
    try:
        with pytest.raises(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        server.kill()
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert "another server is using" in refusal("--data", folder)
    finally:
        os.close(descriptor)
