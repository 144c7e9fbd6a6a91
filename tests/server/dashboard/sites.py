"""A real server in the tests' own process, on a clock that only they move."""

import contextlib
import threading
from datetime import datetime
from types import SimpleNamespace

import uvicorn
from server.servers import Server, client, eventually

from countmin.server.boards import activity
from countmin.server.boards.registry import Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.access import Tokens
from countmin.server.http.app import build_app
from countmin.server.http.run import LONGEST_HEAD, listen, url_of

USUAL = {"tea": 600, "milk": 300, "oats": 120}  # a minute


def at(time):
    return datetime.fromisoformat(f"2026-03-10T{time}Z").timestamp()


def refresh(page):
    """Have the page ask at once, as it does when the network comes back, and not within a second."""
    page.evaluate("dispatchEvent(new Event('online'))")


class Site(contextlib.ExitStack):
    """It starts at 12:00:30. Each post takes a second of its time."""

    request, get, put = Server.request, Server.get, Server.put

    def __init__(self, folder, monkeypatch, token=None, read_token=None, **options):
        super().__init__()
        self.now, self.session = at("12:00:30"), self.enter_context(client())
        self.session.headers["Authorization"] = f"Bearer {token}"
        monkeypatch.setattr(activity, "time", SimpleNamespace(monotonic=lambda: self.now))
        self._boards = self.enter_context(Boards(folder, SettingsAsked(seed=1, **options), clock=lambda: self.now))
        self._boards.open()
        self.set_tokens(token, read_token)
        self._port = 0
        self.start()
        self.callback(self.stop)

    def set_tokens(self, write, read=None):
        self._app = build_app(self._boards, Tokens(write, read))

    def start(self):
        async def app(scope, receive, send):
            await self._app(scope, receive, send)

        listener = listen("127.0.0.1", self._port)
        self.url, self._port = url_of(listener), listener.getsockname()[1]
        options = {"ws": "none", "lifespan": "off", "log_config": None, "timeout_graceful_shutdown": 1}
        self._server = uvicorn.Server(uvicorn.Config(app, h11_max_incomplete_event_size=LONGEST_HEAD, **options))
        self._thread = threading.Thread(target=self._server.run, args=([listener],))
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join()

    def post(self, events, board=None):
        """Post a body, or counts by key."""
        if isinstance(events, dict):
            events = [{"key": key, "count": part} for key, count in events.items() for part in _parts_of(count)]
        reply = Server.post(self, events, board=board)
        assert reply.status_code == 200, reply.text
        eventually(lambda: "capped" not in self.get("/spikes"))  # a backfill's buckets are judged a few at a time
        self.now += 1

    def move_to(self, time):
        self.now = at(time) - 1
        self.post([])

    def backfill(self, counts, first, last):
        """These counts in each minute from `first` to `last`."""
        times = range(int(at(first)), int(at(last)) + 1, 60)
        self.post([{"key": key, "count": count, "time": time} for time in times for key, count in counts.items()])


def _parts_of(count):
    """Counts that add up to this one, and are each within a board's limit."""
    return [10**16] * (count // 10**16) + [count % 10**16]
