"""`countmin backup` copies a running service into a folder that opens, or leaves nothing."""

import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.senders import stand_in
from server.servers import environment, eventually, refusal

from countmin import Client, ServiceError
from countmin.server.boards import backup
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.bodies import Form, opener_of


def command(url, target, token=None):
    arguments = [sys.executable, "-m", "countmin", "backup", url, target]
    done = subprocess.run(arguments, capture_output=True, text=True, env=environment(token))
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def test_a_backup_has_every_board_with_its_history_users_and_hidden_terms(serve, tmp_path):
    server, copy = serve("--keep", "9d", token="secret", COUNTMIN_READ_TOKEN="reader"), tmp_path / "backups" / "monday"
    server.put("/boards/shop", {"windows": ["1h", "1d"], "keep": "9d", "public": {"require_user": False}})
    for board in ("default", "shop"):
        server.post([{"key": "old", "time": time.time() - 5 * 86_400, "group": "north"}], board=board)
        server.post([{"key": "tea", "user": "ann"}, {"key": "spam"}], {"Idempotency-Key": "once"}, board)
        server.stop()
        server.start()
        server.put(f"/boards/{board}/hidden", ["spam"])
        server.post([{"key": "milk", "user": "bob"}], board=board)
    assert [command(server.url, copy, token)[0] for token in (None, "reader")] == [1, 1]
    assert list(copy.parent.iterdir()) == []
    assert command(server.url, copy, "secret") == (0, "")
    assert (copy.stat().st_mode & 0o777, (copy / "settings.json").stat().st_mode & 0o777) == (0o700, 0o600)
    assert "is there already" in command(server.url, copy, "secret")[1]

    restored = serve(data=copy)
    assert restored.get("/boards") == server.get("/boards")
    for board in ("default", "shop"):
        assert (
            restored.post([{"key": "tea", "user": "ann"}, {"key": "milk", "user": "bob"}], board=board).json()[
                "repeats"
            ]
            == 2
        )
        assert restored.post(
            [{"key": "tea", "user": "ann"}, {"key": "spam"}], {"Idempotency-Key": "once"}, board
        ).headers["Idempotent-Replayed"]
        assert restored.counts(board) == {"tea": 1, "milk": 1}
        assert restored.counts(board, last="8d") == {"tea": 1, "milk": 1, "old": 1}
        assert restored.counts(board, last="8d", group="north") == {"old": 1}


def test_backups_during_posts_each_have_whole_posts_and_all_that_was_acknowledged(serve, tmp_path):
    server, done, posts = serve("--window", "10s", "--window", "1d", "--keep", "9d"), threading.Event(), [0]

    def post():
        with Client(server.url) as client:
            while not done.is_set():
                client.update(["a", "b"] * 2000, at=time.time() - posts[0] % 5 * 3600)
                client.flush()
                posts[0] += 1

    with ThreadPoolExecutor(1) as pool:
        posting, acknowledged = pool.submit(post), []
        try:
            for number in range(4):
                eventually(lambda: posts[0] > sum(acknowledged[-1:]) + 3)
                acknowledged.append(posts[0])
                Client(server.url).backup(tmp_path / str(number))
        finally:
            done.set()
        posting.result()
    for number, before in enumerate(acknowledged):
        restored = serve(data=tmp_path / str(number))
        counts = restored.counts(last="1d")
        assert counts["a"] == counts["b"] >= 2000 * before
        assert restored.counts(last="5d") == counts


def test_files_stay_as_they_were_while_the_board_replaces_them(folder, tmp_path):
    def post(key):
        body = bytearray(b'{"key": "%s", "user": "ann"}' % key)
        boards[DEFAULT].post(opener_of(body, Form(is_json=True))).result()
        boards[DEFAULT].between_posts(lambda ledger: ledger.checkpoint(clear=True))

    with Boards(folder, SettingsAsked(keep=9 * 86_400)) as boards:
        boards.open()
        post(b"before")
        for name, file in backup.files_of(boards):
            post(b"during %s" % name.encode())
            (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
            file.seek(0)
            (tmp_path / "copy" / name).write_bytes(file.read())
        post(b"after")
        assert len(os.listdir(folder / "history")) <= len(os.listdir(tmp_path / "copy" / "history")) + 1
    with Boards(tmp_path / "copy", SettingsAsked()) as boards:
        boards.open()
        assert boards[DEFAULT].windows[0].most_common() == [("before", 1)]
        assert boards[DEFAULT].history.answer(lambda past: sum(day.total for day in past.manifest.days), None) == 1


def test_a_backup_that_is_cut_short_leaves_nothing(server, tmp_path):
    server.post(b"tea\n")
    whole, target = server.request("GET", "/backup").content, tmp_path / "backups" / "copy"
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        last = archive.getmembers()[-1]
        archive.extractall(tmp_path / "unfinished", archive.getmembers()[:-1], filter="data")
    assert "without its settings.json" in refusal("--data", tmp_path / "unfinished")
    outside = tarfile.TarInfo("../outside").tobuf() + whole
    for body in (b"", b"<html>", whole[:5000], whole[: last.offset], whole[: last.offset_data + 5], outside):
        with stand_in(lambda _, body=body: (200, {}, body)) as url, pytest.raises(ServiceError, match="backup"):
            Client(url).backup(target)
        assert list(target.parent.iterdir()) == []


@pytest.fixture
def under_way(server, folder, tmp_path):
    """The command, while the server sends it a file that is far too large to finish."""
    with open(folder / "users-1", "wb") as file:
        file.truncate(1 << 32)
    arguments = [sys.executable, "-m", "countmin", "backup", server.url, tmp_path / "backups" / "copy"]
    options = {"env": environment(), "process_group": 0}
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            eventually(lambda: list(tmp_path.glob("backups/*/users-1")))
            (folder / "users-1").unlink()
            yield process
        finally:
            process.kill()


def test_a_server_that_is_killed_is_named_as_the_cause(server, under_way, tmp_path):
    server.kill()
    assert f"{server.url} broke off the backup" in under_way.communicate()[1]
    assert (under_way.returncode, os.listdir(tmp_path / "backups")) == (1, [])


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP, signal.SIGTERM, signal.SIGINT])
def test_a_command_that_is_killed_leaves_nothing_and_the_next_one_works(server, under_way, tmp_path, ending):
    os.killpg(under_way.pid, ending)
    said = under_way.communicate()[1]
    assert ending != signal.SIGTERM or "stopped by SIGTERM" in said
    eventually(lambda: not os.listdir(tmp_path / "backups"))
    eventually(lambda: command(server.url, tmp_path / "backups" / "copy") == (0, ""))


def test_a_failure_on_the_server_is_told_and_the_board_goes_on(serve, folder, tmp_path):
    server = serve("--keep", "9d")
    server.post(b"tea\n")
    server.stop()
    server.start()
    day = next((folder / "history").glob("*.day.*"))
    shutil.move(day, tmp_path / "aside")
    code, said = command(server.url, tmp_path / "copy")
    assert (code, day.name in said, sorted(os.listdir(tmp_path))) == (1, True, ["aside", "data"])
    shutil.move(tmp_path / "aside", day)
    assert command(server.url, tmp_path / "copy") == (0, "")


def test_a_board_that_is_removed_before_its_turn_is_left_out(folder):
    with Boards(folder, SettingsAsked()) as boards:
        boards.open()
        for name in ("gone", "kept"):
            boards.put(name, SettingsAsked())
        files = backup.files_of(boards)
        next(files)
        boards.remove("gone")
        assert {name.split("/")[1] for name, _ in files if name.startswith("boards/")} == {"kept"}
