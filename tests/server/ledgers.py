"""A board's ledger without its threads, under a clock that the tests set."""

import io
import json
from types import SimpleNamespace

from countmin import Trending
from countmin.server.boards import answering, sketches
from countmin.server.boards.admission import admit, admit_sketch
from countmin.server.boards.folder import Folder
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.settings import Settings, SettingsAsked
from countmin.server.boards.store import Receipt
from countmin.server.http.bodies import Form, open_body
from countmin.timeline.query import Query

START = 1_700_000_040  # of a minute
_OF_A_BOARD = ("windows", "hidden", "history", "settings")


class Books:
    """Unless the folder or `windows` says otherwise, of ten minutes by the minute."""

    def __init__(self, path, windows=(600,), now=START, **options):
        self.now, self.folder = now, Folder(path)
        memory = 40_000 if max(windows) <= 600 else 400_000
        self.settings = self.folder.read_settings() or Settings.from_options(
            SettingsAsked(windows, 60, memory, 1, **options)
        )
        self.ledger = Ledger(self.folder, self.settings, lambda: self.now)

    @property
    def window(self):
        return self.ledger.windows[0]

    def close(self):
        self.ledger.close()

    def restart(self, downtime=0):
        self.close()
        self.now += downtime
        self.ledger = Ledger(self.folder, self.folder.read_settings(), lambda: self.now)
        self.ledger.catch_up()

    def post(self, events, receipt=None):
        """Post a list as JSON, or text."""
        is_json, now = isinstance(events, list), self.ledger.catch_up()
        post = open_body(bytearray((json.dumps(events) if is_json else events).encode()), Form(is_json))
        admitted = admit(post.read(now), now, self.ledger, self.ledger.room)
        self.ledger.record(admitted.parts, {receipt: Receipt(b"", admitted.tally)} if receipt else {})
        return admitted.tally

    def empty_like(self):
        return Trending.from_bytes(sketches.empty_sketch(self.ledger.settings))

    def merge(self, window, offsets=()):
        now, ledger = self.ledger.catch_up(), self.ledger
        sketch = sketches.checked_sketch(window.to_bytes(), ledger.settings, None)
        admitted = admit_sketch(sketch, now, ledger, ledger.room)
        ledger.record(admitted.parts, {}, offsets)
        return admitted.tally

    def wait(self, seconds):
        self.now += seconds
        self.ledger.catch_up()
        self.ledger.checkpoint()

    def rows(self, table):
        return self.ledger.store.connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    def counts(self, last=None):
        return {entry.key: entry.count for entry in self.window.top(100, last)}

    def snapshots(self):
        files = [io.BytesIO() for _ in self.ledger.windows]
        for window, file in zip(self.ledger.windows, files, strict=True):
            window.judge_some(seconds=60)  # a busy machine may need more than one spell
            window.write_to(file, io.BytesIO())
        return [file.getvalue() for file in files]

    @property
    def board(self):
        """What `answering` takes."""
        ledger = self.ledger
        return SimpleNamespace(clock=lambda: self.now, **{name: getattr(ledger, name) for name in _OF_A_BOARD})

    def spikes(self):
        return answering.spikes(self.board, Query())
