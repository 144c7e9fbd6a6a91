"""One incident after another on one board with a webhook, with restarts among them, on a clock that the test sets."""

import contextlib
import json
from functools import partial

import pytest
from incidents import Traffic, climb
from server.servers import PATIENCE, eventually
from streams import NOON

from countmin.server.boards import answering, webhook
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.http.bodies import Form, open_body
from countmin.text.report import iso_time
from countmin.timeline.query import Query

DAY = 86400


class Site:
    def __init__(self, folder, receiver, bucket):
        self._folder, self._receiver, self._read = folder, receiver, 0
        self.bucket, self.now, self.running = bucket, NOON - DAY // 2, contextlib.ExitStack()
        self.restart()

    def restart(self, downtime=0):
        self.running.close()
        self.now += downtime
        options = SettingsAsked([60 * self.bucket], self.bucket, 40 << 20, 1)
        boards = self.running.enter_context(Boards(self._folder, options, clock=lambda: self.now))
        boards.open()
        self.board = boards[DEFAULT]
        self.running.enter_context(webhook.announcing(boards, self._receiver.url))

    def play(self, buckets):
        for counts in buckets:
            self.now += self.bucket
            body = json.dumps([{"key": key, "count": count} for key, count in counts.items()]).encode()
            self.board.post(partial(open_body, bytearray(body), Form(is_json=True))).result(PATIENCE)

    def messages(self, count):
        """The next ones, each once. A message too many shows among those of the next call."""

        def unread():
            return list({alarm["id"]: alarm for alarm in self._receiver.taken}.values())[self._read :]

        eventually(lambda: len(unread()) >= count)
        found = unread()
        self._read += len(found)
        return found

    def expect(self, *told):
        found = self.messages(len(told))
        assert sorted(((alarm["event"], alarm["key"]) for alarm in found), key=str) == sorted(told, key=str)
        return found


@pytest.mark.parametrize("bucket", [20, 60])
def test_each_incident_gets_its_messages_and_nothing_else_does(folder, receiver, monkeypatch, bucket):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(webhook, "PAUSE", 0.02)
    monkeypatch.setattr(webhook, "PACE", 0)
    site, traffic = Site(folder, receiver, bucket), Traffic()

    def usual(buckets, level=1, **means):
        ordinary = {"viral": 20 * level, "twice": 30 * level, "long": 30 * level, "rare": 2 * level}
        site.play(traffic.bucket(level, **ordinary | means) for _ in range(buckets))

    with site.running:
        usual(1, level=0.1)
        usual(12)
        for _ in range(2):
            usual(4, twice=180)
            site.expect(("began", "twice"))
            usual(4)
            site.expect(("ended", "twice"))
        usual(4, level=3)
        site.expect(("began", None))
        site.restart()
        usual(30)
        site.expect(("ended", None))

        for mean in climb(20, 250, 30):
            usual(1, viral=mean)
        site.expect(("began", "viral"))
        usual(5)
        site.expect(("ended", "viral"))
        assert answering.rising(site.board, Query(), 10) == []

        since = site.now + bucket
        usual(20, long=6000)
        usual(5, long=6000, rare=200)
        site.expect(("began", "long"), ("began", "rare"))
        risers = {riser.key: riser.expected for riser in answering.rising(site.board, Query(), 10)}
        assert risers["rare"] == pytest.approx(10, rel=0.4)
        usual(40, long=6000)
        site.expect(("ended", "rare"))
        site.restart(downtime=bucket)
        usual(114, long=6000)
        usual(4)
        (ended,) = site.expect(("ended", "long"))
        assert (ended["start"], ended["end"]) == (iso_time(since), iso_time(since + 180 * bucket))

        site.now += 70 * bucket
        usual(12)
        site.restart()
        usual(1, crash=500)
        site.restart(downtime=120)
        site.expect(("began", "crash"))
        usual(5)
        site.expect(("ended", "crash"))

        usual(1, **{f"new {number}": 40 for number in range(2000)})
        first = site.messages(6)
        surges = len(site.board.windows[0].spikes())
        site.now += 5
        (summary,) = site.messages(1)
        assert ([alarm["more"] for alarm in first], summary["more"], surges > 1900) == ([0] * 6, surges - 6, True)
