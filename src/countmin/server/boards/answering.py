"""Puts questions to a board. Each answer is of one moment, and no list has a hidden key.

These functions wait for a window's lock, so a caller that must not wait goes through `Board.ask`.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from msgspec import UNSET

import countmin
from countmin.history.snapshot import Snapshot
from countmin.server.boards.answers import BoardInfo, Public, Spike, Spikes
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError, TooLargeError
from countmin.server.boards.hidden import Hidden, Match, Term
from countmin.server.boards.limits import LONGEST_LIST, MOST_LISTED
from countmin.server.boards.past import BoardHistory
from countmin.server.boards.public import entries_of
from countmin.server.boards.settings import PublicList
from countmin.server.boards.window import BoardWindow
from countmin.sketches.ranking import Entry
from countmin.sketches.tabular import Dated
from countmin.text.report import iso_time
from countmin.text.units import format_duration
from countmin.timeline import questions
from countmin.timeline.plan import NO_HISTORY, plan, window_for
from countmin.timeline.query import Query
from countmin.timeline.questions import Question, Result
from countmin.timeline.view import Timeline
from countmin.trending.alarms import with_outcomes

MOST_SPIKES = 1000  # in each of the two lists

Found = TypeVar("Found")


def answer(board: Board, question: Question[Result], query: Query, **arguments: Any) -> Result:
    """Return the answer of the window or the history that the plan picks."""

    def work_out(timeline: Timeline) -> Result:
        if question is questions.lists:
            _check_size(timeline.steps(query).size, arguments["n"])
        return question.put_to(timeline, query, **arguments)

    with _refusing_periods():
        store = plan(
            query,
            board.windows,
            board.history,
            prefers_history=question.prefers_history,
            with_period_before=question.with_period_before,
        )
        if isinstance(store, BoardHistory):
            return store.answer(work_out, query.group)
        with store.held():
            return work_out(store.timeline(board.settings.zone))


def _check_size(lists: int, n: int) -> None:
    if lists * n > MOST_LISTED:
        raise TooLargeError(f"{lists:,} lists of {n:,} are over {MOST_LISTED:,} keys; ask for fewer at a time")


def from_history(board: Board, group: bytes | None, work_out: Callable[[Snapshot], Found]) -> Found:
    """Work several things out from one snapshot of the history, so that they agree."""
    if board.history is None:
        raise InvalidError(NO_HISTORY)
    with _refusing_periods():
        return board.history.answer(work_out, group)


def window_of(board: Board, query: Query, spare_buckets: int = 0) -> BoardWindow:
    """Return the shortest window that covers a period with this many buckets to spare, or else the longest."""
    with _refusing_periods():
        return window_for(query, board.windows, spare_buckets)


@contextmanager
def _refusing_periods() -> Iterator[None]:
    """Turn the ValueError with which the library refuses a period into a refusal of the request."""
    try:
        yield
    except RefusalError:
        raise
    except ValueError as error:
        raise InvalidError(str(error)) from None


def info(board: Board) -> BoardInfo:
    settings = board.settings
    windows = {format_duration(each.window): each for each in board.windows}
    return BoardInfo(
        board.name,
        list(windows),
        settings.memory,
        bool(settings.normalize),
        format_duration(board.windows[0].once_per),
        {name: format_duration(window.bucket) for name, window in windows.items()},
        {name: time_on(board, added) for name, window in windows.items() if (added := window.counts_from)},
        format_duration(settings.keep) if settings.keep else UNSET,
        settings.timezone or UNSET,
        settings.public or UNSET,
    )


def public(board: Board, query: Query, shown: PublicList) -> Public:
    window = window_of(board, query)
    with window.held():
        return Public(entries_of(window, query.last, query.prefix, shown))


def preview(board: Board, query: Query, term: str, match: Match) -> Dated[Entry]:
    """Return the listed keys that a term would hide."""
    listed = answer(board, questions.top, query, n=LONGEST_LIST)
    marks = Hidden([Term(term, match)]).marks([str(entry.key).encode(errors="surrogateescape") for entry in listed])
    return Dated(itertools.compress(listed, marks))


def rising(board: Board, query: Query, n: int) -> Dated[countmin.Riser]:
    window = window_of(board, query, spare_buckets=1)
    with window.held(), _refusing_periods():
        timeline = window.timeline(board.settings.zone)
        timeline.note_if_added_within(window.numbers)  # all of it stands behind what is expected
        found = window.rising(n, query.last, since=query.since, until=query.until, allow_fewer=True)
    found.counts_from, found.remarks = timeline.caveats.counts_from, timeline.caveats.remarks
    return found


def spikes(board: Board, query: Query, total: bool = False) -> Spikes:
    """Return the running surges and the recent ones. With `total`, those of all traffic are among them."""
    window, hidden, now = window_of(board, query), board.hidden, board.clock()
    with window.held(), _refusing_periods():
        timeline = window.timeline(board.settings.zone)
        numbers = timeline.numbers_of(query)
        timeline.note_if_added_within(window.numbers)
        period: dict[str, Any] = {"since": window.start_of(numbers.start), "until": window.start_of(numbers.stop)}
        latest = window.spikes(total=total, allow_fewer=True, **period)
        surges = window.surges(total=total, **period)
        are_all_judged = window.judge_some(0)
        note = window.long_keys_remark()

    running = (surge._replace(end=None, new_normal=False) for surge in with_outcomes(latest, surges))

    def listed(found: Iterable[countmin.Surge]) -> list[Spike]:
        shown = (surge for surge in found if surge.key is None or not hidden.hides(surge.key))
        return [_spike(board, surge, window.bucket, now) for surge in itertools.islice(shown, MOST_SPIKES + 1)]

    current, recent, caveats = listed(running), listed(surges), timeline.caveats
    is_capped = {"current": len(current) > MOST_SPIKES, "recent": len(recent) > MOST_SPIKES or not are_all_judged}
    return Spikes(
        current[:MOST_SPIKES],
        recent[:MOST_SPIKES],
        capped=[name for name in is_capped if is_capped[name]] or UNSET,
        counts_from=UNSET if caveats.counts_from is None else time_on(board, caveats.counts_from),
        once_per=UNSET if caveats.once_per is None else caveats.once_per,
        note=note or UNSET,
        remarks=list(caveats.remarks) or UNSET,
    )


def _spike(board: Board, surge: countmin.Surge, bucket: float, now: float) -> Spike:
    key, start, count, expected, score, since, end, new_normal = surge
    seconds_so_far = min(max(now - start, 1), bucket)
    rate = float(f"{count / seconds_so_far:.4g}")
    ended = time_on(board, end) if end else None
    figures = key, time_on(board, start), count, expected, score
    size = surge.peak or count, surge.total or count
    return Spike(*figures, time_on(board, since), ended, rate, new_normal, *size)


def time_on(board: Board, seconds: float) -> str:
    """Return a time as the board's answers write it."""
    return iso_time(seconds, board.settings.zone)
