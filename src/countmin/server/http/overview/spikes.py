"""The surges that are running, each with its present rate, and the earlier ones."""

import weakref
from collections import deque
from typing import NamedTuple

import msgspec

from countmin.server.boards import answering, answers
from countmin.server.boards.answering import time_on
from countmin.server.boards.board import Board
from countmin.server.boards.window import BoardWindow
from countmin.server.http.overview.rows import Json, with_text_counts
from countmin.timeline.query import Query
from countmin.trending.spikes import LEAST_HISTORY

MOST_SPIKES = 50
CROWD, SHOWN_OF_CROWD = 10, 5  # more spikes than the first that begin together would push out all the others
RATE_SECONDS = 10  # or a sixth of a bucket, if that is longer
CLEARLY_FASTER = 1.5  # times the rate of a running spike, at which another passes it in the list
CALM_LIFT, CALM_SHARE = 1.5, 0.1  # a spike calms down below this much of its usual rate, or of its peak


class _Reading(NamedTuple):
    """What some keys had at one time, in the bucket with this number. The key None is all traffic."""

    time: float
    number: int
    counts: dict[str | None, int]


class Spikes:
    """A window knows no time within a bucket, so a present rate comes from what the key had at an earlier request."""

    def __init__(self) -> None:
        self._readings: weakref.WeakKeyDictionary[Board, deque[_Reading]] = weakref.WeakKeyDictionary()
        self._places: weakref.WeakKeyDictionary[Board, dict[str | None, int]] = weakref.WeakKeyDictionary()

    def of(self, board: Board, last: float) -> Json:
        """What is running is told by the shortest window, which is the quickest to tell. The rest is the period's."""
        shortest, window = board.windows[0], answering.window_of(board, Query(last))
        present = answering.spikes(board, Query(), total=True)
        past = present if window is shortest else answering.spikes(board, Query(last), total=True)
        keys = {spike.key for spike in present.current}
        running = _thinned(self._in_steady_order(board, present.current), "current" in (present.capped or ()))
        self._set_rates(board, running["rows"])
        for row in running["rows"]:
            row["is_calming"] = row["rate"] * shortest.bucket < max(
                CALM_LIFT * row["expected"], CALM_SHARE * int(row["peak"])
            )
        calming = {row["key"] for row in running["rows"] if row["is_calming"]}
        earlier = [spike for spike in past.recent if spike.end or spike.key not in keys]
        judged = None if shortest.first is None else shortest.start_of(shortest.first + LEAST_HISTORY)
        return {
            "keys": keys - calming,
            "running": running | {"bucket": shortest.bucket, "calming": len(calming)},
            "earlier": _thinned(earlier, "recent" in (past.capped or ())) | {"bucket": window.bucket},
            "judged_from": time_on(board, judged) if judged and judged > board.clock() else None,
        }

    def _in_steady_order(self, board: Board, spikes: list[answers.Spike]) -> list[answers.Spike]:
        """Put all traffic first, and then the fastest. A spike keeps its place until another is clearly faster."""
        places = self._places.get(board, {})
        ordered: list[answers.Spike] = []
        for spike in sorted(spikes, key=lambda each: (places.get(each.key, len(places)), -each.rate)):
            place = len(ordered)
            while place and spike.rate > CLEARLY_FASTER * ordered[place - 1].rate:
                place -= 1
            ordered.insert(place, spike)
        ordered.sort(key=lambda each: each.key is not None)
        self._places[board] = {spike.key: place for place, spike in enumerate(ordered)}
        return ordered

    def _set_rates(self, board: Board, rows: list[Json]) -> None:
        """Each is since the oldest recent reading of its key, or else since a bucket began."""
        window, readings = board.windows[0], self._readings.setdefault(board, deque())
        with window.held():
            now, span = board.clock(), max(RATE_SECONDS, window.bucket / 6)
            while readings and not (0 <= now - readings[0].time <= span and readings[0].number in window.numbers):
                readings.popleft()
            begun = max(window.number_at(now - RATE_SECONDS / 2), window.numbers.start)
            for row in rows:
                key, unread = row["key"], _Reading(window.start_of(min(begun, window.newest)), begun, {})
                then = next((each for each in readings if key in each.counts and now - each.time >= span / 3), unread)
                gained, seconds = _count_from(window, then.number, key) - then.counts.get(key, 0), now - then.time
                row["rate"] = max(gained, 0) / max(seconds, 1)
                row["rate_since"] = None if seconds <= RATE_SECONDS else time_on(board, int(then.time))
            if not readings or now - readings[-1].time >= span / 10:
                counts = {row["key"]: _count_from(window, window.newest, row["key"]) for row in rows}
                readings.append(_Reading(now, window.newest, counts))


def _count_from(window: BoardWindow, number: int, key: str | None) -> int:
    if key is None:
        return sum(window.totals()[number - window.numbers.start :])
    return window.course(key, [range(number, window.numbers.stop)])[0][0]


def _thinned(spikes: list[answers.Spike], capped: bool) -> Json:
    """The spikes, with only the first few of a crowd. The last of those says how many `more` there are."""
    together: dict[str, list[answers.Spike]] = {}
    for spike in spikes:
        together.setdefault(spike.since, []).append(spike)
    rows: list[Json] = []
    for group in list(together.values())[:MOST_SPIKES]:
        shown = group[:SHOWN_OF_CROWD] if len(group) > CROWD else group
        rows += map(with_text_counts, msgspec.to_builtins(shown))
        rows[-1]["more"] = len(group) - len(shown)
    return {"rows": rows[:MOST_SPIKES], "count": len(spikes), "capped": capped}
