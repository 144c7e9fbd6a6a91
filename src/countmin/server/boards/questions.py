"""The answers to questions about a board. Each is of one moment, and no list has a hidden key.

They wait for a window's lock, so a caller that must not wait goes through `Board.ask`.
"""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec import UNSET

import countmin
from countmin.history.snapshot import Asked
from countmin.server.boards import past_questions
from countmin.server.boards.answers import (
    BoardInfo,
    Count,
    Entry,
    Groups,
    Lists,
    Point,
    Preview,
    Public,
    Riser,
    Rising,
    Series,
    Spike,
    Spikes,
    Top,
)
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError
from countmin.server.boards.hidden import Hidden, Match, Term
from countmin.server.boards.limits import LONGEST_LIST
from countmin.server.boards.public import entries_of
from countmin.server.boards.settings import PublicList
from countmin.server.boards.window import BoardWindow
from countmin.text.report import iso_time
from countmin.text.units import format_duration
from countmin.timeline.query import Period

MOST_SPIKES = 1000  # in each of the two lists


def info(board: Board) -> BoardInfo:
    settings, windows = board.settings, {format_duration(each.window): each for each in board.windows}
    return BoardInfo(
        board.name,
        list(windows),
        settings.memory,
        bool(settings.normalize),
        format_duration(board.windows[0].once_per),
        {name: format_duration(window.bucket) for name, window in windows.items()},
        {name: iso_time(added) for name, each in windows.items() if (added := each.counts_from(each.oldest_start))},
        format_duration(settings.keep) if settings.keep else UNSET,
        settings.timezone or UNSET,
        settings.public or UNSET,
    )


def _for_history(board: Board, period: Period, day: str | None, group: str | None, step: object = None) -> Asked | None:
    """The question in a history's terms, if that is who answers it."""
    asked, history = Asked(*period, day, group), board.history
    if day is not None or group is not None or step is not None:
        return asked
    if history is None or board.windows[-1 if period.last else 0].covers(period):
        return None
    reaches_before_history = period.is_dated and history.began and (period.since or 0) < history.began
    return None if reaches_before_history and board.windows[-1].covers(period) else asked


def top(
    board: Board, n: int, period: Period, prefix: str = "", day: str | None = None, group: str | None = None
) -> Top:
    if asked := _for_history(board, period, day, group):
        return past_questions.top(board, n, asked, prefix)
    with _asking(board, period) as (window, within):
        found = window.top(n, prefix=prefix, allow_fewer=True, **within)
        start, end, entries = found.start or 0, found.end or 0, [Entry(str(each.key), *each[1:]) for each in found]
        caveats = _caveats(board, window, period, start) | _note(window, **within)
        return Top(found.total or 0, time_on(board, start), time_on(board, end), entries, **caveats)


def public(board: Board, period: Period, prefix: str, shown: PublicList) -> Public:
    with _asking(board, period) as (window, _):
        return Public(entries_of(window, period.last, prefix, shown))


def preview(
    board: Board, term: str, match: Match, period: Period, day: str | None = None, group: str | None = None
) -> Preview:
    hidden, listed = Hidden([Term(term, match)]), top(board, LONGEST_LIST, period, "", day, group).entries
    marks = hidden.marks([entry.key.encode(errors="surrogateescape") for entry in listed])
    return Preview(list(itertools.compress(listed, marks)))


def lists(board: Board, n: int, period: Period, day: str | None, group: str | None, step: float | None) -> Lists:
    return past_questions.lists(board, n, Asked(*period, day, group), step)


def groups(board: Board, period: Period, day: str | None) -> Groups:
    return past_questions.groups(board, Asked(*period, day))


def rising(board: Board, n: int, period: Period) -> Rising:
    with _asking(board, period, spare_buckets=1) as (window, within):
        found = window.rising(n, allow_fewer=True, **within)
        entries = [Riser(str(each.key), each.count, each.expected, each.score) for each in found]
        caveats = _caveats(board, window, Period(), window.oldest_start) | _note(window)
        return Rising(time_on(board, found.start or 0), time_on(board, found.end or 0), entries, **caveats)


def count(board: Board, key: str, period: Period, day: str | None = None, group: str | None = None) -> Count:
    if asked := _for_history(board, period, day, group):
        return past_questions.count(board, key, asked)
    with _asking(board, period) as (window, within):
        (found,), (start, end) = window.look_up(key, **within), window.interval(**within) or (0, 0)
        answer = Count(str(found.key), found.count, found.lower, **_caveats(board, window, period, start))
    if period.is_dated:
        answer.start, answer.end = time_on(board, start), time_on(board, end)
    return answer


def series(
    board: Board, key: str, period: Period, day: str | None = None, group: str | None = None, step: float | None = None
) -> Series:
    if asked := _for_history(board, period, day, group, step):
        return past_questions.series(board, key, asked, step)
    with _asking(board, period) as (window, within):
        points = window.series(key, **within)
        caveats = _caveats(board, window, period, points[0].start)
    shown = [Point(time_on(board, start), upper, lower) for start, upper, lower in points]
    return Series(window.rules.spelling(key), window.bucket, shown, **caveats)


def spikes(board: Board, period: Period, total: bool = False) -> Spikes:
    """With `total`, the surges of all traffic too."""
    hidden, now = board.hidden, board.clock()
    with _asking(board, period) as (window, within):
        running = [countmin.Surge(*spike, end=None) for spike in window.spikes(total=total, allow_fewer=True, **within)]
        surges, all_judged = window.surges(total=total, **within), window.judge_some(0)
        caveats = _caveats(board, window, period, window.oldest_start) | _note(window)

    def listed(found: Iterable[countmin.Surge]) -> list[Spike]:
        shown = (surge for surge in found if surge.key is None or not hidden.hides(surge.key))
        return [_spike(board, surge, window.bucket, now) for surge in itertools.islice(shown, MOST_SPIKES + 1)]

    current, recent = listed(running), listed(surges)
    short = {"current": len(current) > MOST_SPIKES, "recent": len(recent) > MOST_SPIKES or not all_judged}
    return Spikes(
        current[:MOST_SPIKES], recent[:MOST_SPIKES], [name for name in short if short[name]] or UNSET, **caveats
    )


def _spike(board: Board, surge: countmin.Surge, bucket: float, now: float) -> Spike:
    key, start, count, expected, score, since, end, new_normal = surge
    rate = float(f"{count / min(max(now - start, 1), bucket):.4g}")
    ended = time_on(board, end) if end else None
    return Spike(key, time_on(board, start), count, expected, score, time_on(board, since), ended, rate, new_normal)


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


def time_on(board: Board, seconds: float) -> str:
    return iso_time(seconds, board.settings.zone)


def _caveats(board: Board, window: BoardWindow, period: Period, start: float) -> dict[str, Any]:
    begins = window.counts_from(start if period.since is None else min(start, period.since))
    once_per = window.shorter_once_per
    return {
        "counts_from": time_on(board, begins) if begins else UNSET,
        "once_per": UNSET if once_per is None else once_per,
    }


def _note(window: BoardWindow, **period: Any) -> dict[str, Any]:
    return {"note": window.long_keys_remark(**period) or UNSET}
