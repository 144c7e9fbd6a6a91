"""A ring that moves by itself: with the machine's time, or with the times of its events."""

cimport cython

from .ring cimport Ring
from ..core.base cimport SketchBase
from ..core.clock cimport LEEWAY, now as present_time
from ..core.items cimport NO_ITEM, hash_user
from ..core.key cimport BATCH, Event
from ..core.native cimport MAX_TOTAL, floor_divide, i64, u64
from ..core.pending cimport drain_for
from ..core.values cimport NO_TIME, seconds_to_time, to_count, to_time

cdef enum Clock:
    UNDECIDED = 0
    WALL = 1
    EVENT = 2


@cython.final
@cython.no_gc_clear
cdef class ClockedRing(Ring):
    """`now` is the machine's time, set before each use. A `paused` ring waits for its next event to catch up."""

    cdef public Clock clock
    cdef public bint paused
    cdef i64 now
    cdef i64 millisecond  # in which the events that wait in the queue came

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef i64 number
        cdef size_t run
        if self.clock == UNDECIDED:
            self.clock = WALL if events.time == NO_TIME else EVENT
        if self.clock == WALL:
            self.keep_up(self.now)
            self.now = max(self.now, self.newest * self.length)
        self.paused = False

        while n:
            run = self.run_length(events, n, self.now + LEEWAY)
            number = self.newest if events.time == NO_TIME else floor_divide(events.time, self.length)
            if events.time > self.now + LEEWAY:
                self.future += run
            elif self.started and number <= self.newest - self.size:
                self.late += run
            else:
                self.count_new(min(number, self.newest) if self.clock == WALL else number, events, run)
            events += run
            n -= run

    cdef void count_new(self, i64 number, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] kept
        cdef size_t given = n
        self.move(number)
        if self.filter is not None:
            n, events = self.filter.keep_new(events, n, self.now if self.clock == WALL else MAX_TOTAL, kept), kept
            self.repeats += given - n
        if n:
            self.count_in(number, events, n)

    def clear(self):
        Ring.clear(self)
        self.paused = False


cdef class TimedBase(SketchBase):
    """A SketchBase whose sink is a ClockedRing. An event's item is its user."""

    def add(self, key, count=1, at=None, *, user=None):
        """Count `key` `count` times at the time `at`: epoch seconds or a datetime. A refused call changes nothing.

        An event with a `user` counts 1, unless it repeats one of that user within `once_per`.
        """
        self.add_row(key, count, at, user)

    cdef int add_row(self, object key, object count, object at, object user) except -1:
        cdef i64 moment = NO_TIME if at is None else to_time(at)
        cdef u64 item = hash_user(user, self.checks.seed)
        if item != NO_ITEM and to_count(count) != 1:
            raise ValueError(f"an event with a user counts 1, not {count}; leave out the count, or the user")
        self.begin_slice(at is not None, item != NO_ITEM)
        self.push(key, count, moment, item)
        return 0

    cdef int begin_slice(self, bint timed, bint paired) except -1:
        cdef ClockedRing ring = self.sink
        cdef i64 now = 0
        seconds_to_time(present_time(), &now)
        if now // 1000 != ring.millisecond or ring.clock == UNDECIDED:
            drain_for(ring)  # so that an event is judged by the time that it came at
            ring.millisecond = now // 1000
        if ring.clock == EVENT and not timed:
            raise ValueError("this window runs on event time, so every event needs its time: give at=")
        if paired and ring.filter is None:
            with self._lock:
                ring.start_filter()
        ring.now = now
        return 0
