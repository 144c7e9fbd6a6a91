"""A server's boards with their threads, in this process and under a clock that the tests set."""

import json
import shutil

from server.ledgers import START

from countmin.server.boards import answering
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.bodies import Form, opener_of
from countmin.timeline import questions
from countmin.timeline.query import Query

HOUR, DAY, YEAR = 3600, 86400, 365 * 86400


class Running:
    """`options` are those of the default board."""

    def __init__(self, path, now=START, **options):
        self.path, self.now = path, now
        self._options = SettingsAsked(**{"memory": 400_000, "seed": 1} | options)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.boards = Boards(self.path, self._options, clock=lambda: self.now)
        self.boards.open()
        self.board = self.boards[DEFAULT]

    def stop(self):
        self.boards.close()

    def crash(self):
        """Stop, and leave the folder as a kill would have."""
        copy = self.path.with_name("at the kill")
        self.board.between_posts(lambda _: shutil.copytree(self.path, copy))
        self.stop()
        shutil.rmtree(self.path)
        copy.rename(self.path)

    def restart_at(self, now, crash=False):
        self.crash() if crash else self.stop()
        self.now = now
        self.start()

    def set_clock(self, now):
        """Return when the board has done what it would within the next second."""

        def keep_time(ledger):
            ledger.catch_up()
            if ledger.checkpoint_due:
                ledger.checkpoint()

        self.now = now
        self.board.between_posts(keep_time)

    def post(self, events, key=None):
        return self.board.post(opener_of(bytearray(json.dumps(events).encode()), Form(is_json=True)), key).result()

    def counts(self, last=None, day=None, group=None):
        top = answering.answer(self.board, questions.top, Query.of(last, day=day, group=group), n=1000)
        return {entry.key: entry.count for entry in top}
