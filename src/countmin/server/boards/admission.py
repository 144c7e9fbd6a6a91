"""Turns a post into rows for the journal, or refuses it.

Late events are left out, keys are normalized if the board does that, and each window's repeats are marked. Whatever can
refuse a post does so here, so that counting a row that has been committed cannot fail.
"""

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
from countmin.server.boards.sketches import SketchBucket, SketchPost
from countmin.text.units import MICROS_PER_SECOND, format_duration, format_time


class Admitted(NamedTuple):
    """A post that is ready to be committed."""

    parts: list[bytes]  # its rows for the journal, encoded
    tally: PostCounts  # an event is a repeat here if it is one in the shortest window that reaches back to it
    weight: int  # the sum of the accepted events' counts
    undo: contextlib.ExitStack  # closing it makes the repeat filters forget these events


def admit(pieces: Iterable[Events], now: float, ledger: Ledger, room: int) -> Admitted:
    """Make a row of each piece of a post. If one is refused, or their counts add up to over `room`, none is taken."""
    settings = ledger.settings
    earliest = ledger.earliest(now)
    rows: list[bytes] = []
    groups: set[bytes] = set()
    size = late = repeats = weight = 0
    has_users = False
    with contextlib.ExitStack() as undo:
        for given in pieces:
            events, row = _journal_row(given, earliest, now, settings)
            if settings.requires_user and row.lacks_users:
                raise _user_required("an event without a user", "give each event its user")
            size += given.size
            late += row.late
            weight += sum(events.counts) if events.counts else events.size
            groups.update(_listed(row.groups or []))
            if given.users is not None:
                has_users = True
                repeats += _mark_repeats(row, earliest, ledger, undo)
            rows.append(row.encode())
        _check_room(weight, room)
        _admit_groups(groups - {b""}, ledger)
        tally = PostCounts(size - late - repeats, late, 0, repeats if has_users else None)
        return Admitted(rows, tally, weight - repeats, undo.pop_all())


def _admit_groups(groups: set[bytes], ledger: Ledger) -> None:
    if not groups:
        return
    if ledger.history is None:
        raise InvalidError("only a board with a history counts by group; give it keep, or leave the group out")
    ledger.history.admit_groups(groups)


def admit_sketch(post: SketchPost, now: float, ledger: Ledger, room: int) -> Admitted:
    """Make a row of a posted sketch. Its tally is of counts, since a sketch does not know how many events it had."""
    if ledger.settings.requires_user:
        raise _user_required("a sketch, which does not tell its users", "post the events themselves")
    earliest_micros = ledger.earliest(now) * MICROS_PER_SECOND
    buckets = [bucket.as_of(now) for bucket in post.buckets if bucket.last >= earliest_micros]
    if ledger.history and ledger.history.seed != ledger.settings.seed:
        raise ConflictError("this board's history was made elsewhere, with another seed, so it takes no sketch")
    for bucket in buckets:
        if splitters := _what_splits(bucket, ledger):
            raise ConflictError(
                f"the sketch's bucket from {format_time(bucket.first / MICROS_PER_SECOND)} lies across several "
                f"{splitters}; send a window like that of GET /sketch, or to copy a whole board use `countmin backup`"
            )
    weight = sum(bucket.total for bucket in buckets)
    _check_room(weight, room)
    late = sum(bucket.total for bucket in post.buckets) - weight
    row = JournalRow(now, late=late, sketch=post.data)
    return Admitted([row.encode()], PostCounts(weight, late, 0), weight, contextlib.ExitStack())


def _what_splits(bucket: SketchBucket, ledger: Ledger) -> str | None:
    """If a sketch's bucket lies across several of the board's buckets or hours, return words for those."""
    for window in ledger.windows:
        if window.splits(bucket.first, bucket.last):
            return f"buckets of the {format_duration(window.window)} window"
    if ledger.history and ledger.history.hour_of(bucket.first) != ledger.history.hour_of(bucket.last):
        return "hours of the history"
    return None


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
    events, oldest = _none_ahead(given, now)
    in_time = _in_time(events.times, earliest) if oldest < earliest else []
    row = JournalRow(now, late=in_time.count(False))
    if row.late and not events.users:  # late events with users stay until their fingerprints have been taken
        events = _only(events, in_time)
    if settings.normalize:  # an event of whose key nothing is left is accepted, as one of the count 0 is
        events = _normalized(events, settings.rules.version)
    if events.size and events.users:
        row.fingerprints = fingerprints(column_of(events.keys), column_of(events.users), events.size, settings.seed)
        if row.late and events.times:
            row.all_sightings = row.fingerprints, events.times.tobytes()
            in_time = _in_time(events.times, earliest)  # again, since normalizing may have dropped events
            row.fingerprints = array("Q", compress(array("Q", row.fingerprints), in_time)).tobytes() or None
            events = _only(events._replace(users=None), in_time)
    if events.size:
        row.keys = events.keys
        row.groups = events.groups
        row.counts = events.counts.tobytes() if events.counts else None
        row.times = events.times.tobytes() if events.times else None
    return events, row


def _mark_repeats(row: JournalRow, earliest: float, ledger: Ledger, undo: contextlib.ExitStack) -> int:
    """Pass the row through each window's repeat filter, and mark its repeats in `row.counted`.

    Return how many repeats the sender is told of. For that, each event gets the verdict of the shortest window for
    which it is not too old.
    """
    sighted, times = row.sightings
    if not sighted:
        return 0
    in_time = _in_time(times, earliest) if row.all_sightings else None
    verdicts = b""
    for window in ledger.windows:
        counted = window.users.note(row)
        undo.callback(window.users.forget, row, counted)
        if in_time:
            counted = bytes(compress(counted, in_time))
        if 0 in counted:
            row.counted[window.span] = counted
        if not verdicts:
            verdicts = counted
        elif TOO_OLD in verdicts:
            pairs = zip(verdicts, counted, strict=True)
            verdicts = bytes(longer if shorter == TOO_OLD else shorter for shorter, longer in pairs)
    return verdicts.count(0)


def _none_ahead(events: Events, now: float) -> tuple[Events, float]:
    """Return the events with each time that is ahead replaced by `now`, and the oldest time among them."""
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
    """Return the events for which `kept` is true."""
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
    """Return the events with their keys normalized, less those of whose keys nothing is left."""
    keys = spellings.normalized(texts_of(events.keys), version)
    if len(keys) - keys.missing() < events.size:
        return _only(events._replace(keys=list(keys)), list(map(bool, keys)))
    return events._replace(keys=keys.as_lines())
