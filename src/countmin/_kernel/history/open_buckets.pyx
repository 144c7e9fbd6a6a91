"""The sink of a history. It counts the events of one hour in that hour and its day, and keeps the others waiting."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from ..columns.numbers cimport Numbers, new_numbers
from ..core.items cimport NO_ITEM, hash_item, hash_pair
from ..core.key cimport BATCH, LEAD, SHORT, Key
from ..core.native cimport MAX_TOTAL, allocate_or_raise, magnitude, u32
from ..core.signs cimport part_by_sign
from .seen cimport HOUR_BITS, NEW_IN_DAY, REPEAT, News, prefetch_pair

MOST_WAITING = ENOUGH_WAITING

cdef struct Waiting:  # a long key's text follows it
    u64 hash, first, last, size, item
    i64 count, time


cdef inline size_t size_of(u64 key_size) noexcept nogil:
    return sizeof(Waiting) + ((key_size + 7 & ~<u64>7) if key_size > SHORT else 0)


@cython.final
@cython.no_gc_clear
cdef class OpenBuckets(Sink):
    """Counts each event of the open hour in `hour` and `day`, and in their groups. Other events wait in memory.

    Times are whole seconds. The open hour is the day's `hour_number`th, and runs from `start` to before `end`. Without
    an `hour`, those are the bounds of the day. An event before `oldest` is late, and is dropped. The owner must be
    asked before an event from `limit` on is given to the sink.

    `losses` is None, or another of these whose four buckets take the negative counts. `total` adds up both signs.
    """

    def __cinit__(self):
        self.group_hashes = <u64*>allocate_or_raise((GROUP_MASK + 1) * sizeof(u64))
        self.newest_waiting = <i64*>allocate_or_raise((GROUP_MASK + 1) * sizeof(i64))
        self.group_numbers = <u32*>allocate_or_raise((GROUP_MASK + 1) * sizeof(u32))
        self.oldest = self.newest = self.limit = -MAX_TOTAL

    def __dealloc__(self):
        free(self.group_hashes)
        free(self.newest_waiting)
        free(self.group_numbers)
        free(self.waiting)

    def name_group(self, size_t number, bytes name not None):
        self.group_hashes[number & GROUP_MASK] = hash_item(name, 0, False, "a group")
        self.newest_waiting[number & GROUP_MASK] = -MAX_TOTAL

    def place_group(self, size_t place, size_t number):
        self.group_numbers[place & GROUP_MASK] = number & GROUP_MASK

    def newest_waiting_in(self, size_t number):
        return self.newest_waiting[number & GROUP_MASK]

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef size_t i, run = 0
        cdef i64 second
        for i in range(n):
            second = second_of(events[i].time)
            if second >= self.oldest:
                self.total += magnitude(events[i].count)
                self.newest = max(self.newest, second)
            if self.start <= second < self.end:
                continue
            self.count(events + run, i - run)
            run = i + 1
            if second < self.oldest:
                self.late += 1
            else:
                self.wait(events + i)
        self.count(events + run, n - run)

    cdef void count(self, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] gains, losses
        cdef size_t gained
        if self.losses is None:
            self.count_gains(events, n)
        else:
            gained = part_by_sign(events, n, gains, losses)
            self.count_gains(gains, gained)
            self.losses.count_gains(losses, n - gained)

    cdef void count_gains(self, const Event* events, size_t n) noexcept nogil:
        """Count events of the open hour: first for the whole, and then those that have a group for that group."""
        cdef Event[BATCH] grouped
        cdef size_t i, found = 0
        if not n or self.day is None or self.seen is None:
            return
        self.repeats += n - self.count_once(events, n, self.hour, self.day)
        for i in range(n if self.day_groups is not None else 0):
            grouped[found] = events[i]
            grouped[found].time = group_of(events[i].time)
            if events[i].item != NO_ITEM:
                grouped[found].item = hash_pair(events[i].item, self.group_hashes[grouped[found].time]) | 1
            found += grouped[found].time != 0
        if found:
            self.count_once(grouped, found, self.hour_groups, self.day_groups)

    cdef size_t count_once(self, const Event* events, size_t n, Sink hour, Sink day) noexcept nogil:
        """Pass each event to the hour and the day in which its user is new. Return how many counted at all."""
        cdef Event[BATCH] of_hour, of_day
        cdef u64[BATCH] pairs
        cdef size_t i, in_hour = 0, in_day = 0
        cdef u64 items = NO_ITEM
        cdef News news
        for i in range(n):
            items |= events[i].item
        if items == NO_ITEM:
            day.consume(events, n)
            if hour is not None:
                hour.consume(events, n)
            return n
        for i in range(n):
            pairs[i] = hash_pair(events[i].key.hash, events[i].item)
        for i in range(min(n, <size_t>LEAD)):
            prefetch_pair(self.seen, pairs[i])
        for i in range(n):
            prefetch_pair(self.seen, pairs[min(i + LEAD, n - 1)])
            news = NEW_IN_DAY if events[i].item == NO_ITEM else self.seen.note(pairs[i], self.hour_number & HOUR_BITS)
            of_hour[in_hour] = of_day[in_day] = events[i]
            in_hour, in_day = in_hour + (news != REPEAT), in_day + (news == NEW_IN_DAY)
        day.consume(of_day, in_day)
        if hour is None:
            return in_day
        hour.consume(of_hour, in_hour)
        return in_hour

    cdef void wait(self, const Event* event) noexcept nogil:
        cdef size_t needed = self.waiting_bytes + size_of(event.key.size)
        cdef void* grown
        if needed > self.room:
            grown = realloc(self.waiting, needed * 5 // 4)
            if grown == NULL:
                self.lost_events = True
                return
            self.waiting, self.room = <u8*>grown, needed * 5 // 4
        cdef Waiting* held = <Waiting*>(self.waiting + self.waiting_bytes)
        cdef Key key = event.key
        held[0] = Waiting(key.hash, key.first, key.last, key.size, event.item, event.count, event.time)
        if key.size > SHORT:
            memcpy(held + 1, key.data, key.size)
        self.waiting_bytes = needed
        cdef i64* newest = self.newest_waiting + group_of(event.time)
        newest[0] = max(newest[0], second_of(event.time))

    def span_of_waiting(self):
        """Return the seconds of the oldest and the newest waiting event."""
        cdef i64 second, oldest = MAX_TOTAL, newest = -MAX_TOTAL
        cdef size_t at = 0
        while at < self.waiting_bytes:
            second = second_of((<Waiting*>(self.waiting + at)).time)
            oldest, newest = min(oldest, second), max(newest, second)
            at += size_of((<Waiting*>(self.waiting + at)).size)
        return oldest, newest

    def sorted_out(self, Numbers starts not None):
        """Return the waiting events as a chunk of bytes for each bucket, by its start. `starts` must be in order."""
        cdef Numbers sizes = Numbers.repeat(0, starts.size), places = new_numbers(self.waiting_bytes // sizeof(Waiting))
        cdef const Waiting* held
        cdef size_t at = 0, row = 0, low, span, size
        while at < self.waiting_bytes and starts.size:
            held, low, span = <Waiting*>(self.waiting + at), 0, starts.size
            while span > 1:
                low += (starts.values[low + span // 2] <= second_of(held.time)) * (span // 2)
                span -= span // 2
            sizes.values[low] += size_of(held.size)
            places.values[row] = low
            row += 1
            at += size_of(held.size)
        cdef list chunks = [PyBytes_FromStringAndSize(NULL, sizes.values[low]) for low in range(starts.size)]
        for low in range(starts.size):
            sizes.values[low] = 0
        at = 0
        for row in range(row):
            low, size = places.values[row], size_of((<Waiting*>(self.waiting + at)).size)
            memcpy(PyBytes_AS_STRING(chunks[low]) + sizes.values[low], self.waiting + at, size)
            sizes.values[low] += size
            at += size
        return {start: chunk for start, chunk in zip(starts, chunks) if chunk}

    def drop_waiting(self):
        free(self.waiting)
        self.waiting, self.room, self.waiting_bytes = NULL, 0, 0

    def count_waiting(self, bytes chunk not None):
        """Count, in the open buckets, what `sorted_out` gave for their time."""
        cdef Event[BATCH] events
        cdef const u8* at = chunk
        cdef const u8* end = at + len(chunk)
        cdef const Waiting* held
        cdef size_t n = 0
        with nogil:
            while at < end:
                held = <const Waiting*>at
                events[n].key = Key(held.hash, held.first, held.last, held.size, <const u8*>(held + 1))
                events[n].count, events[n].time, events[n].item = held.count, held.time, held.item
                at += size_of(held.size)
                n += 1
                if n == BATCH or at >= end:
                    self.count(events, n)
                    n = 0


def weight_of(bytes chunk not None, bint is_signed):
    """Return the sum of the counts' sizes in a chunk from `sorted_out`, or None if it cannot be such a chunk."""
    cdef const u8* at = chunk
    cdef size_t left = len(chunk)
    cdef const Waiting* held
    cdef i64 weight = 0
    while left:
        held = <const Waiting*>at
        if left < sizeof(Waiting) or held.size > left or size_of(held.size) > left:
            return None
        if not held.count or not (weight - MAX_TOTAL if is_signed else 0) <= held.count <= MAX_TOTAL - weight:
            return None
        weight += magnitude(held.count)
        at, left = at + size_of(held.size), left - size_of(held.size)
    return weight


@cython.final
@cython.no_gc_clear
cdef class GroupTotals(Sink):
    """Adds up the counts of each group, and passes the events of the group with the `chosen` number on to `sink`."""

    cdef i64* totals
    cdef i64 chosen
    cdef Sink sink

    def __cinit__(self, i64 chosen, Sink sink not None):
        self.totals = <i64*>allocate_or_raise((GROUP_MASK + 1) * sizeof(i64))
        self.chosen, self.sink = chosen, sink

    def __dealloc__(self):
        free(self.totals)

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] passed
        cdef size_t i, found = 0
        for i in range(n):
            self.totals[group_of(events[i].time)] += events[i].count
            passed[found] = events[i]
            found += events[i].time == self.chosen
        if found:
            self.sink.consume(passed, found)

    def by_number(self):
        return {number: self.totals[number] for number in range(<size_t>GROUP_MASK + 1) if self.totals[number]}
