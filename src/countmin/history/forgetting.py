"""Removes whole days from a history, so that they can be recorded again."""

import dataclasses
from datetime import date

from countmin._kernel.core import clock
from countmin.history.base import HistoryBase
from countmin.history.recorded import read_recorded
from countmin.rules import Rules
from countmin.text.messages import Message, option
from countmin.timeline.calendar import TimeRange
from countmin.timeline.query import date_named


def forget(history: HistoryBase, since: str | date, until: str | date) -> int:
    """Return how many days had events. A history that is left with none may then count anything else."""
    history._refresh()
    today = history._calendar.date_of(int(clock.now()))
    first, end = date_named("since", since, today), date_named("until", until, today)
    if first >= end:
        raise ValueError(Message(f"{option('until')} is the first day that stays, so it must be after {first}"))
    with history._lock, history._all_or_nothing():
        writer = history._begin_writing()
        times = TimeRange(history._calendar.start_of(first), history._calendar.start_of(end))
        forgotten = writer.forget(times)
        recorded = read_recorded(history._folder, writer.manifest)
        recorded.forget(*times)
        if forgotten and writer.manifest.newest is None:
            history.rules, history._key_type = Rules(), None
            writer.note_columns(())
        else:
            history.rules = _without_dates(history.rules, times)
        history._commit(recorded=recorded.write(history._folder))
        history._drop_changes()
    return forgotten


def _without_dates(rules: Rules, times: TimeRange) -> Rules:
    before = [(first, min(last, times.start - 1)) for first, last in rules.dates if first <= times.start - 1]
    after = [(max(first, times.end), last) for first, last in rules.dates if last >= times.end]
    return dataclasses.replace(rules, dates=(*before, *after))
