"""The arguments of `Client.update` as JSON Lines. The kernel writes the plain rows, and `line_of` judges the others."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from datetime import UTC
from itertools import chain, repeat
from typing import Any

from countmin._kernel.columns.column import Column, OneTime
from countmin._kernel.columns.json_events import encode_plain_rows
from countmin._kernel.core.clock import now
from countmin.client.event_times import ClockTime, event_time
from countmin.client.events import line_of
from countmin.server.boards.limits import END_OF_SECONDS, LARGEST_COUNT, LONGEST_GROUP, LONGEST_KEY
from countmin.sketches.columns import is_arrow, looks_like_counts, to_column
from countmin.text.units import MICROS_PER_DAY, MICROS_PER_SECOND

AFTER_ODD = 64  # rows that are taken one by one after the kernel could take none, twice running
_LIMITS = {
    "key_size": LONGEST_KEY,
    "group_size": LONGEST_GROUP,
    "count": LARGEST_COUNT,
    "time": END_OF_SECONDS * MICROS_PER_SECOND - 366 * MICROS_PER_DAY,  # so that it is in time in any zone
}
_NULL = object()  # a row of a column that has no value there
_ENDED = object()  # a row past the end of a column


def pieces_of(keys: Any, counts: Any, at: Any, users: Any, groups: Any) -> Iterator[tuple[bytes, int]]:
    """Yield the rows as lines, some at a time, with their number. A row with a null key, count or time is left out."""
    batch = _Batch(_columns_of(keys, counts, at, users, groups), at)
    position = 0
    next_try = 1  # the first row goes alone, so that a bad `at` is refused as that of any row is
    rows = 0
    while True:
        if position >= next_try:
            earlier_rows = rows
            lines, rows = batch.plain_rows()
            if rows:
                position += rows
                yield lines, rows
                continue
            next_try = position + (1 if earlier_rows else AFTER_ODD)
        try:
            line = batch.next_line()
        except (TypeError, ValueError, OverflowError) as error:
            raise type(error)(f"at position {position}: {error}; the events before it were added") from None
        if line is None:
            return
        position += 1
        if line:
            yield line, 1


class _Batch:
    """Gives the rows of some columns in turn. `at` is the time of all rows, if there is no column of times."""

    def __init__(self, columns: dict[str, Column], at: Any) -> None:
        self._columns = columns
        self._at = at
        defaults = {"keys": None, "counts": 1, "times": at, "users": None, "groups": None}
        values = [_values_of(columns[name]) if name in columns else repeat(each) for name, each in defaults.items()]
        self._rows = zip(*values, strict=True)
        self._is_local = "times" in columns and columns["times"].is_local
        if self._is_local:
            columns["times"].zone = UTC  # which leaves the clock's readings as they are

    def plain_rows(self) -> tuple[bytes, int]:
        """Return the lines of some next rows that are plain, and their number."""
        column = self._columns.get
        times = column("times")
        if times is None:
            moment = now() if self._at is None else event_time(self._at)
            if isinstance(moment, ClockTime):
                return b"", 0
            times = OneTime(moment)
        keys = self._columns["keys"]
        return encode_plain_rows(keys, column("counts"), times, column("users"), column("groups"), _LIMITS)

    def next_line(self) -> bytes | None:
        """Return the next row's line, which is empty if the row is left out. Return None after the last row."""
        key, count, time, user, group = row = next(self._rows)
        if key is _ENDED or count is _ENDED or time is _ENDED or user is _ENDED or group is _ENDED:
            if sum(value is _ENDED for value in row) < len(self._columns):
                raise ValueError(f"the lengths of {' and '.join(self._columns)} differ")
            return None
        if key is _NULL or count is _NULL or time is _NULL:
            return b""
        if self._is_local:
            time = time.replace(tzinfo=None)
        return line_of(key, count, time, None if user is _NULL else user, None if group is _NULL else group)


def _values_of(column: Column) -> Iterator[Any]:
    return chain(column.values(_NULL), repeat(_ENDED))


def _columns_of(keys: Any, counts: Any, at: Any, users: Any, groups: Any) -> dict[str, Column]:
    """Return each argument of `update` that is a column, by the name that errors give it."""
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
    return columns
