"""Python values as the JSON Lines that the service takes. What it would refuse is refused here, one event at a time."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sized
from itertools import repeat, zip_longest
from reprlib import repr as brief
from typing import Any

import msgspec

from countmin._kernel.columns.json_events import values_of
from countmin._kernel.core.clock import now
from countmin._kernel.core.values import epoch_microseconds, whole_count
from countmin.server.boards.limits import END_OF_SECONDS, LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY, count_too_large
from countmin.sketches.columns import is_arrow, looks_like_counts, to_column
from countmin.text.units import format_size

_NULL, _ENDED = object(), object()
_NO_USER = ("", "-")


class _Event(msgspec.Struct, omit_defaults=True, gc=False):
    key: str
    time: float
    count: int = 1
    user: str = ""
    group: str = ""


_encode, _decode = msgspec.json.Encoder().encode, msgspec.json.Decoder(_Event).decode


def line_of(key: object, count: object, at: object, user: object, group: object = None) -> bytes:
    """
    >>> line_of("tea", 2, 1.5, None), line_of(42, 1, 0, b"ann")
    (b'{"key":"tea","time":1.5,"count":2}\\n', b'{"key":"42","time":0.0,"user":"ann"}\\n')
    """
    seconds = now() if at is None else epoch_microseconds(at) / 1e6
    event = _Event(_text(key, "key"), seconds, whole_count(count), "" if user is None else _text(user, "user"))
    if group is not None:
        event.group = _text(group, "group", LONGEST_GROUP)
    if seconds >= END_OF_SECONDS:
        raise ValueError(f"the time {brief(at)} is thousands of years ahead; give epoch seconds, not milliseconds")
    if event.count < 0:
        raise ValueError(f"a board cannot count the negative {event.count}; give a count of 0 or more")
    if event.count > LARGEST_COUNT:
        raise ValueError(count_too_large(event.count))
    if event.user not in _NO_USER and event.count != 1:
        raise ValueError(f"an event with a user counts once, so its count cannot be {event.count}; leave one out")
    return _encode(event) + b"\n"


def lines_of(keys: Any, counts: Any, at: Any, users: Any, groups: Any) -> Iterator[bytes]:
    """A line for each row of the arguments of a window's `update`, less those with a null key or time."""
    if isinstance(keys, Mapping):
        if counts is not None:
            raise TypeError("a mapping holds its own counts; leave out counts=, or pass its keys() alone")
        keys, counts = keys.keys(), keys.values()
    elif counts is None and looks_like_counts(keys):
        raise TypeError("this Series s looks like counts by key: use update(s.index, s), or update(s.to_numpy())")
    one_time = isinstance(at, str) or not (isinstance(at, Iterable) or is_arrow(at))
    given = {"keys": keys, "counts": counts, "times": None if one_time else at, "users": users, "groups": groups}
    given = {name: values for name, values in given.items() if name == "keys" or values is not None}
    columns = {
        name: values_of(to_column(given[name], name, nullable=name in ("users", "groups")), _NULL) for name in given
    }
    if len(set((lengths := {name: len(each) for name, each in given.items() if isinstance(each, Sized)}).values())) > 1:
        found = " and ".join(f"{length:,} {name}" for name, length in lengths.items())
        raise ValueError(f"the lengths must agree, and there are {found}; nothing was added")

    defaults = {"counts": 1, "times": at, "users": None, "groups": None}
    for position, values in enumerate(zip_longest(*columns.values(), fillvalue=_ENDED)):
        row = defaults | dict(zip(columns, values, strict=True))
        try:
            if any(map(operator.is_, values, repeat(_ENDED))):
                raise ValueError(f"the lengths of {' and '.join(columns)} differ")
            if not (row["keys"] is _NULL or row["counts"] is _NULL or row["times"] is _NULL):
                user, group = (None if row[name] is _NULL else row[name] for name in ("users", "groups"))
                yield line_of(row["keys"], row["counts"], row["times"], user, group)
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"at position {position}: {error}; the events before it were added") from None


def names_user(line: bytes | bytearray) -> bool:
    """Whether the event on a line has a user."""
    return _decode(line).user not in _NO_USER


def spelled(key: Any, role: str = "key") -> bytes:
    """A key or a user as the service counts it."""
    if isinstance(key, bytes):
        return key
    if isinstance(key, str):
        try:
            return key.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            raise _not_text(key, role) from None
    if isinstance(key, bool) or not hasattr(key, "__index__") or getattr(key, "ndim", 0) != 0:
        raise TypeError(f"a {role} must be str, bytes or int, not {type(key).__name__}: {brief(key)}")
    return b"%d" % operator.index(key)


def _text(value: object, role: str, longest: int = LONGEST_KEY) -> str:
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
