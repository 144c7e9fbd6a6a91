"""Which of a post's events count, and for which keys. What is left is ready for the journal."""

import contextlib
import operator
from array import array
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from countmin import spellings
from countmin._kernel.columns.lines import Lines
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.fields import whole_lines
from countmin.server.boards.errors import ConflictError
from countmin.server.boards.events import Events, JournalRow, PostCounts
from countmin.server.boards.settings import Settings
from countmin.trending.repeats import RepeatFilter


class Admitted(NamedTuple):
    parts: list[bytes]
    tally: PostCounts
    weight: int  # the sum of the accepted events' counts
    undo: contextlib.ExitStack  # closing it makes the repeat filter forget these events


class Admission:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._filter: RepeatFilter | None = None

    def adopt(self, settings: Settings) -> None:
        if settings.repeat_seconds != self._settings.repeat_seconds:
            self._filter = None
        self._settings = settings

    def admit(self, pieces: Iterable[Events], now: float, times: tuple[float, float], room: int) -> Admitted:
        """Take the events within `times`. If any piece is refused, or they weigh more than `room`, none is taken."""
        parts, accepted, late, future, repeats, weight = [], 0, 0, 0, None, 0
        with contextlib.ExitStack() as undo:
            for events in pieces:
                part = JournalRow(now)
                if events.users is not None:
                    repeats = repeats or 0
                events = _within(events, *times, part)
                if self._settings.normalize:
                    size, events = events.size, _normalized(events, self._settings.rules.version)
                    accepted += size - events.size  # as events of the count 0 are
                counts, size = events.counts, events.size
                if events.users is not None:
                    admission = self._repeats().admit(_column(events.keys), _column(events.users), events.times or now)
                    undo.callback(admission.undo)
                    if admission.repeats:  # they stay in the part, with a count of 0
                        repeats, size = (repeats or 0) + admission.repeats, size - admission.repeats
                        part.counts, part.count_type = admission.counted, "B"
                        counts = counts and array("q", map(operator.mul, counts, admission.counted))
                if counts:
                    part.counts, part.count_type = counts.tobytes(), "q"
                if size:
                    part.keys, part.times = events.keys, events.times.tobytes() if events.times else None
                accepted, late, future = accepted + size, late + part.late, future + part.future
                weight += sum(counts) if counts else size
                parts.append(part.encode())
            if weight > room:
                raise ConflictError(
                    f"counts of {weight} in all would take the window past 2**62 - 1; count in a larger unit"
                )
            return Admitted(parts, PostCounts(accepted, late, future, repeats), weight, undo.pop_all())

    def _repeats(self) -> RepeatFilter:
        """It takes its memory at the first user."""
        self._filter = self._filter or RepeatFilter(self._settings.repeat_seconds, self._settings.seed)
        return self._filter

    def step_back(self, seconds: float) -> None:
        if self._filter:
            self._filter.step_back(seconds)


def _within(events: Events, earliest: float, latest: float, part: JournalRow) -> Events:
    """The events of these times. The others are tallied in `part`."""
    times = events.times
    if not times:
        return events
    first, last = events.span or (min(times), max(times))
    if earliest <= first and last <= latest:
        return events
    kept = [earliest <= time <= latest for time in times]
    part.late = sum(time < earliest for time in times)
    part.future = kept.count(False) - part.late
    return _only(events, kept)


def _only(events: Events, kept: list[bool]) -> Events:
    return Events(
        kept.count(True),
        list(compress(_listed(events.keys), kept)),
        events.counts and array("q", compress(events.counts, kept)),
        events.times and array("d", compress(events.times, kept)),
        events.users and list(compress(_listed(events.users), kept)),
    )


def _column(texts: bytes | list[bytes]) -> Lines | list[bytes]:
    return texts if isinstance(texts, list) else Lines(texts)


def _listed(texts: bytes | list[bytes]) -> list[bytes]:
    return texts if isinstance(texts, list) else texts.split(b"\n")


def _normalized(events: Events, version: int) -> Events:
    """Without those of whose keys nothing is left."""
    given = events.keys
    keys = Texts.of(given) if isinstance(given, list) else whole_lines(given, given.count(b"\n"))
    keys = spellings.normalized(keys, version)
    if len(keys) - keys.missing() < events.size:
        return _only(events._replace(keys=list(keys)), list(map(bool, keys)))
    return events._replace(keys=keys.as_lines())
