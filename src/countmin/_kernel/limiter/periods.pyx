"""The requests of the current period and of the last, in a shared file. See docs/file-format.md.

Period number n begins n lengths after the epoch, and has half n % 2 of the file. The first request of a period empties
that half. Times are microseconds.

The time is the machine's steady clock plus an offset in the file, so no step of the wall clock moves it. The steady
clock starts again with the machine, and the offset is then taken anew from the wall clock.
"""

cimport cython
from cpython.object cimport PyObject

from .askers cimport Askers
from .shared_file cimport STRICTLY, SharedFile, in_order
from .usage cimport NEIGHBOURS, Credit, Marks, Usage, give_credit, use, used_by, wipe_usage
from ..core.key cimport TEXT, Event
from ..core.native cimport MAX_TOTAL, i64, i128, u8, u64
from ..core.values cimport LATEST_SECOND, MICROSECONDS, Scratch, borrow_key, to_borrowable
from ..leaders.tracker cimport Tracker
from ..tables.table cimport USUAL_DEPTH, Grid, Table, prefetch_cells, usual

import time

cdef enum:
    CLOCK_AT = 144  # places in the file; a request changes the lock and the clock, so they share a line of the cache
    MARKS_AT = 256
    HALVES_AT = 4096

KEY_KIND = TEXT
HEADER_BYTES = HALVES_AT
CREDIT_BYTES = sizeof(Credit)
CREDITS_TOGETHER = NEIGHBOURS

cdef struct Clock:
    i64 offset, latest

cdef struct Standing:  # a key's, at one moment
    i64 previous, current  # what it has used in the last period, and in this one
    i64 left  # of this period


cdef inline i64 steady_time() except? -1:
    return <i64>(<double>time.monotonic() * MICROSECONDS)


@cython.final
@cython.no_gc_clear
cdef class Periods:
    """`askers` has the two halves' trackers, and each half also has a table of this `width` and so many `credits`."""

    cdef SharedFile file
    cdef Clock* clock
    cdef Usage[2] usages
    cdef Askers even_askers, odd_askers
    cdef u64 seed
    cdef readonly i64 length

    def __cinit__(self, SharedFile file not None, i64 length, u64 seed, size_t width, size_t credits, tuple askers):
        self.file, self.length, self.seed = file, length, seed
        self.even_askers, self.odd_askers = askers
        cdef size_t half, table_bytes = width * USUAL_DEPTH * sizeof(u64)
        cdef size_t half_bytes = table_bytes + credits * sizeof(Credit) + self.even_askers.nbytes
        if length < 1 or not width or not credits or credits % NEIGHBOURS or HALVES_AT + 2 * half_bytes > file.size:
            raise ValueError("the file has no room for these periods")
        cdef const u64* multipliers = (<Table>Table(1, USUAL_DEPTH, True)).grid.multipliers  # those of every table
        cdef u8* memory
        self.clock = <Clock*>(file.data + CLOCK_AT)
        for half in range(2):
            memory = file.data + HALVES_AT + half * half_bytes
            self.usages[half].marks = <Marks*>(file.data + MARKS_AT) + half
            self.usages[half].grid = Grid(<u64*>memory, width, USUAL_DEPTH, multipliers)
            self.usages[half].credits, self.usages[half].credit_count = <Credit*>(memory + table_bytes), credits
            (<Askers>self.askers_of(half)).place_at(memory + table_bytes + credits * sizeof(Credit))

    cdef inline void* askers_of(self, i64 period) noexcept:
        return <void*>self.odd_askers if period & 1 else <void*>self.even_askers

    def start(self):
        """Take up the file as it was left. Return False if its clock is impossible."""
        self.file.lock()
        cdef Clock found = self.clock[0]
        self.even_askers.mend()
        self.odd_askers.mend()
        self.file.unlock()
        if not 0 <= found.latest < LATEST_SECOND * MICROSECONDS or abs(found.offset) >= LATEST_SECOND * MICROSECONDS:
            return False
        cdef i64 steady = steady_time(), wall = <i64>(<double>time.time() * MICROSECONDS)
        self.file.lock()
        is_new_boot = not found.latest or steady + found.offset < found.latest
        if is_new_boot and self.clock.offset == found.offset:  # or else another process has just seen to it
            self.clock.offset = max(wall, found.latest, 2 * self.length) - steady
            in_order(STRICTLY)
            self.clock.latest = max(self.clock.latest, steady + self.clock.offset)
        self.file.unlock()
        return True

    cdef i64 lock_period(self) except -1:
        """Take the lock, and return the number of the current period, whose half is then ready."""
        cdef i64 steady = steady_time()
        self.file.lock()
        self.clock.latest = max(self.clock.latest, steady + self.clock.offset)
        cdef i64 period = self.clock.latest // self.length
        cdef Usage* usage = self.usages + (period & 1)
        if usage.marks.period != period:
            wipe_usage(usage)
            (<Askers>self.askers_of(period)).wipe()
            in_order(STRICTLY)
            usage.marks.period = period
        return period

    cdef inline bint has_period(self, i64 period) noexcept:
        return self.usages[period & 1].marks.period == period

    cdef inline Standing standing_in(self, i64 period, u64 key_hash) noexcept:
        cdef i64 previous = used_by(self.usages + (~period & 1), key_hash) if self.has_period(period - 1) else 0
        cdef i64 current = used_by(self.usages + (period & 1), key_hash)
        return Standing(previous, current, (period + 1) * self.length - self.clock.latest)

    cdef object prepare(self, object key, i64 cost, Event* event):
        """Fill the event, and begin to fetch the key's counters. Return the object that a long key borrows from."""
        cdef Scratch no_room = Scratch(NULL, NULL)
        cdef Grid grid
        cdef size_t half
        if not 0 <= cost <= MAX_TOTAL:
            raise ValueError(f"a cost must be from 0 to 2**62 - 1, not {cost}")
        if borrow_key(<PyObject*>key, &event.key, &no_room, self.seed) != TEXT:
            key = to_borrowable(key)
            key = key if isinstance(key, bytes) else b"%d" % key
            borrow_key(<PyObject*>key, &event.key, &no_room, self.seed)
        event.count = cost
        for half in range(2):
            grid = usual(&self.usages[half].grid)
            prefetch_cells(&grid, event.key.hash)
        return key

    def hit(self, key, i64 cost, i64 limit, i64 tolerance):
        """Count a request if it fits the limit of a sliding period. Return that, and then what `standing` would.

        The last period counts by the share of it that the sliding one covers. The sum may pass the limit by
        `tolerance`, in requests divided by the period's length.
        """
        cdef Event event
        key = self.prepare(key, cost, &event)
        cdef i64 period = self.lock_period()
        cdef Standing now = self.standing_in(period, event.key.hash)
        cdef i128 excess = <i128>now.previous * now.left + (<i128>now.current + cost - limit) * self.length
        cdef bint is_allowed = excess <= tolerance
        if cost:
            if is_allowed:
                use(self.usages + (period & 1), event.key.hash, cost)
                now.current += cost
            (<Askers>self.askers_of(period)).count(&event)
        self.file.unlock()
        return is_allowed, now.previous, now.current, now.left

    def add(self, key, i64 cost):
        """Count a request in any case, and return what the key has then used in this period."""
        cdef Event event
        key = self.prepare(key, cost, &event)
        cdef i64 period = self.lock_period()
        cdef i64 used = used_by(self.usages + (period & 1), event.key.hash) + cost
        if cost:
            use(self.usages + (period & 1), event.key.hash, cost)
            (<Askers>self.askers_of(period)).count(&event)
        self.file.unlock()
        return used

    def standing(self, key):
        """Return what the key has used in the last period and in this one, and how long this one goes on."""
        cdef Event event
        key = self.prepare(key, 0, &event)
        cdef Standing now = self.standing_in(self.lock_period(), event.key.hash)
        self.file.unlock()
        return now.previous, now.current, now.left

    def clear(self, key):
        """Forget what one key has used."""
        cdef Event event
        key = self.prepare(key, 0, &event)
        self.lock_period()
        give_credit(self.usages, event.key.hash)
        give_credit(self.usages + 1, event.key.hash)
        self.file.unlock()

    def reset(self):
        """Forget all requests."""
        self.file.lock()
        self.usages[0].marks.period = self.usages[1].marks.period = 0
        self.file.unlock()

    def askers(self):
        """Return the number of the current period, and copies of the trackers of the last one and of that."""
        cdef Tracker previous = self.even_askers.new_tracker(), current = self.even_askers.new_tracker()
        cdef i64 period = self.lock_period()
        if self.has_period(period - 1):
            (<Askers>self.askers_of(period - 1)).copy_to(previous)
        (<Askers>self.askers_of(period)).copy_to(current)
        self.file.unlock()
        return period, [previous, current]
