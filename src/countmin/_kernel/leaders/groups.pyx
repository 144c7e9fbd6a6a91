"""Events sorted out into a sink for each group. An event's `time` holds the number of its group.

A sink is fast only when it gets many events at once, and one batch has few rows of each group. So rows wait in a
buffer, which is sorted by group whenever it is full.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from .entries cimport Entries, Entry, empty, find, insert
from .growing cimport Allowance, new_tracker
from ..columns.column cimport Column
from ..core.base cimport SketchBase
from ..core.items cimport NO_ITEM, hash_item, item_text, read_items
from ..core.key cimport BATCH, LEAD, SHORT, Event, Key
from ..core.native cimport allocate_or_raise, i64, magnitude, prefetch, u8, u32, u64
from ..core.sink cimport Sink
from ..core.values cimport is_null

from countmin.errors import TooManyGroupsError
from .signed import SignedTracker

cdef enum:
    WAITING = 1 << 16  # rows
    WAITING_TEXT = 1 << 20  # bytes of their long keys
    MOST_GROUPS = 10_000

cdef struct Row:
    Key key
    i64 count

GROUP_LIMIT = MOST_GROUPS


cdef inline Key key_of_hash(u64 name_hash) noexcept nogil:
    return Key(name_hash, name_hash, 0, 8, NULL)


@cython.final
@cython.no_gc_clear
cdef class GroupRouter(Sink):
    """A group gets growing trackers when it is first met. Groups are told apart as items are, by their hashes."""

    cdef Entries hashes  # group number i is entry i + 1
    cdef list names, sinks, trackers
    cdef void** borrowed_sinks  # for use without the GIL
    cdef Allowance allowance
    cdef bint net  # whether counts may be negative
    cdef public i64 magnitudes
    cdef Row* waiting
    cdef u32* group_of  # each waiting row's
    cdef u8* text
    cdef u32* order
    cdef u32* ends
    cdef size_t count, text_used

    def __cinit__(self, Allowance allowance not None, bint net, u64 seed):
        self.hashes = Entries(MOST_GROUPS, MOST_GROUPS * sizeof(Entry), seed)
        self.names, self.sinks, self.trackers = [], [], []
        self.allowance, self.net = allowance, net
        self.borrowed_sinks = <void**>allocate_or_raise(MOST_GROUPS * sizeof(void*))
        self.ends = <u32*>allocate_or_raise(MOST_GROUPS * sizeof(u32))
        self.waiting = <Row*>allocate_or_raise(WAITING * sizeof(Row))
        self.group_of = <u32*>allocate_or_raise(WAITING * sizeof(u32))
        self.order = <u32*>allocate_or_raise((WAITING + LEAD) * sizeof(u32))
        self.text = <u8*>allocate_or_raise(WAITING_TEXT)

    def __dealloc__(self):
        free(self.borrowed_sinks)
        free(self.ends)
        free(self.waiting)
        free(self.group_of)
        free(self.order)
        free(self.text)

    @property
    def nbytes(self):
        self.deliver()
        return sum([sink.nbytes for sink in self.sinks])

    def change_spare(self, i64 change):
        """Change the memory that is left for groups to grow in, and return what that now is."""
        self.deliver()
        self.allowance.spare += change
        return self.allowance.spare

    def groups(self):
        """The trackers of each group, by name: of gains, and if counts may be negative, of losses."""
        self.deliver()
        return dict(zip(self.names, self.trackers))

    def group(self, name):
        """The name's sink and its trackers, or None if there is no such group."""
        cdef i64 number = self.number_of(name)
        self.deliver()
        return None if number < 0 else (self.sinks[number], self.trackers[number])

    def start(self, name, Sink sink=None):
        """The trackers of a group, which is made if it is new. With `sink`, that counts all its events instead."""
        cdef i64 number = self.number_of(name)
        if number >= 0:
            return self.trackers[number]
        if self.hashes.store.count == MOST_GROUPS:
            raise TooManyGroupsError(f"there are more than {GROUP_LIMIT:,} groups, which is the limit")
        cdef u64 seed = self.hashes.store.seed
        cdef bytes text = item_text(name, "a group")
        cdef Key key = key_of_hash(hash_item(text, seed, True, "a group"))
        trackers = (sink,)
        if sink is None:
            trackers = tuple([new_tracker(self.allowance, seed) for _ in range(1 + self.net)])
            sink = SignedTracker(*trackers) if self.net else trackers[0]
        self.names.append(text)
        self.sinks.append(sink)
        self.trackers.append(trackers)
        self.borrowed_sinks[self.hashes.store.count] = <void*>sink
        insert(&self.hashes.store, &key, 0, 0)
        return trackers

    def clear(self):
        empty(&self.hashes.store)
        self.names, self.sinks, self.trackers = [], [], []
        self.total = self.magnitudes = self.count = self.text_used = 0
        self.allowance.spare = self.allowance.memory

    cdef i64 number_of(self, object name) except? -2:
        return self.number_of_hash(hash_item(name, self.hashes.store.seed, True, "a group"))

    cdef inline i64 number_of_hash(self, u64 name_hash) noexcept nogil:
        """-1 for a group that is not there."""
        cdef Key key = key_of_hash(name_hash)
        cdef const Entry* entry = find(&self.hashes.store, &key)
        return -1 if entry == NULL else entry - self.hashes.store.entries - 1

    cdef i64 gross(self) noexcept nogil:
        return self.magnitudes

    cdef i64 estimate(self, const Key* key) noexcept nogil:
        cdef size_t group
        cdef i64 count = 0
        self.deliver()
        for group in range(self.hashes.store.count):
            count += (<Sink>self.borrowed_sinks[group]).estimate(key)
        return count

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef size_t i
        for i in range(n):
            if <size_t>events[i].time < self.hashes.store.count:  # or another thread has cleared the sketch since
                self.total += events[i].count
                self.magnitudes += magnitude(events[i].count)
                self.hold(events + i, events[i].time)

    cdef inline void hold(self, const Event* event, size_t group) noexcept nogil:
        cdef Row* held = self.waiting + self.count
        cdef size_t size = event.key.size
        held.key, held.count, self.group_of[self.count] = event.key, event.count, group
        self.count += 1
        if self.count == WAITING or size > SHORT and size > WAITING_TEXT - self.text_used:
            self.deliver()
        elif size > SHORT:
            held.key.data = <u8*>memcpy(self.text + self.text_used, event.key.data, size)
            self.text_used += size

    cdef void deliver(self) noexcept nogil:
        """Give each sink its waiting rows, in their order."""
        cdef Event[BATCH] events
        cdef const Row* row
        cdef u32* ends = self.ends
        cdef size_t i, n, group, start = 0, groups = self.hashes.store.count
        if not self.count:
            return
        memset(ends, 0, groups * sizeof(u32))
        for i in range(self.count):
            ends[self.group_of[i]] += 1
        for group in range(groups):
            ends[group], start = start, start + ends[group]
        for i in range(self.count):
            self.order[ends[self.group_of[i]]] = i
            ends[self.group_of[i]] += 1

        start = 0
        for group in range(groups):
            while start < ends[group]:
                n = min(<size_t>BATCH, ends[group] - start)
                for i in range(n):
                    prefetch(self.waiting + self.order[start + i + LEAD])
                    prefetch(&self.waiting[self.order[start + i + LEAD]].count)
                    row = self.waiting + self.order[start + i]
                    events[i].key, events[i].count = row.key, row.count
                (<Sink>self.borrowed_sinks[group]).consume(events, n)
                start += n
        self.count = self.text_used = 0


@cython.final
cdef class GroupNumbers(Column):
    """A column of groups, read in place of times. A new group is an odd row, and a null is the empty group."""

    cdef Column names
    cdef GroupRouter router

    def __cinit__(self, Column names not None, GroupRouter router not None):
        self.names, self.router = names, router
        self.batched, self.needs_gil = names.batched, names.needs_gil

    cdef size_t available(self) noexcept nogil:
        return self.names.available()

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef u64[BATCH] hashes
        cdef size_t i
        n = read_items(self.names, hashes, n, self.router.hashes.store.seed, True) if n else 0
        for i in range(n):
            events[i].time = self.router.number_of_hash(hashes[i])
            if events[i].time < 0:
                return i
        return n

    cdef void advance(self, size_t n) noexcept nogil:
        self.names.advance(n)

    cdef object pop(self, object end):
        return self.names.pop_key(end)


cdef class GroupBase(SketchBase):
    """A SketchBase whose sink is a GroupRouter."""

    def add(self, key, count=1, *, group=None):
        """Count `key` `count` times in `group`: a str, bytes or int. None is the empty group."""
        self.add_row(key, count, group, None)

    cdef int add_row(self, object key, object count, object group, object item) except -1:
        cdef GroupRouter router = self.sink
        group = b"" if is_null(group) else group
        cdef i64 number = router.number_of(group)
        if number < 0:
            with self._lock:
                router.start(group)
                number = router.number_of(group)
        return self.push(key, count, number, NO_ITEM)
