"""The parts that come from a window: its hot list, the moves on it, and what is rising."""

import math

from countmin.server.boards import answering
from countmin.server.boards.answering import time_on
from countmin.server.boards.board import Board
from countmin.server.boards.earlier_lists import EarlierList, leaders
from countmin.server.boards.errors import InvalidError
from countmin.server.boards.window import BoardWindow
from countmin.server.http.overview.rows import Json, listed, looked_up, places_of, with_text_counts
from countmin.text.units import format_duration, parse_duration
from countmin.timeline import questions
from countmin.timeline.encoding import Notation
from countmin.timeline.query import Query
from countmin.trending.shape import recent_buckets
from countmin.trending.window import RISING

RISERS = 8
MOST_STEPS = 120  # of a chart
_PERIODS = [parse_duration(length) for length in ("10s", "1m", "5m", "15m", "1h", "6h", "1d", "7d", "30d")]


def period(board: Board, last: float | None) -> float:
    """`last` in whole buckets, and two at least, since the newest may have only just begun."""
    window = answering.window_of(board, Query(last))
    buckets = max(math.ceil(round((last or window.window) / window.bucket, 6)), 2)
    return min(round(buckets * window.bucket, 6), window.window)


def periods(board: Board) -> list[float]:
    """Every window, the three longest round parts of the shortest, and the round lengths between the windows.

    Where one bucket is a round length, two buckets stand in for it.
    """
    windows = [window.window for window in board.windows]
    least = 2 * board.windows[0].bucket
    candidates = [*_PERIODS, least] if least in (2 * length for length in _PERIODS) else _PERIODS
    lengths = sorted(length for length in candidates if length <= windows[-1] and period(board, length) == length)
    parts = [length for length in lengths if length < windows[0]][-3:]
    return sorted({*parts, *windows, *(length for length in lengths if length > windows[0])})


def _steps(window: BoardWindow) -> tuple[list[range], int]:
    """The buckets of each step of a chart, and their number. A step never changes once it is full, and leaves whole."""
    numbers = window.numbers
    size = math.ceil(len(numbers) / MOST_STEPS)
    starts = range(-(-numbers.start // size) * size, numbers.stop, size)
    return [range(start, min(start + size, numbers.stop)) for start in starts], size


def hot(board: Board, n: int, last: float, keys: tuple[str | None, ...]) -> Json:
    """The list and the look-ups, of one moment so that they agree. None among `keys` stands for the leader."""
    window = answering.window_of(board, Query(last))
    with window.held():
        top = answering.answer(board, questions.top, Query(last), n=n)
        leader = top[0].key if top else None
        asked = [leader if key is None else key for key in keys]
        counts = answering.answer(board, questions.counts, Query(last), keys=[key for key in asked if key is not None])
        totals, (steps, size) = window.totals(), _steps(window)
        oldest, first = window.numbers.start, window.numbers.stop - round(last / window.bucket)
        begins = max(window.start_of(steps[0].start), window.counts_from or 0)
        return listed(board, top, (window.course(str(entry.key), steps) for entry in top)) | {
            "period": format_duration(last),
            "totals": [sum(totals[step.start - oldest : step.stop - oldest]) for step in steps],
            "once_per": window.once_per if window.has_users else None,
            "remembers": window.shorter_once_per,
            "chart": {
                "since": time_on(board, begins),
                "starts": [time_on(board, window.start_of(step.start)) for step in steps],
                "end": None,
                "step": size * window.bucket,
                "period": [sum(step.stop <= first for step in steps), len(steps)],
            },
            "lookups": [looked_up(board, found, window.course(str(found.key), steps)) for found in counts],
        }


def earlier_places(board: Board, last: float) -> Json:
    """The ranks in the period as it was about a twelfth of its length ago, and when that was."""
    window = answering.window_of(board, Query(last))
    with window.held():
        earlier = _earlier_list(window, round(last / window.bucket))
        keys = [key for key in earlier.keys if not board.hidden.hides(key)] if earlier else []
        time = time_on(board, window.start_of(earlier.number + 1)) if earlier and keys else None
    return {"places": places_of(keys), "compared": time}


def _earlier_list(window: BoardWindow, length: int) -> EarlierList | None:
    numbers, lag = window.numbers, recent_buckets(length)
    if window.first is not None and window.first < numbers.start:  # some events have left
        if length == len(numbers):
            return window.earlier_lists.as_of(window.newest - lag, window.newest)
        lag = min(lag, len(numbers) - length)
    start, stop = max(numbers.stop - length - lag, numbers.start), numbers.stop - lag
    return (
        EarlierList(stop - 1, leaders(window, window.start_of(start), window.start_of(stop))) if start < stop else None
    )


def rising(board: Board, last: float) -> Json:
    """What gains in the period, or in the recent part of its window if that is shorter."""
    window = answering.window_of(board, Query(last))
    recent = max(recent_buckets(len(window.numbers)), 2) * window.bucket
    try:
        risers = answering.rising(board, Query(min(last, recent)), RISERS)
    except InvalidError:  # a window of one or two buckets has nothing to compare them with
        return {"rising": [], "rising_since": None}
    found = RISING.to_json(risers, Notation(board.settings.zone))
    return {
        "rising": list(map(with_text_counts, found["entries"])),
        "rising_since": found.get("counts_from", found["start"]),
    }
