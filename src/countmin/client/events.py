"""Python values as the JSON Lines that the service takes.

The service refuses a whole post for one bad event. So whatever it would refuse is refused here, one event at a time.
"""

import operator
from collections.abc import Callable
from datetime import tzinfo
from reprlib import repr as brief
from typing import Any

import msgspec

from countmin._kernel.core.clock import now
from countmin._kernel.core.values import whole_count
from countmin.client.event_times import ClockTime, event_time
from countmin.server.boards.limits import LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY, count_too_large
from countmin.text.units import format_size

_NO_USER = ("", "-")
_CLOCK_TIME = b'"time":['  # how a ClockTime begins; no key can hold these bytes, since its quotes are escaped


class _Event(msgspec.Struct, omit_defaults=True, gc=False):
    key: str
    time: int | float | ClockTime  # whole seconds stay an int, so that a post does not grow when it is written again
    count: int = 1
    user: str = ""
    group: str = ""


_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(_Event)


def line_of(key: object, count: object, at: object, user: object, group: object = None) -> bytes:
    """Check an event, and return it as a line of JSON. Lines must pass `with_epoch_seconds` before they are posted.

    >>> line_of("tea", 2, 1.5, None), line_of(42, 1, 0, b"ann")
    (b'{"key":"tea","time":1.5,"count":2}\\n', b'{"key":"42","time":0.0,"user":"ann"}\\n')
    """
    event = _Event(_text(key, "key"), now() if at is None else event_time(at), whole_count(count))
    if user is not None:
        event.user = _text(user, "user")
    if group is not None:
        event.group = _text(group, "group", LONGEST_GROUP)
    if event.count != 1:
        _check_count(event)
    return _ENCODER.encode(event) + b"\n"


def _check_count(event: _Event) -> None:
    if event.count < 0:
        raise ValueError(f"a board cannot count the negative {event.count}; give a count of 0 or more")
    if event.count > LARGEST_COUNT:
        raise ValueError(count_too_large(event.count))
    if event.user not in _NO_USER:
        raise ValueError(f"an event with a user counts once, so its count cannot be {event.count}; leave one out")


def with_epoch_seconds(lines: bytes, ask_zone: Callable[[], tzinfo | None]) -> bytes:
    """Return the lines with epoch seconds in place of each time without a zone. The zone is asked for only if needed.

    >>> from datetime import UTC
    >>> with_epoch_seconds(line_of("tea", 1, "1970-01-01T00:01", None), lambda: UTC)
    b'{"key":"tea","time":60.0}\\n'
    """
    if _CLOCK_TIME not in lines:
        return lines
    zone = ask_zone()
    events = _DECODER.decode_lines(lines)
    for event in events:
        if isinstance(event.time, ClockTime):
            event.time = event.time.epoch_seconds(zone)
    return _ENCODER.encode_lines(events)


def names_user(line: bytes | bytearray) -> bool:
    """Return whether the event on a line has a user."""
    return _DECODER.decode(line).user not in _NO_USER


def spelled(key: Any, role: str = "key") -> bytes:
    """Return the bytes by which the service counts a key, a user or a group. An integer counts as its digits."""
    if isinstance(key, bytes):
        return key
    if isinstance(key, str):
        try:
            return key.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise _not_text(key, role) from None
    try:
        if not isinstance(key, bool):
            return b"%d" % operator.index(key)
    except TypeError:
        pass
    raise TypeError(f"a {role} must be str, bytes or int, not {type(key).__name__}: {brief(key)}")


def _text(value: object, role: str, longest: int = LONGEST_KEY) -> str:
    """Return a key, a user or a group as a string for JSON, of up to `longest` bytes."""
    if type(value) is str and value.isascii() and len(value) <= longest:
        return value
    if len(data := spelled(value, role)) > longest:
        raise ValueError(f"the {role} {brief(value)} is over the limit of {format_size(longest)}; shorten it")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise _not_text(value, role) from None


def _not_text(value: object, role: str) -> ValueError:
    return ValueError(f"the {role} {brief(value)} is not UTF-8 text, which JSON needs; decode it with its own encoding")
