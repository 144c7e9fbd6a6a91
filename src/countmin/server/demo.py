"""Boards that are fed simulated searches: every window's worth at once, then as time passes.

The default board is told who searched, so a bot counts once there. The board `with-bots` gets the same searches without
their users, and the bot takes first place. The default board also has some weeks of history, by region.
"""

import contextlib
import itertools
import math
import random
import threading
import zlib
from array import array
from collections import Counter
from pathlib import Path
from typing import Any

from countmin.server.boards.board import Board
from countmin.server.boards.errors import UnknownBoardError
from countmin.server.boards.events import Events, Post
from countmin.server.boards.registry import DEFAULT, Boards
from countmin.server.boards.settings import SettingsAsked
from countmin.server.boards.window import BoardWindow
from countmin.server.simulation import SURGES, PlannedSurge, Simulator
from countmin.text.units import DAY, HOUR

RATE = 400  # searches a second, on average over a day
TERMS = 1500  # few enough that a week is simulated in a second or two
MOST_COUNTS = 300_000  # of a term in a bucket; a board with many buckets gets fewer terms
USERS = 50_000_000
PAUSE = 0.1
WINDOWS = (HOUR, DAY, 7 * DAY)
HISTORY_DAYS = 21
WEEKEND = 0.15  # by how much the traffic is lower in the middle of a weekend
REGIONS = (b"north", b"south", b"east", b"west")
REGIONAL_TERMS = 60  # so many of the leaders are searched in every region, and each other term in one
WITH_BOTS = "with-bots"
BOT_TERM, HIDDEN_TERM = "buy cheap followers", "casino"


def _story(term: str, start: float, length: float, share: float) -> list[PlannedSurge]:
    """Return surges that add up to one which builds quickly to this share, and fades slowly."""
    layers = 8
    return [
        PlannedSurge(term, start + length * 0.2 * layer / layers, length * (1 - layer / layers) ** 2, share / layers)
        for layer in range(layers)
    ]


# Surges are timed for a window of an hour, and stretched to fit others.
_OPENING = SURGES[-1].start + 60  # the moment at which the demo begins, so that a spike is under way
_PRESENT = (
    PlannedSurge("crossword", 8 * 60, 2 * 60, 0.03),
    PlannedSurge("premier league", 21 * 60, 3 * 60, 0.05),
    *SURGES,
    PlannedSurge("flight status", 57 * 60, 9 * 60, 0.03),
    PlannedSurge("演唱会", 55 * 60, 12 * 60, 0.002),  # these three rise, but not enough to be spikes
    PlannedSurge("train tickets", 56 * 60, 10 * 60, 0.0015),
    PlannedSurge("cheap flights", 57 * 60, 9 * 60, 0.002),
    PlannedSurge(f"{HIDDEN_TERM} bonus", 0, HOUR, 0.03),
    PlannedSurge(BOT_TERM, 0, HOUR, 0.1),
    PlannedSurge(BOT_TERM, 57 * 60, 20 * 60, 1.8),
)
_PAST = (  # for each longer window in turn
    (PlannedSurge("school closures", 20 * 60, 4 * 60, 0.06), PlannedSurge("高考成绩", 41 * 60, 3 * 60, 0.09)),
    (PlannedSurge("election results", 17 * 60, 4 * 60, 0.12), PlannedSurge("双十一", 36 * 60, 5 * 60, 0.05)),
)
_EARLIER = (  # in the history alone, from its start
    *_story("solar eclipse", 2.5 * DAY, 9 * HOUR, 0.2),
    *_story("rail strike", 7 * DAY, 4 * DAY, 0.07),
    *_story("春运", 10 * DAY, 3 * DAY, 0.09),
)


class SimulatedBoards(Boards):
    """Once open, they are fed until they are closed."""

    def __init__(self, path: Path, options: SettingsAsked, *more: Any, **named: Any) -> None:
        if not options.windows and not options.bucket:
            options = options._replace(windows=WINDOWS)
        super().__init__(path, options._replace(keep=options.keep or 400 * DAY), *more, **named)
        self._with_bots = options._replace(windows=sorted(options.windows)[:1], keep=None, timezone=None)

    def open(self) -> None:
        super().open()
        feed = _Feed(self[DEFAULT], self.put(WITH_BOTS, self._with_bots)[0])
        feed.fill_windows()
        stop = threading.Event()
        thread = threading.Thread(target=feed.run, args=(stop,), name="demo", daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(stop.set)


class _Feed:
    def __init__(self, by_user: Board, with_bots: Board) -> None:
        self._by_user, self._with_bots, self._fed_until = by_user, with_bots, by_user.clock()
        shortest = by_user.windows[0]
        self._terms = min(TERMS, MOST_COUNTS // max(len(window.numbers) for window in by_user.windows))
        self._present = _simulator(shortest, self._terms, _PRESENT)
        self._began = shortest.newest_start - _OPENING * shortest.window / HOUR
        for board in (by_user, with_bots):
            board.hide(lambda _: [HIDDEN_TERM])

    def fill_windows(self) -> None:
        """Each window gets what lies before the next shorter one, oldest first."""
        windows = self._by_user.windows
        starts = [window.oldest_start for window in windows]
        began = windows[0].newest_start // HOUR * HOUR - HISTORY_DAYS * DAY
        earlier = Simulator(RATE, self._terms, _EARLIER, period=HISTORY_DAYS * DAY, drift=WINDOWS[-1])
        for day in range(int(began), int(starts[-1]), DAY):  # one at a time, which takes little memory
            hours = _steps(earlier, day, min(day + DAY, starts[-1]), HOUR, began)
            _post(self._by_user, [_by_region(*hour) for hour in hours])
        past = []
        for window, start, end, surges in zip(windows[1:], starts[1:], starts, itertools.cycle(_PAST)):
            past += _buckets(window, _simulator(window, self._terms, surges), start, end)
        present = _buckets(windows[0], self._present, self._began, self._fed_until)
        _post(self._with_bots, [_counted(*bucket) for bucket in present])
        for _, counts in present:
            del counts[BOT_TERM]
        _post(self._by_user, [_by_region(*bucket) for bucket in sorted(past + present, key=lambda bucket: bucket[0])])
        for board in (self._by_user, self._with_bots):
            board.activity.forget_seconds()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(PAUSE):
            end = self._by_user.clock()
            start, self._fed_until = min(max(self._fed_until, end - 5), end), end  # the machine may have slept
            self._present.rate = _rate_at(end)
            searches = self._present.searches(start - self._began, end - self._began)
            keys = [search.encode() for search in searches]
            users = [b"bot" if search == BOT_TERM else b"%d" % random.randrange(USERS) for search in searches]
            _post(self._by_user, [Events(len(keys), keys, users=users, groups=random.choices(REGIONS, k=len(keys)))])
            with contextlib.suppress(UnknownBoardError):  # whoever tries the API may remove it
                _post(self._with_bots, [Events(len(keys), keys)])


def _simulator(window: BoardWindow, terms: int, surges: tuple[PlannedSurge, ...]) -> Simulator:
    scale = window.window / HOUR
    stretched = [surge._replace(start=surge.start * scale, length=surge.length * scale) for surge in surges]
    return Simulator(RATE, terms, stretched, period=window.window)


def _rate_at(moment: float) -> float:
    days_from_weekend = abs((moment + DAY / 2) / DAY % 7 - 3.5)  # 1970 began on a Thursday
    return RATE * (1 + 0.2 * math.sin(math.tau * moment / DAY)) * (1 - WEEKEND * max(1 - days_from_weekend / 1.5, 0))


def _buckets(window: BoardWindow, simulator: Simulator, began: float, until: float) -> list[tuple[float, Counter[str]]]:
    """A window of a week is filled by the hour, so that the history has every one."""
    step = HOUR if window.window <= WINDOWS[-1] and window.bucket % HOUR == 0 else window.bucket
    return _steps(simulator, window.oldest_start, until, step, began)


def _steps(
    simulator: Simulator, start: float, until: float, step: float, began: float
) -> list[tuple[float, Counter[str]]]:
    """The middle and the counts of each step."""
    found = []
    for number in range(math.ceil((until - start) / step)):
        first = start + number * step
        end, simulator.rate = min(first + step, until), _rate_at(first)
        found.append(((first + end) / 2, simulator.counts(first - began, end - began)))
    return found


def _by_region(moment: float, counts: Counter[str]) -> Events:
    """Each term has a region in which it is searched most."""
    keys, regions, shares = [], [], array("q")
    for place, (term, count) in enumerate(counts.most_common()):
        home = REGIONS[zlib.crc32(key := term.encode()) % len(REGIONS)]
        elsewhere = count // 6 if place < REGIONAL_TERMS else 0
        for region in REGIONS if elsewhere else [home]:
            keys.append(key)
            regions.append(region)
            shares.append(count - elsewhere * (len(REGIONS) - 1) if region is home else elsewhere)
    return Events(len(keys), keys, shares, array("d", [moment]) * len(keys), groups=regions)


def _counted(moment: float, counts: Counter[str]) -> Events:
    keys = [key.encode() for key in counts]
    return Events(len(keys), keys, array("q", counts.values()), array("d", [moment]) * len(keys))


def _post(board: Board, pieces: list[Events]) -> None:
    board.post(lambda: Post(0, b"", lambda _now: [events for events in pieces if events.size])).exception()
