"""Reads the events of a post that is a JSON array or JSON Lines.

A body is decoded in pieces, since all its events as Python objects would take ten times its size. An event is a flat
object, so a piece ends at a closing brace that is outside any string. The kernel picks the fields of events that have a
plain shape. From the first other event on, msgspec reads a piece, and only msgspec finds faults.
"""

import math
import re
from array import array
from collections.abc import Iterator
from datetime import datetime, tzinfo
from reprlib import repr as brief
from typing import Annotated

import msgspec
from msgspec import Meta

from countmin._kernel.scan.events import pick_events
from countmin.server.boards.errors import InvalidError, RefusalError
from countmin.server.boards.events import Events
from countmin.server.boards.limits import LARGEST_COUNT, LONGEST_KEY, count_too_large, key_too_long

PIECE = 64 << 10  # bytes that msgspec is given at a time
PICKED = 128 << 10  # bytes that the kernel is given at a time
EXAMPLE = '{"key": "tea", "count": 2, "time": "2030-01-02T15:04:05Z"}'


class Event(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Another field is refused: under a misspelt name, a count or a time would be lost without a word."""

    key: Annotated[str | int, Meta(description="Up to 8 KiB. An integer counts as its digits.")]
    count: Annotated[int | float, Meta(description="A whole number up to 10**16, and 1 beside a user.")] = 1
    time: Annotated[float | datetime | None, Meta(description="Epoch seconds or RFC 3339. Default: now.")] = None
    user: Annotated[str | int | None, Meta(description="Counts once for a key in each window. - is none.")] = None
    group: Annotated[str | int | None, Meta(description="Such as a region, on a board with a history.")] = None


class _TooLongError(ValueError):
    """A key, a user or a group is over the limit. The argument says which of them."""


_THROUGH_BRACE = rb'[^"}]*+(?:"[^"\\]*+(?:\\.[^"\\]*+)*+"[^"}]*+)*+\}'  # up to the next brace outside a string
_ONE_EVENT = re.compile(_THROUGH_BRACE)
_EVENTS = re.compile(rb"(?:%b)++" % _THROUGH_BRACE)
# Group 1 is any strings that a key could fill, and a longer one follows. An escape such as \u0000 takes six bytes.
_LONG_STRING = re.compile(rb'((?:[^"]*+"%b{0,%d}+")*+)[^"]*+"%b{%d}+' % (2 * (rb'(?:[^"\\]|\\.)', 6 * LONGEST_KEY)))
_ARRAY_START = re.compile(rb"\s*+\[")
_BEFORE_EVENT = re.compile(rb"\s*+[\[,]?\s*+")
_ARRAY_END = re.compile(rb"[ \t\r\n]*+\][ \t\r\n]*+")
_LINES_END = re.compile(rb"[ \t\r\n]*+")
_ARRAY_DECODER = msgspec.json.Decoder(list[Event])
_LINES_DECODER = msgspec.json.Decoder(Event)
_EPOCH = datetime(1970, 1, 1)
_FAULTS = (ValueError, OverflowError, msgspec.DecodeError)


def read_json(body: bytearray, start: int, now: float, zone: tzinfo | None = None) -> Iterator[Events]:
    """Yield the events of a body from the byte `start` on, piece by piece.

    An event without a time is of `now`. A time without a zone is in `zone`, or if that is None in the machine's.
    """
    return _Reader(body, start, now, zone).read()


class _Reader:
    """Reads one body. A `start` or an `end` is a place in its bytes, and an `ordinal` counts its events from 1."""

    def __init__(self, body: bytearray, start: int, now: float, zone: tzinfo | None) -> None:
        self._body = body
        self._start = start
        self._now = now
        self._zone = zone
        self._is_array = bool(_ARRAY_START.match(body, start))

    def read(self) -> Iterator[Events]:
        start = self._start
        ordinal = 1
        while True:
            end, events = self._pick(start) or self._decode_piece(start, ordinal)
            if events.size:
                yield events
            if end == len(self._body):
                return
            start = end
            ordinal += events.size

    def _pick(self, start: int) -> tuple[int, Events] | None:
        """Have the kernel read the plain events from `start` on. Return their end and them, or None if it cannot."""
        body = self._body
        lead = b""
        if self._is_array:
            lead = b"[" if start == self._start else b","
        text = memoryview(body)[start : start + PICKED]
        picked = pick_events(text, lead, LONGEST_KEY, self._now, _start_of_day)
        length, size, keys, counts, times, users, groups, earliest, latest = picked
        if not (size and all(_is_utf8(texts or b"") for texts in (keys, users, groups))):
            return None
        end = start + length
        if (_ARRAY_END if self._is_array else _LINES_END).fullmatch(body, end):
            end = len(body)
        elif end == len(body):  # an array that is never closed
            return None
        columns = array("q", counts) if counts else None, array("d", times) if times else None
        return end, Events(size, keys, *columns, users, groups, (earliest, latest))

    def _decode_piece(self, start: int, ordinal: int) -> tuple[int, Events]:
        """Have msgspec read a piece from `start` on. Return its end and its events, or refuse the request."""
        end = self._end_of_piece(start)
        try:
            return end, self._decode(start, end)
        except _FAULTS:
            self._refuse_first_fault(start, end, ordinal)
            raise

    def _end_of_piece(self, start: int) -> int:
        """Return the end of the last event that fits in a piece, or of the first if even that does not."""
        body = self._body
        if len(body) - start <= PIECE:
            return len(body)
        found = _EVENTS.match(body, start, start + PIECE) or _ONE_EVENT.match(body, start)
        return found.end() if found else len(body)

    def _decode(self, start: int, end: int) -> Events:
        if end - start > PIECE:
            self._check_strings(start, end)
        piece = memoryview(self._body)[start:end]
        if not self._is_array:
            return _columns(_LINES_DECODER.decode_lines(piece), self._now, self._zone)
        # A dummy event and a bracket stand in for the rest of the array, so that the decoder checks the commas too.
        opening = b'[{"key":0}' if start > self._start else b""
        closing = b"]" if end < len(self._body) else b""
        events = _ARRAY_DECODER.decode(b"".join((opening, piece, closing)) if opening or closing else piece)
        return _columns(events[1:] if opening else events, self._now, self._zone)

    def _check_strings(self, start: int, end: int) -> None:
        """Refuse a string that is too long for any field before decoding it, which takes up to four times its size."""
        if found := _LONG_STRING.match(self._body, start, end):
            for field in ("key", "user", "group"):
                if self._body.endswith(f'"{field}"'.encode(), start, found.end(1)):
                    raise _TooLongError(field)
            raise ValueError("a string is too long, or lacks a quote")

    def _refuse_first_fault(self, start: int, end: int, ordinal: int) -> None:
        """Go through a bad piece event by event, and refuse the request at the first fault."""
        while True:
            found = _ONE_EVENT.match(self._body, start, end)
            stop = found.end() if found else end
            try:
                self._decode(start, stop)
            except _FAULTS as error:
                raise self._refusal(error, start, stop, ordinal) from None
            if stop == end:
                return
            start = stop
            ordinal += 1

    def _refusal(self, error: Exception, start: int, end: int, ordinal: int) -> RefusalError:
        """Return the refusal of one bad event, which gives its line and quotes it."""
        body = self._body
        if (gap := _BEFORE_EVENT.match(body, start, end)) and gap.end() < len(body):
            start = gap.end()
        line = body.count(b"\n", 0, start) + 1
        place = f"line {line}, event {ordinal}" if self._is_array else f"line {line}"
        if isinstance(error, _TooLongError):
            return key_too_long(place, str(error))
        # The decoder's own positions are left out, since they count from the start of the piece.
        reason = re.sub(r" \(byte \d+\)| - at `\$(\[\d+\])*`|\$(\[\d+\])*\.", "", str(error)[:200])
        text = re.sub(r"\s*\n\s*", " ", body[start : min(end, start + 160)].decode(errors="replace")).strip()
        return InvalidError(f"{place}: {reason}, in {text!r}; write each event like {EXAMPLE}, or with key alone")


def _start_of_day(midnight: bytes) -> float:
    """Return the epoch seconds of a midnight in RFC 3339 with its offset, or NaN if there is no such day."""
    try:
        return msgspec.convert(midnight.decode(), datetime).timestamp()
    except _FAULTS:
        return math.nan


def _is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeDecodeError:
        return False


def _columns(events: list[Event], now: float, zone: tzinfo | None) -> Events:
    """Check decoded events, and return them as columns. A column that has only its default is None."""
    keys = [str(event.key).encode() for event in events]
    users = [b"" if event.user is None else str(event.user).encode() for event in events]
    groups = [b"" if event.group is None else str(event.group).encode() for event in events]
    for field, texts in (("key", keys), ("user", users), ("group", groups)):
        if max(map(len, texts), default=0) > LONGEST_KEY:
            raise _TooLongError(field)
    counts = [event.count for event in events]
    times = [event.time for event in events]
    return Events(
        len(events),
        keys,
        None if counts.count(1) == len(counts) else array("q", map(_checked_count, counts, users)),
        None if times.count(None) == len(times) else array("d", [_seconds(time, now, zone) for time in times]),
        users if any(users) else None,
        groups if any(groups) else None,
    )


def _checked_count(count: int | float, user: bytes) -> int:
    if count > LARGEST_COUNT:
        raise ValueError(count_too_large(count))
    if count < 0 or count % 1:
        raise ValueError(f"a count must be a whole number from 0 to 10**16, not {brief(count)}")
    if user not in (b"", b"-") and count != 1:
        raise ValueError(f"an event with a user counts once, so its count cannot be {count}")
    return int(count)


def _seconds(time: float | datetime | None, now: float, zone: tzinfo | None) -> float:
    """Return an event's time in epoch seconds."""
    if not isinstance(time, datetime):
        return now if time is None else time
    if zone is None or time.tzinfo or (offset := zone.utcoffset(time)) is None:
        return time.timestamp()
    return (time - _EPOCH - offset).total_seconds()  # several times as fast as making an aware datetime
