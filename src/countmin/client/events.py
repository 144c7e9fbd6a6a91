"""Python values as the JSON Lines that the service takes.

The service refuses a whole post for one bad event. So whatever it would refuse is refused here, one event at a time.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from datetime import tzinfo
from itertools import zip_longest
from reprlib import repr as brief
from typing import Any

import msgspec

from countmin._kernel.columns.json_events import values_of
from countmin._kernel.core.clock import now
from countmin._kernel.core.values import whole_count
from countmin.client.event_times import ClockTime, event_time, times_of
from countmin.server.boards.limits import LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY, count_too_large
from countmin.sketches.columns import is_arrow, looks_like_counts, to_column
from countmin.text.units import format_size

_NULL = object()  # a row of a column that has no value there
_ENDED = object()  # a row past the end of a column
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


def lines_of(keys: Any, counts: Any, at: Any, users: Any, groups: Any) -> Iterator[bytes]:
    """Yield a line for each row of the arguments of `update`. A row with a null key, count or time is left out."""
    columns = _columns_of(keys, counts, at, users, groups)
    defaults = {"counts": 1, "times": at, "users": None, "groups": None}
    absent = {name: value for name, value in defaults.items() if name not in columns}
    in_order = operator.itemgetter(*map([*columns, *absent].index, ["keys", *defaults]))
    constants = tuple(absent.values())
    for position, values in enumerate(zip_longest(*columns.values(), fillvalue=_ENDED)):
        key, count, time, user, group = in_order(values + constants)
        try:
            if key is _ENDED or count is _ENDED or time is _ENDED or user is _ENDED or group is _ENDED:
                raise ValueError(f"the lengths of {' and '.join(columns)} differ")
            if key is _NULL or count is _NULL or time is _NULL:
                continue
            yield line_of(key, count, time, None if user is _NULL else user, None if group is _NULL else group)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"at position {position}: {error}; the events before it were added") from None


def _columns_of(keys: Any, counts: Any, at: Any, users: Any, groups: Any) -> dict[str, Iterator[Any]]:
    """Return the values of each argument of `update` that is a column, by the name that errors give it."""
    if isinstance(keys, Mapping):
        if counts is not None:
            raise TypeError("a mapping holds its own counts; leave out counts=, or pass its keys() alone")
        keys, counts = keys.keys(), keys.values()
    elif counts is None and looks_like_counts(keys):
        raise TypeError("this Series s looks like counts by key: use update(s.index, s), or update(s.to_numpy())")
    is_one_time = isinstance(at, str) or not (isinstance(at, Iterable) or is_arrow(at))
    optional = {"counts": counts, "times": None if is_one_time else at, "users": users, "groups": groups}
    given = {"keys": keys} | {name: values for name, values in optional.items() if values is not None}
    columns = {name: to_column(values, name, nullable=name in ("users", "groups")) for name, values in given.items()}
    lengths = {name: len(values) for name, values in given.items() if isinstance(values, Sized)}
    if len(set(lengths.values())) > 1:
        found = " and ".join(f"{length:,} {name}" for name, length in lengths.items())
        raise ValueError(f"the lengths must agree, and there are {found}; nothing was added")
    return {name: (times_of if name == "times" else values_of)(column, _NULL) for name, column in columns.items()}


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
