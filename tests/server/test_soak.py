"""One board through months of outages, retries, wrong clocks, late events and change, against exact counts.

Each round is a month. With COUNTMIN_FUZZ_SECONDS, the same board goes on for as many months as fit.
"""

import ctypes
import gc
import itertools
import os
import sys
import threading
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

import pytest
from fuzzing import rounds
from server.exact_board import Event, ExactHistory, ExactWindow
from server.running import DAY, HOUR, YEAR, Running

from countmin.server.boards import answering, store
from countmin.server.boards.events import Events, Post
from countmin.server.boards.settings import SettingsAsked
from countmin.server.boards.writer import NumberedPost
from countmin.timeline import questions
from countmin.timeline.query import Query

KEEP = 7 * DAY
CHECKED_DAYS = 5  # a clock that is ahead by hours may let the oldest day go that much sooner
NEW_GROUPS = 70  # in each busy spell; a history has room for 9,999 at once
ERRORS = [HOUR // 2, 8 * HOUR, YEAR]  # of the clock, in whole buckets so that an event's age says where it belongs


class Usage(NamedTuple):
    heap: int  # bytes
    objects: int
    disk: int
    files: int
    threads: int


class Soak:
    """`time` is the true time, and the service's clock is `error` ahead of it."""

    def __init__(self, service):
        self.service, self.time, self.error = service, service.now, 0
        self.windows = [ExactWindow(int(each.window), int(each.bucket)) for each in service.board.windows]
        self.history, self.last_posts, self.numbers = ExactHistory(), {}, itertools.count()
        self.groups_ever = 0

    def month(self, chance):
        """Return the most that the service has used."""
        self.chance, end, used = chance, self.time + 30 * DAY, []
        mishaps = [self.outage, self.outage, self.clock_ahead, self.clock_behind, self.other_board, self.save]
        while self.time < end:
            self.busy_spell()
            chance.choice(mishaps)()
            self.check_windows()
            self.check_history()
            used.append(self.usage())
            self.wait(chance.randrange(16 * HOUR))
        return Usage(*map(max, zip(*used, strict=True)))

    def wait(self, seconds):
        self.time += seconds
        self.service.set_clock(self.time + self.error)

    def busy_spell(self):
        groups = [f"group {number}" for number in range(self.groups_ever, self.groups_ever + NEW_GROUPS)]
        self.groups_ever += NEW_GROUPS
        self.post([self.event()._replace(time=self.time, group=group) for group in groups])
        for _ in range(3):
            self.wait(self.chance.randrange(300))
            self.post([self.event() for _ in range(30)])

    def event(self):
        """Some keys stay, and the others last a day. An event with a user is a few minutes late at most."""
        chance = self.chance
        key = chance.choice(["tea", "milk", f"news {self.time // DAY} {chance.randrange(4)}"])
        group = chance.choice([None, "north", f"week {self.time // KEEP}"])
        if chance.random() < 0.6:
            return Event(key, self.time - chance.randrange(600), 1, f"user {chance.randrange(12)}", group)
        age = chance.choice([0, 0, HOUR, DAY, 4 * DAY, 3 * KEEP])
        return Event(key, self.time - chance.randrange(age + 1), chance.randrange(1, 1000), None, group)

    def post(self, events):
        """The windows end up with each event at its true time, and the history at the time that the clock gave."""
        number, kind = next(self.numbers), self.chance.choice(["by key", "by number"])
        key = b"%d" % number if kind == "by key" else NumberedPost(b"sender", number)
        body = [event._asdict() | ({"time": None} if self.error else {}) for event in events]
        tally, is_replayed = self.service.post(body, key)
        assert not is_replayed
        self.last_posts[kind] = body, key, tally
        for event in events:
            self.history.add(event._replace(time=event.time + self.error))
            for window in self.windows:
                window.add(event)

    def retry_last_posts(self):
        for body, key, tally in self.last_posts.values():
            assert self.service.post(body, key) == (tally, True)

    def restart(self):
        self.service.restart_at(self.time + self.error, crash=self.chance.random() < 0.6)

    def outage(self):
        self.time += self.chance.choice([0, 90, 2 * HOUR, 2 * HOUR, 9 * HOUR, 3 * DAY])
        self.chance.choice([self.restart, self.restart, lambda: self.wait(0)])()  # the last is a cut network
        self.retry_last_posts()

    def clock_ahead(self):
        self.run_with_wrong_clock(self.chance.choice(ERRORS))

    def clock_behind(self):
        for _ in range(
            12
        ):  # or the board would take this for the end of an earlier error, and the pause for that error
            self.wait(300)
        self.post([self.event() for _ in range(30)])
        self.run_with_wrong_clock(-self.chance.choice(ERRORS))

    def run_with_wrong_clock(self, error):
        self.set_error(error)
        for _ in range(self.chance.randrange(4)):
            self.wait(self.chance.randrange(300))
            self.post([Event("under a wrong clock", self.time, 3, None, "north")])
        self.chance.choice([self.retry_last_posts, self.restart, self.save])()
        self.set_error(0)
        self.retry_last_posts()

    def set_error(self, error):
        self.error = error
        self.chance.choice([self.restart, lambda: self.wait(0)])()

    def other_board(self):
        name = f"board-{next(self.numbers)}"
        board, _ = self.service.boards.put(name, SettingsAsked(memory=1 << 20, keep=KEEP))
        events = Events(2, [b"tea", b"rum"], users=[b"ann", b"bo"], groups=[b"north", b"south"])
        board.post(lambda: Post(0, b"", lambda _: [events])).result()
        assert answering.answer(board, questions.top, Query(day="today"), n=9).total == 2
        self.service.boards.remove(name)

    def save(self):
        """As the board does by itself every five minutes."""
        self.service.board.between_posts(lambda ledger: ledger.checkpoint(clear=True))

    def check_windows(self):
        for window, exact in zip(self.service.board.windows, self.windows, strict=True):
            found = defaultdict(Counter)
            for entry in window.top(100):
                for start, upper, lower in window.series(entry.key):
                    assert lower == upper
                    if upper:
                        found[start][entry.key] = upper
            assert found == exact.buckets(self.time)
            exact.forget_before(self.time - 3 * exact.length)

    def check_history(self):
        board, today = self.service.board, self.time // DAY * DAY
        period = Query(since=today - CHECKED_DAYS * DAY, until=self.time)
        for step in (HOUR, DAY):
            lists = answering.answer(board, questions.lists, period._replace(step=step), n=100)
            found = {each.start: counts_in(each) for each in lists if each.total}
            starts = range(int(period.since), self.time, step)
            exact = {start: counts for start in starts if (counts := self.history.of(step, start))}
            if step == DAY:  # a day that is asked for in part is added up from its hours
                found[today], exact[today] = self.service.counts(day="today"), self.history.of(DAY, today)
            assert found == exact
        day = today - self.chance.randrange(CHECKED_DAYS + 1) * DAY
        date, groups = datetime.fromtimestamp(day, UTC).date().isoformat(), self.history.groups_of(day)
        assert dict(answering.answer(board, questions.groups, Query.of(day=date))) == groups
        for group in self.chance.sample(sorted(groups), min(len(groups), 3)) + ["north"] * ("north" in groups):
            assert self.service.counts(day=date, group=group) == self.history.of(DAY, day, group)
        self.history.forget_before(today - KEEP)

    def usage(self):
        board = self.service.board
        disk = board.between_posts(lambda _: sum(path.stat().st_size for path in self.service.path.rglob("*")))
        return Usage(
            heap_in_use(), sys.getallocatedblocks(), disk, len(os.listdir("/dev/fd")), threading.active_count()
        )


class HeapFigures(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("figures", ctypes.c_size_t * 10),)


LIBC = ctypes.CDLL(None)  # loaded once, since each load leaves a class behind


def heap_in_use():
    """Unlike the resident size, this leaves out what was freed and not given back. Only glibc tells."""
    if (ask := getattr(LIBC, "mallinfo2", None)) is None:
        return 0
    ask.restype = HeapFigures
    _, _, _, _, mapped, _, _, allocated, _, _ = ask().figures
    return mapped + allocated


def counts_in(top):
    assert all(entry.lower == entry.count for entry in top)
    return {entry.key: entry.count for entry in top}


@pytest.fixture
def soak(folder, monkeypatch, caplog):
    caplog.set_level("ERROR", "countmin")  # or pytest would keep a record of each jump
    monkeypatch.setattr(store, "MOST_RECEIPTS", 50)  # so that the disk reaches its bound in days
    gc.disable()  # nothing may wait for the collector of cycles
    try:
        with Running(folder, windows=[HOUR, DAY], memory=2 << 20, keep=KEEP, timezone="UTC") as service:
            yield Soak(service)
    finally:
        gc.enable()


def test_months_of_mishaps_change_no_count_and_use_up_nothing(soak):
    months = map(soak.month, rounds(4))
    usual = next(months)
    for used in months:
        assert used.heap <= usual.heap + (12 << 20)
        assert used.objects <= usual.objects + 150_000  # the days that a wrong clock wrote stay for a year
        assert used.disk <= 1.5 * usual.disk
        assert used.files <= usual.files
        assert used.threads <= usual.threads
    assert soak.groups_ever > 9999
