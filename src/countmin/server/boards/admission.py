"""Which of a post's events count, for which keys, and in which windows. What is left is ready for the journal."""

import contextlib
from array import array
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from countmin import spellings
from countmin._kernel.window.repeats import TOO_OLD, fingerprints
from countmin.server.boards.errors import ConflictError, InvalidError
from countmin.server.boards.events import Events, JournalRow, PostCounts, column_of, texts_of
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.limits import END_OF_SECONDS
from countmin.server.boards.sketches import SketchPost
from countmin.trending.shape import MICROSECONDS
from countmin.units import format_duration, format_time


class Admitted(NamedTuple):
    parts: list[bytes]
    tally: PostCounts  # an event's repeat is one in the shortest window that reaches back to it
    weight: int  # the sum of the accepted events' counts
    undo: contextlib.ExitStack  # closing it makes the repeat filters forget these events


def admit(pieces: Iterable[Events], now: float, ledger: Ledger, room: int) -> Admitted:
    """If any piece is refused, or they weigh more than `room`, none is taken."""
    parts, groups, accepted, late, repeats, weight = [], set[bytes](), 0, 0, None, 0
    settings, earliest = ledger.settings, ledger.earliest(now)
    with contextlib.ExitStack() as undo:
        for given in pieces:
            events = _within(given, earliest, now)
            row = JournalRow(now, late=given.size - events.size)
            accepted, late = accepted + events.size, late + row.late
            if settings.normalize:  # an event of whose key nothing is left is accepted, as one of the count 0 is
                events = _normalized(events, settings.rules.version)
            if events.size:
                row.keys, row.groups = events.keys, events.groups
                row.counts, row.times = (each.tobytes() if each else None for each in (events.counts, events.times))
                groups.update(_listed(events.groups or []))
                weight += sum(events.counts) if events.counts else events.size
            if given.users is not None:
                repeats = (repeats or 0) + _note_users(events, row, ledger, undo)
            parts.append(row.encode())
        _check_room(weight, room)
        if groups := groups - {b""}:
            if ledger.history is None:
                raise InvalidError("only a board with a history counts by group; give it keep, or leave the group out")
            ledger.history.admit_groups(groups)
        tally = PostCounts(accepted - (repeats or 0), late, 0, repeats)
        return Admitted(parts, tally, weight - (repeats or 0), undo.pop_all())


def admit_sketch(post: SketchPost, now: float, ledger: Ledger, room: int) -> Admitted:
    """Its tally is of counts, since a sketch does not know how many events they came in."""
    earliest, history = ledger.earliest(now) * MICROSECONDS, ledger.history
    buckets = [bucket.as_of(now) for bucket in post.buckets if bucket.last >= earliest]
    if history and history.seed != ledger.settings.seed:
        raise ConflictError("this board's history was made elsewhere, with another seed, so it takes no sketch")
    for first, last, _ in buckets:
        parted = [
            f"buckets of the {format_duration(each.window)} window"
            for each in ledger.windows
            if each.parts(first, last)
        ]
        if history and history.hour_of(first) != history.hour_of(last):
            parted.append("hours of the history")
        if parted:
            raise ConflictError(
                f"the sketch's bucket from {format_time(first / MICROSECONDS)} lies across several {parted[0]}; send "
                "a window like that of GET /sketch, or to copy a whole board use `countmin backup`"
            )
    weight = sum(bucket.total for bucket in buckets)
    _check_room(weight, room)
    late = sum(bucket.total for bucket in post.buckets) - weight
    row = JournalRow(now, late=late, sketch=post.data)
    return Admitted([row.encode()], PostCounts(weight, late, 0), weight, contextlib.ExitStack())


def _check_room(weight: int, room: int) -> None:
    if weight > room:
        raise ConflictError(f"counts of {weight} in all would take a total past 2**62 - 1; count in a larger unit")


def _note_users(events: Events, row: JournalRow, ledger: Ledger, undo: contextlib.ExitStack) -> int:
    """Return how many events are repeats, each in the shortest window that can tell."""
    if not (events.size and events.users):
        return 0
    row.fingerprints = fingerprints(column_of(events.keys), column_of(events.users), events.size, ledger.settings.seed)
    verdicts = b""
    for window in ledger.windows:
        counted = window.users.note(row)
        undo.callback(window.users.forget, row, counted)
        if 0 in counted:
            row.counted[window.span] = counted
        if TOO_OLD in verdicts:
            verdicts = bytes(longer if own == TOO_OLD else own for own, longer in zip(verdicts, counted, strict=True))
        verdicts = verdicts or counted
    return verdicts.count(0)


def _within(events: Events, earliest: float, now: float) -> Events:
    """Without those that are too old. One that is dated ahead, as by a sender whose clock is, is of now."""
    times = events.times
    if not times:
        return events
    first, last = events.span or (min(times), max(times))
    if last >= END_OF_SECONDS:
        raise InvalidError(f"the time {last:.0f} is thousands of years ahead; give epoch seconds, not milliseconds")
    if last > now:
        events = events._replace(times=array("d", [time if time < now else now for time in times]))
    return events if earliest <= first else _only(events, [earliest <= time for time in times])


def _only(events: Events, kept: list[bool]) -> Events:
    return Events(
        kept.count(True),
        list(compress(_listed(events.keys), kept)),
        events.counts and array("q", compress(events.counts, kept)),
        events.times and array("d", compress(events.times, kept)),
        events.users and list(compress(_listed(events.users), kept)),
        events.groups and list(compress(_listed(events.groups), kept)),
    )


def _listed(texts: bytes | list[bytes]) -> list[bytes]:
    return texts if isinstance(texts, list) else texts.split(b"\n")


def _normalized(events: Events, version: int) -> Events:
    """Without those of whose keys nothing is left."""
    keys = spellings.normalized(texts_of(events.keys), version)
    if len(keys) - keys.missing() < events.size:
        return _only(events._replace(keys=list(keys)), list(map(bool, keys)))
    return events._replace(keys=keys.as_lines())
