"""Brings events to OpenBuckets, one at a time or as columns.

Each event's second and group are packed into its `time`, as open_buckets.pxd explains. Before an event that needs
another hour to be opened, the history is called.
"""

cimport cython

from ..columns.column cimport Column
from ..core.base cimport SketchBase
from ..core.items cimport NO_ITEM, hash_user, item_text
from ..core.key cimport BATCH, TEXT, Event, Key, Kind
from ..core.native cimport floor_divide, i64, read64, u8, u64
from ..core.values cimport MICROSECONDS, NO_TIME, is_null, to_count, to_time
from .open_buckets cimport ENOUGH_WAITING, GROUP_MASK, OpenBuckets, pack_time

from ..core.clock import now


@cython.final
cdef class TimesAndGroups(Column):
    """A column that is read in place of times, and gives each row's second and group, packed.

    It stops before a row for which the history must act first, so that this row goes through `add_row`. `groups` gives
    the groups' places in the router that looks their names up, or is None.
    """

    cdef Column times, groups
    cdef OpenBuckets sink

    def __cinit__(self, Column times not None, Column groups, OpenBuckets sink not None):
        self.times = times
        self.groups = groups
        self.sink = sink
        self.nullable = times.nullable
        self.batched = times.batched and (groups is None or groups.batched)
        self.needs_gil = times.needs_gil or (groups is not None and groups.needs_gil)

    cdef size_t available(self) noexcept nogil:
        return self.times.available() if self.groups is None else min(self.times.available(), self.groups.available())

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef i64[BATCH] groups
        cdef i64 second
        cdef size_t i
        if self.sink.waiting_bytes >= ENOUGH_WAITING:
            return 0
        if self.groups is not None:
            n = self.groups.read_times(events, n)
        for i in range(n):
            groups[i] = 0 if self.groups is None else self.sink.group_numbers[events[i].time & GROUP_MASK]
        n = self.times.read_times(events, n) if n else 0
        for i in range(n):
            if events[i].time != NO_TIME:
                second = floor_divide(events[i].time, MICROSECONDS)
                if second >= self.sink.limit:
                    return i
                events[i].time = pack_time(second, groups[i])
        return n

    cdef void advance(self, size_t n) noexcept nogil:
        self.times.advance(n)
        if self.groups is not None:
            self.groups.advance(n)

    cdef object pop(self, object end):
        at, group = self.times.pop(end), None if self.groups is None else self.groups.pop(end)
        if at is end or group is end:
            return end
        return None if self.nullable and is_null(at) else (at, group)


class Fingerprint(int):
    """A user who is known only by this hash."""

    __slots__ = ()


@cython.final
cdef class Fingerprints(Column):
    """Users who are known only by a hash of eight bytes each. 0 is no user."""

    cdef bytes data
    cdef const u8* at
    cdef size_t left

    def __cinit__(self, bytes data not None):
        self.data = data
        self.at = data
        self.left = len(data) // 8
        self.batched = True

    cdef size_t available(self) noexcept nogil:
        return self.left

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        cdef size_t i
        for i in range(n if kind == TEXT else 0):
            events[i].key = Key(read64(self.at + 8 * i), 0, 0, read64(self.at + 8 * i) != 0, NULL)
        return n if kind == TEXT else 0

    cdef void advance(self, size_t n) noexcept nogil:
        self.at, self.left = self.at + 8 * n, self.left - n

    cdef object pop(self, object end):
        if not self.left:
            return end
        self.advance(1)
        return Fingerprint(read64(self.at - 8))


cdef class RecorderBase(SketchBase):
    """A SketchBase whose sink is OpenBuckets. An event's item is its user."""

    def add(self, key, count=1, at=None, *, user=None, group=None):
        """Count `key` `count` times at the time `at`, or now. A time without a zone is in that of the history.

        An event with a `user` counts 1, once in its hour and once in its day. One with a `group` counts there too.
        """
        self.add_row(key, count, (now() if at is None else at, group), user)

    cdef int add_row(self, object key, object count, object place, object user) except -1:
        cdef OpenBuckets sink = self.sink
        at, group = place
        if type(at) is not float and type(at) is not int:
            at = self._epoch_seconds(at)
        cdef i64 second = floor_divide(to_time(at), MICROSECONDS)
        cdef u64 item = user if type(user) is Fingerprint else hash_user(user, self.checks.seed)
        if item != NO_ITEM and to_count(count) != 1:
            raise ValueError(f"an event with a user counts 1, not {count}; leave out the count, or the user")
        if (second >= sink.limit or sink.waiting_bytes >= ENOUGH_WAITING) and not self._prepare_for(second):
            return 0
        cdef i64 number = 0 if is_null(group) else self._number_of_group(item_text(group, "a group"))
        return self.push(key, count, pack_time(second, number), item)

    def _epoch_seconds(self, at):
        raise NotImplementedError

    def _prepare_for(self, second):
        """Return whether an event of this time counts."""
        raise NotImplementedError

    def _number_of_group(self, name):
        raise NotImplementedError
