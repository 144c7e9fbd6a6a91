"""Plays rows into a window in the order of time: files as fast as they are read, and a pipe as it comes."""

import dataclasses
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import UTC
from enum import Enum, auto

from countmin._kernel.core.clock import FUTURE_LEEWAY
from countmin.errors import InputError, OptionError
from countmin.pipeline.counting import taking_rows
from countmin.pipeline.intervals import Closed, Intervals
from countmin.pipeline.ordering import TimeOrder
from countmin.pipeline.passes import Pass
from countmin.pipeline.replay_remarks import ReplayRemarks
from countmin.pipeline.sorting import OutOfOrderError, Sorted
from countmin.readers.account import Account
from countmin.readers.batch import Batch
from countmin.readers.dates import microseconds
from countmin.text.messages import option
from countmin.text.units import MICROS_PER_SECOND, parse_duration
from countmin.timeline.cuts import Cuts
from countmin.timeline.query import Duration
from countmin.trending.trending import Trending

GRACE = 60  # seconds for which a pipe's rows wait for earlier ones


class Notice(Enum):
    CAUGHT_UP = auto()  # the pipes have only kept pace with the clock, and no row is held back
    RESTARTED = auto()  # the files were far out of order: the window was cleared, and what was said of it is void


class Player:
    """Counts a pass into a window in the order of time, while its caller iterates over `events`.

    With a `period`, in microseconds, each interval is Closed before a later row is counted. Intervals follow the clock
    of the rows' zone, or with `in_utc` that of UTC. With `keeps_moving`, the window follows the machine's clock while
    the pipes are quiet.
    """

    def __init__(
        self,
        current: Pass,
        window: Trending,
        period: int | None = None,
        grace: Duration = GRACE,
        *,
        keeps_moving: bool = False,
        in_utc: bool = False,
    ) -> None:
        inputs = current.reader.inputs
        options = current.reader.shared_options
        untimed = [source for source in inputs if not inputs[source].time]
        # Rows can be dated as they arrive only if every input is a pipe without times.
        if need_times := [source for source in untimed if not source.live or len(untimed) < len(inputs)]:
            raise InputError(
                f"{need_times[0].name} is replayed by the time of its rows; name that column with {option('time')}, "
                "or count the whole file with `countmin top` or a TopK"
            )
        end = window.end
        if options.until is not None and end is not None and options.until <= microseconds(end - window.bucket):
            raise OptionError(f"the window has already moved past {option('until')}, and cannot move back")
        self.period = period
        self._pass = current
        self._window = window
        self._options = options
        self._grace = 0 if untimed or not grace else microseconds(parse_duration(grace))
        self._by_arrival = bool(untimed)
        self._keeps_moving = keeps_moving
        self._zone = UTC if in_utc else options.timezone
        self._first_with_times: dict[bool, str] = {}  # an input whose times have no date (True), and one with dates
        if end is not None:
            self._first_with_times[window.rules.dateless] = "the window"
            if window.rules.dateless:
                current.reader.after_time_of_day = microseconds(end)
        self._begin()

    def _begin(self) -> None:
        cuts = Cuts(self.period, UTC if self._window.rules.dateless else self._zone) if self.period else None
        self.intervals = Intervals(self._window, cuts, with_users=self._options.user is not None)
        self._remarks = ReplayRemarks(self._window, self._pass)

    def events(self, may_restart: bool = True) -> Generator[Closed | Notice, None, None]:
        """Count the rows, and yield what happens on the way.

        With `may_restart`, files are counted as they are read, and counted anew if they turn out to be far out of
        order. Without it, they are sorted before their first row is counted.
        """
        until = self._options.until
        with taking_rows(self._window, self._pass):
            yield from self._play_pipes() if self._pass.pipes else self._play_files(may_restart)
            if until is not None and not self._pass.stop.is_set():
                yield from self.intervals.end_at(until)
        self._remarks.conclude(self.intervals)

    def _play_files(self, may_restart: bool) -> Iterator[Closed | Notice]:
        is_new = self._window.end is None
        order = TimeOrder(self._pass, self._watch)
        combine = is_new and self._options.user is None  # otherwise late rows and repeats must be told apart
        if is_new and may_restart:
            try:
                with closing(order.of_files_as_read(combine)) as sorted_rows:
                    for rows in sorted_rows:
                        yield from self._count(rows)
                return
            except OutOfOrderError:
                self._window.clear()
                self._pass.reader.account = Account(self._options.strict)
                self._begin()
                yield Notice.RESTARTED
        for rows in order.of_files(combine):
            yield from self._count(rows)

    def _play_pipes(self) -> Iterator[Closed | Notice]:
        with closing(TimeOrder(self._pass, self._watch).of_all(self._grace)) as sorted_rows:
            for rows in sorted_rows:
                if rows is not None:
                    yield from self._count(rows)
                else:
                    yield from self._follow_clock()
                    yield Notice.CAUGHT_UP
        if self._by_arrival:
            yield from self._follow_clock()

    def _count(self, rows: Sorted) -> Iterator[Closed]:
        for closed in self.intervals.count(rows):
            self._remarks.look_for_long_keys()
            yield closed
        self._pass.report_progress()

    def _follow_clock(self) -> Iterator[Closed]:
        """Move the window on by as long as the pipes have been quiet, or to the present if rows are dated by it."""
        if not self._keeps_moving:
            return
        intervals = self.intervals
        until = self._options.until
        now = microseconds(time.time())
        if not self._by_arrival:
            if intervals.newest is None:
                return
            quiet = microseconds(time.monotonic() - intervals.newest_came)
            now = min(intervals.newest + quiet, now + FUTURE_LEEWAY - MICROS_PER_SECOND)
        yield from intervals.move_to(now if until is None else min(now, until - 1))

    def _watch(self, batch: Batch) -> None:
        """Refuse a mix of times with and without dates, and tell the window if they have none."""
        first = self._first_with_times
        first.setdefault(batch.dateless, batch.origin.name)
        if len(first) > 1:
            raise InputError(f"the times of {first[False]} have dates, and those of {first[True]} have none")
        if batch.dateless and len(self._pass.pipes) > 1:
            raise InputError(
                "times without a date cannot put several pipes in order; join them in one, or give the date's column "
                f"with another {option('time')}"
            )
        if batch.dateless and not self._window.rules.dateless:
            self._window.rules = dataclasses.replace(self._window.rules, dateless=True)
            if cuts := self.intervals.cuts:  # times of day are kept as if in UTC
                self.intervals.cuts = cuts._replace(zone=UTC)
        self._remarks.watch(batch)
