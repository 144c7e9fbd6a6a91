"""The answers to questions about a board. Each is of one moment, and no list has a hidden key.

They wait for a window's lock, so a caller that must not wait goes through `Board.ask`.
"""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import UNSET

import countmin
from countmin.periods import Period
from countmin.report import iso_time
from countmin.server.boards.answers import BoardInfo, Count, Entry, Point, Riser, Rising, Series, Spike, Spikes, Top
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError
from countmin.server.boards.window import BoardWindow
from countmin.units import format_duration

MOST_SPIKES = 1000  # in each of the two lists
_Row = TypeVar("_Row", bound=Sequence[Any])


def info(board: Board) -> BoardInfo:
    settings, windows = board.settings, {format_duration(each.window): each for each in board.windows}
    return BoardInfo(
        board.name,
        list(windows),
        settings.memory,
        bool(settings.normalize),
        format_duration(settings.repeat_seconds),
        {name: format_duration(window.bucket) for name, window in windows.items()},
        {name: iso_time(added) for name, each in windows.items() if (added := each.counts_from(each.oldest_start))},
    )


def visible(board: Board, n: int, first: Callable[[int], Sequence[_Row]]) -> list[_Row]:
    """At least `n` rows whose keys are not hidden, if there are that many. `first` gives a list of any length."""
    hidden = board.hidden
    length = n + min(2 * len(hidden.terms), n + 20)
    while True:
        rows = first(length)
        shown = [row for row in rows if not hidden.hides(row[0])]
        if len(shown) >= n or len(rows) < length:
            return shown
        length *= 4


def top(board: Board, n: int, period: Period) -> Top:
    with _asking(board, period) as (window, within):
        rows = visible(board, n, lambda length: window.top(length, allow_fewer=True, **within))
        rival = rows[n].count if len(rows) > n else 0
        entries = [Entry(str(key), upper, lower, certain and lower >= rival) for key, upper, lower, certain in rows[:n]]
        start, end = window.interval(**within) or (0, 0)
        caveats = _counts_from(window, period, start) | _note(window, **within)
        return Top(window.total_of(**within), iso_time(start), iso_time(end), entries, **caveats)


def rising(board: Board, n: int, period: Period) -> Rising:
    with _asking(board, period, spare_buckets=1) as (window, within):
        found = window.rising(sys.maxsize, allow_fewer=True, **within)
        shown = (riser for riser in found if not board.hidden.hides(str(riser.key)))
        entries = [Riser(str(each.key), each.count, each.expected, each.score) for each in itertools.islice(shown, n)]
        caveats = _counts_from(window, Period(), window.oldest_start) | _note(window)
        return Rising(iso_time(found.start or 0), iso_time(found.end or 0), entries, **caveats)


def count(board: Board, key: str, period: Period) -> Count:
    with _asking(board, period) as (window, within):
        (found,), (start, end) = window.look_up(key, **within), window.interval(**within) or (0, 0)
        answer = Count(str(found.key), found.count, found.lower, **_counts_from(window, period, start))
    if period.is_dated:
        answer.start, answer.end = iso_time(start), iso_time(end)
    return answer


def series(board: Board, key: str, period: Period) -> Series:
    with _asking(board, period) as (window, within):
        points = window.series(key, **within)
        caveats = _counts_from(window, period, points[0].start)
    shown = [Point(iso_time(start), upper, lower) for start, upper, lower in points]
    return Series(window.rules.spelling(key), window.bucket, shown, **caveats)


def spikes(board: Board, period: Period, total: bool = False) -> Spikes:
    """With `total`, the surges of all traffic too."""
    hidden, now = board.hidden, board.clock()
    with _asking(board, period) as (window, within):
        running = [countmin.Surge(*spike, end=None) for spike in window.spikes(total=total, allow_fewer=True, **within)]
        surges, all_judged = window.surges(total=total, **within), window.judge_some(0)
        caveats = _counts_from(window, period, window.oldest_start) | _note(window)

    def listed(found: Iterable[countmin.Surge]) -> list[Spike]:
        shown = (surge for surge in found if surge.key is None or not hidden.hides(surge.key))
        return [_spike(surge, window.bucket, now) for surge in itertools.islice(shown, MOST_SPIKES + 1)]

    current, recent = listed(running), listed(surges)
    short = {"current": len(current) > MOST_SPIKES, "recent": len(recent) > MOST_SPIKES or not all_judged}
    return Spikes(
        current[:MOST_SPIKES], recent[:MOST_SPIKES], [name for name in short if short[name]] or UNSET, **caveats
    )


def _spike(surge: countmin.Surge, bucket: float, now: float) -> Spike:
    key, start, count, expected, score, since, end, new_normal = surge
    rate = float(f"{count / min(max(now - start, 1), bucket):.4g}")
    ended = iso_time(end) if end else None
    return Spike(key, iso_time(start), count, expected, score, iso_time(since), ended, rate, new_normal)


@contextmanager
def _asking(board: Board, period: Period, spare_buckets: int = 0) -> Iterator[tuple[BoardWindow, dict[str, Any]]]:
    """The window for a period, held, and the keywords for as much of the period as it reaches back to."""
    window = board.window_for(period, spare_buckets)
    with window.held():
        if period.since is not None and (period.until is None or period.until > window.oldest_start):
            period = period._replace(since=max(period.since, window.oldest_start))
        try:
            yield window, period._asdict()
        except ValueError as error:  # how a window refuses a period
            raise InvalidError(str(error)) from None


def _counts_from(window: BoardWindow, period: Period, start: float) -> dict[str, Any]:
    begins = window.counts_from(start if period.since is None else min(start, period.since))
    return {"counts_from": iso_time(begins) if begins else UNSET}


def _note(window: BoardWindow, **period: Any) -> dict[str, Any]:
    return {"note": window.long_keys_remark(**period) or UNSET}
