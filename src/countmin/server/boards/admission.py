"""Which of a post's events count, for which keys, and in which windows. What is left is ready for the journal."""

import contextlib
from array import array
from collections.abc import Iterable
from itertools import compress
from typing import NamedTuple

from countmin._kernel.window.repeats import TOO_OLD, fingerprints
from countmin.keys import spellings
from countmin.server.boards.errors import ConflictError, InvalidError, UserRequiredError
from countmin.server.boards.events import Events, JournalRow, PostCounts, column_of, texts_of
from countmin.server.boards.ledger import Ledger
from countmin.server.boards.limits import END_OF_SECONDS
from countmin.server.boards.settings import Settings
from countmin.server.boards.sketches import SketchPost
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_time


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
            events, row = _journal_row(given, earliest, now, settings)
            if settings.requires_user and row.lacks_users:
                raise _user_required("an event without a user", "give each event its user")
            accepted, late = accepted + given.size - row.late, late + row.late
            groups.update(_listed(row.groups or []))
            weight += sum(events.counts) if events.counts else events.size
            if given.users is not None:
                repeats = (repeats or 0) + _note_users(row, earliest, ledger, undo)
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
    if ledger.settings.requires_user:
        raise _user_required("a sketch, which does not tell its users", "post the events themselves")
    earliest, history = ledger.earliest(now) * MICROS_PER_SECOND, ledger.history
    buckets = [bucket.as_of(now) for bucket in post.buckets if bucket.last >= earliest]
    if history and history.seed != ledger.settings.seed:
        raise ConflictError("this board's history was made elsewhere, with another seed, so it takes no sketch")
    for first, last, _ in buckets:
        parted = [
            f"buckets of the {format_duration(each.window)} window"
            for each in ledger.windows
            if each.splits(first, last)
        ]
        if history and history.hour_of(first) != history.hour_of(last):
            parted.append("hours of the history")
        if parted:
            raise ConflictError(
                f"the sketch's bucket from {format_time(first / MICROS_PER_SECOND)} lies across several "
                f"{parted[0]}; send "
                "a window like that of GET /sketch, or to copy a whole board use `countmin backup`"
            )
    weight = sum(bucket.total for bucket in buckets)
    _check_room(weight, room)
    late = sum(bucket.total for bucket in post.buckets) - weight
    row = JournalRow(now, late=late, sketch=post.data)
    return Admitted([row.encode()], PostCounts(weight, late, 0), weight, contextlib.ExitStack())


def _user_required(what: str, way_out: str) -> UserRequiredError:
    return UserRequiredError(
        f"this board's public list could show one person's search if it took {what}; {way_out}, or give the list "
        '"require_user": false'
    )


def _check_room(weight: int, room: int) -> None:
    if weight > room:
        raise ConflictError(f"counts of {weight} in all would take a total past 2**62 - 1; count in a larger unit")


def _journal_row(given: Events, earliest: float, now: float, settings: Settings) -> tuple[Events, JournalRow]:
    """Return the events that are to be counted, and a row that holds them."""
    events, first = _dated_by(given, now)
    kept = _in_time(events.times, earliest) if first < earliest else []
    row = JournalRow(now, late=kept.count(False))
    if row.late and not events.users:
        events = _only(events, kept)
    if settings.normalize:  # an event of whose key nothing is left is accepted, as one of the count 0 is
        events = _normalized(events, settings.rules.version)
    if events.size and events.users:
        row.fingerprints = fingerprints(column_of(events.keys), column_of(events.users), events.size, settings.seed)
        if row.late and events.times:
            row.all_sightings = row.fingerprints, events.times.tobytes()
            kept = _in_time(events.times, earliest)
            row.fingerprints = array("Q", compress(array("Q", row.fingerprints), kept)).tobytes() or None
            events = _only(events._replace(users=None), kept)
    if events.size:
        row.keys, row.groups = events.keys, events.groups
        row.counts, row.times = (each.tobytes() if each else None for each in (events.counts, events.times))
    return events, row


def _note_users(row: JournalRow, earliest: float, ledger: Ledger, undo: contextlib.ExitStack) -> int:
    """Mark the row's repeats for each window. Return how many there are, each in the shortest window that can tell."""
    sighted, times = row.sightings
    if not sighted:
        return 0
    verdicts, kept = b"", _in_time(times, earliest) if row.all_sightings else None
    for window in ledger.windows:
        counted = window.users.note(row)
        undo.callback(window.users.forget, row, counted)
        if kept:
            counted = bytes(compress(counted, kept))
        if 0 in counted:
            row.counted[window.span] = counted
        if TOO_OLD in verdicts:
            verdicts = bytes(longer if own == TOO_OLD else own for own, longer in zip(verdicts, counted, strict=True))
        verdicts = verdicts or counted
    return verdicts.count(0)


def _dated_by(events: Events, now: float) -> tuple[Events, float]:
    """Count an event that is dated ahead, as by a sender whose clock is, as of now. Return the earliest time too."""
    times = events.times
    if not times:
        return events, now
    first, last = events.span or (min(times), max(times))
    if last >= END_OF_SECONDS:
        raise InvalidError(f"the time {last:.0f} is thousands of years ahead; give epoch seconds, not milliseconds")
    if last > now:
        events = events._replace(times=array("d", [time if time < now else now for time in times]))
    return events, first


def _in_time(times: Iterable[float] | None, earliest: float) -> list[bool]:
    return [earliest <= time for time in times or ()]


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
