"""The answers from a board's history. No list has a hidden key."""

from collections.abc import Callable
from typing import Any, TypeVar

from msgspec import UNSET

from countmin._kernel.core.base import shaped
from countmin.history.snapshot import Asked, Snapshot
from countmin.history.view import View
from countmin.server.boards.answers import Answer, Count, Entry, Group, Groups, Lists, Point, Series, Top
from countmin.server.boards.board import Board
from countmin.server.boards.errors import InvalidError, RefusalError, TooLargeError
from countmin.server.boards.limits import MOST_LISTED
from countmin.server.boards.past import BoardHistory
from countmin.text.units import DAY, HOUR
from countmin.timeline.calendar import TimeRange

_Answer = TypeVar("_Answer", bound=Answer)
_Found = TypeVar("_Found")

_LONGEST_IN_HOURS = 2 * DAY + HOUR  # a longer period goes by days, unless a step is given


def top(board: Board, n: int, asked: Asked, prefix: str) -> Top:
    start = _history(board)._prefix_asked(prefix)
    return _answer(board, asked, lambda past: top_of(past, past.view(asked), n, start))


def count(board: Board, key: str, asked: Asked) -> Count:
    spelled = board.settings.rules.spelling(key)

    def counted(past: Snapshot) -> Count:
        view = past.view(asked)
        ((lower, upper),) = view.bounds([shaped(spelled)])
        return Count(spelled, upper, lower, **_interval(past, view))

    return _answer(board, asked, counted)


def series(board: Board, key: str, asked: Asked, step: float | None) -> Series:
    spelled = board.settings.rules.spelling(key)

    def points(past: Snapshot) -> Series:
        length, steps = steps_of(past, asked, step)
        found = (view.point(shaped(spelled)) for view in past.views(steps))
        return Series(spelled, length, [Point(past.calendar.spelled(each.start), *each[1:]) for each in found])

    return _answer(board, asked, points)


def lists(board: Board, n: int, asked: Asked, step: float | None) -> Lists:
    def tops(past: Snapshot) -> Lists:
        _, steps = steps_of(past, asked, step)
        if n * len(steps) > MOST_LISTED:
            raise TooLargeError(f"{len(steps):,} lists of {n:,} are over {MOST_LISTED:,} keys; ask for fewer at a time")
        return Lists([top_of(past, view, n) for view in past.views(steps)])

    return _answer(board, asked, tops)


def groups(board: Board, asked: Asked) -> Groups:
    def totals(past: Snapshot) -> Groups:
        view = past.view(asked)
        return Groups(groups=[Group(*each) for each in view.groups().items()], **_interval(past, view))

    return _answer(board, asked, totals)


def top_of(past: Snapshot, view: View, n: int, prefix: bytes = b"") -> Top:
    entries = [Entry(str(each.key), *each[1:]) for each in view.top(n, prefix)]
    return Top(total=view.total, entries=entries, **_interval(past, view))


def _interval(past: Snapshot, view: View) -> dict[str, Any]:
    return {"start": past.calendar.spelled(view.start or 0), "end": past.calendar.spelled(view.end or 0)}


def steps_of(past: Snapshot, asked: Asked, step: float | None) -> tuple[float, list[TimeRange]]:
    start, end = past.times_of(asked) or (0, 0)
    step = step or (HOUR if end - start <= _LONGEST_IN_HOURS else DAY)
    return step, past.steps(asked, step)


def _history(board: Board) -> BoardHistory:
    if board.history is None:
        raise InvalidError("only a history answers that, and this board has none; give it keep, such as 400d")
    return board.history


def _answer(board: Board, asked: Asked, question: Callable[[Snapshot], _Answer]) -> _Answer:
    return ask(board, asked, lambda past: with_remarks(question(past), board, past, asked))


def with_remarks(answer: _Answer, board: Board, past: Snapshot, asked: Asked) -> _Answer:
    """With what the snapshot has had to say so far."""
    remarks, counts_from = list(past.remarks), past.counts_from
    times, began = past.times_of(asked), _history(board).began
    if began and times and times.start < began and began > (past.expired_before or 0):
        counts_from = int(began)
        remarks.append(f"the history was added at {past.calendar.spelled(counts_from)}, and lacks what was sent before")
    answer.remarks = remarks or UNSET
    answer.counts_from = UNSET if counts_from is None else past.calendar.spelled(counts_from)
    return answer


def ask(board: Board, asked: Asked, question: Callable[[Snapshot], _Found]) -> _Found:
    """The snapshot is of the group that is asked about."""
    try:
        return _history(board).answer(question, None if asked.group is None else str(asked.group))
    except RefusalError:
        raise
    except ValueError as error:  # how a history refuses a period
        raise InvalidError(str(error)) from None
