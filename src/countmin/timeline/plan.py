"""Picks which of a board's stores answers a query: the shortest window that covers it, or else the history."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from countmin.text.units import DAY, HOUR, WEEK, format_duration
from countmin.timeline.query import Query

HISTORY_STEPS = (HOUR, DAY, WEEK)
NO_HISTORY = "only a history answers that, and this board has none; give it keep, such as 400d"


class PlannedWindow(Protocol):
    """What the plan needs to know of a window. All are seconds."""

    @property
    def window(self) -> float: ...

    @property
    def bucket(self) -> float: ...

    @property
    def oldest_start(self) -> float: ...


class PlannedHistory(Protocol):
    @property
    def began(self) -> float | None:
        """When it was added to its board, if the board had counted events by then."""


AnyWindow = TypeVar("AnyWindow", bound=PlannedWindow)
AnyHistory = TypeVar("AnyHistory", bound=PlannedHistory)


def plan(
    query: Query,
    windows: Sequence[AnyWindow],
    history: AnyHistory | None,
    *,
    prefers_history: bool = False,
    with_period_before: bool = False,
) -> AnyWindow | AnyHistory:
    """Return the store that answers. The `windows` are in order, shortest first.

    Days, groups and the steps of the calendar are the history's. So is a question that `prefers_history`, unless it
    has a step that only a window has. A comparison needs a store that also holds the period before.
    """
    longest = windows[-1]
    by_calendar = query.day is not None or query.step in HISTORY_STEPS or (prefers_history and query.step is None)
    if history is not None and (by_calendar or query.group is not None):
        return history
    if query.group is not None:
        raise ValueError(NO_HISTORY)
    if query.day is not None:
        return longest
    if query.since is None and query.until is not None:  # the period begins where the counts begin
        if history is None:
            return longest
        return longest if (history.began or 0) > longest.oldest_start < query.until else history
    periods = 2 if with_period_before else 1
    if covering := [window for window in windows if _covers(window, query, periods=periods)]:
        return covering[0]
    return history if history is not None else window_for(query, windows[-1:])


def window_for(query: Query, windows: Sequence[AnyWindow], spare_buckets: int = 0) -> AnyWindow:
    """Return the shortest window that covers a period with this many buckets to spare, or else the longest."""
    if query.last is not None and not _covers(windows[-1], query):
        asked, longest = format_duration(query.last), format_duration(windows[-1].window)
        raise ValueError(
            f"last={asked} is longer than the window of {longest}; shorten it, add a longer window, or keep a history"
        )
    return next((window for window in windows if _covers(window, query, spare_buckets)), windows[-1])


def _covers(window: PlannedWindow, query: Query, spare_buckets: int = 0, periods: int = 1) -> bool:
    """Return whether the window reaches back over so many periods of this length, and so many buckets further."""
    spare = spare_buckets * window.bucket
    if query.last is not None:
        return round(periods * query.last + spare, 6) <= window.window
    if query.since is not None:
        present = window.oldest_start + window.window
        length = min(query.until or present, present) - query.since
        earlier = (periods - 1) * (length + window.bucket)  # a period is widened to whole buckets
        return query.since - earlier >= window.oldest_start + spare
    return query.until is None or query.until > window.oldest_start + spare
