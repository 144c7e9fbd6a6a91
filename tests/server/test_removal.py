"""A board that is removed gives back all that it held at once, without the collector of cycles."""

import gc
import os
import socket
import threading
import time
import weakref

import pytest
import uvicorn
from server.servers import client, eventually

from countmin import Client
from countmin.server.boards import webhook
from countmin.server.boards.registry import Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.access import Tokens
from countmin.server.http.app import build_app

QUESTIONS = (
    *("top", "top?last=9d", "top?day=today&group=north", "count?key=tea", "series?key=tea", "rising", "spikes"),
    *("lists?last=2d", "groups", "snapshot", "sketch", "offsets?source=a", "hidden/preview?term=t", "public"),
    *("overview", "overview?day=today&key=tea", "overview?last=never", "top?day=never", "rising?last=1d"),
    *("public?last=9d", "public?prefix=t"),
)


@pytest.fixture
def served(folder, receiver, monkeypatch):
    """Boards and their address, with the server in this process and its collector of cycles off."""
    monkeypatch.setattr(webhook, "PAUSE", 0.01)
    with Boards(folder, SettingsAsked(memory=1 << 20)) as boards, socket.create_server(("127.0.0.1", 0)) as listener:
        boards.open()
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(build_app(boards, Tokens(None, None)), log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        gc.disable()
        try:
            with webhook.announcing(boards, receiver.url):
                yield boards, f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            gc.enable()
            server.should_exit = True
            thread.join()


def use_every_part(url, name):
    with Client(url, "", name) as board, client() as session:
        board.configure(windows=["1h", "1d"], memory="1MiB", keep="30d", public={"require_user": False})
        board.hide("spam")
        board.update(["tea", "spam"] * 50, at=time.time(), users=range(100), groups=["north"] * 100)
        board.merge(board.snapshot())
        for path in (*(f"/boards/{name}/{question}" for question in QUESTIONS), "/metrics", "/backup"):
            assert session.get(url + path).status_code in (200, 400)
        refused = [("POST", "/events", [{"key": "a", "count": -1}]), ("POST", "/sketch", 0), ("PUT", "", {"keep": 0})]
        for method, path, body in [
            *refused,
            ("PUT", "", {"memory": "2MiB"}),
            ("PUT", "/hidden", list(map(str, range(10_001)))),
        ]:
            assert session.request(method, f"{url}/boards/{name}{path}", json=body).status_code in (400, 409, 413)


def parts_of(board):
    return [board, board._ledger, board._writer, board.history, board.hidden, *board.windows]


def test_a_removed_board_is_freed_at_once(served):
    (boards, url), left = served, []
    for turn in range(4):
        use_every_part(url, name := f"board-{turn}")
        parts = list(map(weakref.ref, parts_of(boards[name])))
        with client() as session:
            assert session.delete(f"{url}/boards/{name}").status_code == 200
            assert name not in session.get(f"{url}/metrics").text
        eventually(lambda parts=parts: not any(part() for part in parts))
        left.append([thread.name for thread in threading.enumerate() if "board-" in thread.name] + files_open_in(name))
    assert left == [[]] * 4


def files_open_in(name):
    paths = (os.path.realpath(f"/dev/fd/{descriptor}") for descriptor in os.listdir("/dev/fd"))
    return [path for path in paths if name in path or ".removed" in path]
