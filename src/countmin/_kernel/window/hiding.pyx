"""A ring that counts hidden keys in trackers of their own, and the moving of keys between a bucket's two trackers.

A bucket's main tracker has the total of both, and alone bounds every key that is not hidden. A hidden key's count is
within the sums of its bounds in the two. A key's `hits` were never in its tracker's table or floor, so they can move.
Both trackers use the same coarse table, so that all else can too.

An event has no field that says whether its key is hidden. Every sketch shares that struct, and all would pay for a
larger one. A window's counts are never negative, so the sign carries it instead: `signed_counts` negates the count of
each hidden key, and `HidingRing.count_in` sends those events to the second tracker with their counts made positive
again. In between they only pass through a board's `Feeder`. No negative count is ever counted or stored.
"""

cimport cython
from libc.string cimport memcpy

from .ring cimport Ring
from ..core.key cimport BATCH, TEXT, Event, Key
from ..core.native cimport i64, u8
from ..core.values cimport from_key
from ..leaders.entries cimport DROPPED, key_of, sweep
from ..leaders.tracker cimport Tracker
from ..tables.table cimport Table


@cython.final
@cython.no_gc_clear
cdef class HidingRing(Ring):
    """A ring with a second tracker in each bucket, for hidden keys. Call `set_aside` before the first such key."""

    cdef Ring aside  # only holds the trackers

    def set_aside(self, tuple trackers not None):
        """Take these trackers for the hidden keys, one for each bucket."""
        if len(trackers) != self.size:
            raise ValueError("each bucket needs a tracker for its hidden keys")
        self.aside = Ring(trackers, self.length, 1, 0, None)

    def clear(self):
        Ring.clear(self)
        self.aside = None

    cdef inline void* hidden_in(self, i64 number) noexcept nogil:
        return self.aside.bucket(number + self.shift)

    def hidden_tracker(self, i64 number):
        """Return a bucket's tracker of hidden keys, or None before `set_aside`."""
        return None if self.aside is None else <Tracker>self.hidden_in(number)

    cdef void move(self, i64 number) noexcept nogil:
        cdef i64 leaving
        if self.started and self.aside is not None:
            for leaving in range(self.newest - self.size + 1, min(self.newest, number - self.size) + 1):
                (<Tracker>self.hidden_in(leaving)).wipe()
        Ring.move(self, number)

    cdef void count_in(self, i64 number, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] shown, hidden
        cdef size_t i, shown_count = 0, hidden_count = 0
        cdef i64 weight = 0
        if self.aside is None:
            Ring.count_in(self, number, events, n)
            return
        for i in range(n):
            if events[i].count > 0:
                shown[shown_count], shown_count = events[i], shown_count + 1
            else:
                hidden[hidden_count] = events[i]
                hidden[hidden_count].count = -events[i].count
                weight, hidden_count = weight - events[i].count, hidden_count + 1
        if shown_count:
            Ring.count_in(self, number, shown, shown_count)
        if hidden_count:
            Ring.count_in(self, number, events, 0)  # counts nothing, but notes that the bucket has had an event
            (<Tracker>self.hidden_in(number)).count(hidden, hidden_count, <Table>self.coarse_of(number))
            (<Tracker>self.bucket(number)).total = (<Tracker>self.bucket(number)).total + weight
            self.total += weight


def signed_counts(size_t rows, const i64[::1] counts, bytes counted, bytes hidden):
    """Return the counts that a HidingRing takes, in eight bytes a row.

    A row has its own count, or 1 without `counts`. That becomes 0 where it is not `counted`, and negative where it is
    `hidden`.
    """
    cdef bytearray found = bytearray(8 * rows)
    cdef i64 count
    cdef size_t i
    if counts is not None and <size_t>counts.shape[0] != rows:
        raise ValueError("there must be a count for each row")
    if any([marks is not None and <size_t>len(marks) != rows for marks in (counted, hidden)]):
        raise ValueError("there must be a mark for each row")
    for i in range(rows):
        count = (1 if counts is None else counts[i]) * (counted is None or (<const u8*>counted)[i] != 0)
        count = -count if hidden is not None and (<const u8*>hidden)[i] else count
        memcpy(<char*>found + 8 * i, &count, 8)
    return found


def keys_of(Tracker tracker not None):
    """Return the tracked keys, in the order that the `marks` of the functions below follow."""
    cdef Key key
    cdef size_t i
    keys = []
    for i in range(1, tracker.store.count + 1):
        key = key_of(tracker.store, tracker.store.entries + i)
        keys.append(from_key(&key, TEXT))
    return keys


def copy_hits(Tracker source not None, Tracker target not None, bytes marks not None, Table coarse):
    """Count in `target`, which has this coarse table, the hits of the keys of `source` that are marked."""
    cdef Event event
    cdef size_t i
    for i in range(min(source.store.count, <size_t>len(marks))):
        if marks[i]:
            event.key = key_of(source.store, source.store.entries + i + 1)
            event.count = source.store.entries[i + 1].hits
            target.count(&event, 1, coarse)


def drop_keys(Tracker tracker not None, bytes marks not None):
    """Stop tracking the marked keys. What a key had before its hits stays bounded by the table and the floor."""
    cdef size_t i
    for i in range(min(tracker.store.count, <size_t>len(marks))):
        if marks[i]:
            tracker.store.entries[i + 1].next = DROPPED
    sweep(tracker.store)


def copy_floor(Tracker source not None, Tracker target not None):
    """Make `target` bound all that `source` has counted beside its keys' hits. Both have the same `longest_key`."""
    if not (source.floor or source.long_floor):
        return
    cdef Tracker rest = Tracker(target.store.slots, target.store.space, target.store.seed, source.table.width)
    rest.floor, rest.long_floor = source.floor, source.long_floor
    rest.table.cover(source.table)
    target.merge(rest)


def drop_floor(Tracker tracker not None):
    """Forget all that the tracker has counted except its keys' hits, once `copy_floor` has passed that on."""
    cdef size_t i
    tracker.table.wipe()
    tracker.total = tracker.floor = tracker.long_floor = 0
    for i in range(1, tracker.store.count + 1):
        tracker.store.entries[i].base = 0
        tracker.total += tracker.store.entries[i].hits
