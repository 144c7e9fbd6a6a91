"""Removes whole days from a history, so that they can be recorded again."""

import dataclasses
from datetime import date

from countmin._kernel.core import clock
from countmin.history.access import WriteAccess
from countmin.history.base import HistoryBase
from countmin.history.recorded import read_recorded
from countmin.rules import Rules
from countmin.text.messages import Message, option
from countmin.timeline.calendar import TimeRange
from countmin.timeline.query import date_named


def forget(history: HistoryBase, since: str | date, until: str | date) -> int:
    """Remove the days from `since` to just before `until`, and return how many of them had events.

    A history that is left with no events may then count anything else.
    """
    access = WriteAccess(history)
    today = access.calendar().date_of(int(clock.now()))
    first, end = date_named("since", since, today), date_named("until", until, today)
    if first >= end:
        raise ValueError(Message(f"{option('until')} is the first day that stays, so it must be after {first}"))
    with access.lock, access.all_or_nothing():
        writer = access.begin_writing()
        calendar = access.calendar()  # another writer may have added days since
        times = TimeRange(calendar.start_of(first), calendar.start_of(end))
        forgotten = writer.forget(times)
        recorded = read_recorded(access.folder, writer.manifest)
        recorded.forget(*times)
        if forgotten and writer.manifest.newest is None:
            access.start_afresh()
        else:
            history.rules = _without_dates(history.rules, times)
        access.commit(recorded=recorded.write(access.folder))
        access.stop_writing()
    return forgotten


def _without_dates(rules: Rules, times: TimeRange) -> Rules:
    """Take these times out of the dates that the rules say have been counted."""
    before = [(first, min(last, times.start - 1)) for first, last in rules.dates if first <= times.start - 1]
    after = [(max(first, times.end), last) for first, last in rules.dates if last >= times.end]
    return dataclasses.replace(rules, dates=(*before, *after))
