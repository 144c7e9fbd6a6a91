"""A tracker of leading keys in front of a conservative table.

A tracked key counts its `hits` exactly and does not touch the table. Any other key updates the table, and is admitted
when its estimate passes the floor. Out of room, the tracker drops its lowest quarter, raises their counters to their
upper bounds, and lifts the floor to the largest of these. So an untracked key's true count is at most the floor.

A key too long for its share of the space is never admitted. It lifts `long_floor`, which bounds such keys alone.

The trackers of a window's neighbouring buckets share a `coarse` table, which is None elsewhere. It takes every count
that is not among some tracker's hits: the events that go to a table, and the hits of the keys that are dropped.
"""

cimport cython
from libc.stdlib cimport free

from .entries cimport DROPPED, Entry, Store, find, has_room, home_of, insert, key_of, mark_lowest, sweep, upper
from ..core.key cimport BATCH, LEAD, SHORT
from ..core.native cimport MAX_TOTAL, allocate_or_raise, prefetch, u32, u64, unlikely
from ..tables.table cimport COARSE_DEPTH, USUAL_DEPTH, Grid, Reading, least, prefetch_cells, raise_cells, usual

cdef enum:
    LONGEST_SHARE = 16  # a key may take this fraction of the space
    LEAST_SPACE = 256

TABLE_DEPTH = USUAL_DEPTH


cdef inline bint holds_short(const Entry* entry, const Key* key) noexcept nogil:
    return not ((entry.first ^ key.first) | (entry.last ^ key.last) | (entry.size ^ key.size))


cdef inline u64 bit_for(const Key* key) noexcept nogil:
    return <u64>1 << (key.hash & 63)


cdef inline Grid grid_of(Table coarse) noexcept nogil:
    return Grid(coarse.grid.words, coarse.grid.width, COARSE_DEPTH, coarse.grid.multipliers)


cdef inline void add_coarse(Table coarse, u64 key_hash, const Reading* readings, i64 before, i64 count) noexcept nogil:
    """Count a key whose estimate was just read. The table outlives its buckets, so its sums may reach their limit."""
    cdef Grid grid = grid_of(coarse)
    raise_cells(&grid, key_hash, readings, min(before + count, MAX_TOTAL))
    coarse.total = min(coarse.total + count, MAX_TOTAL)
    coarse.writes += 1


cdef inline size_t count_until_full(
    Tracker tracker, const Event* events, size_t n, Table coarse, bint has_coarse
) noexcept nogil:
    """Count events up to and including the first that forces entries out, and return how many.

    Whether a key is tracked is a coin toss to the branch predictor. So one pass without branches counts the keys
    that are first in their chains, and a second takes the others in order. The result is that of counting one by
    one, because only dropping entries reads their hits, and the later hits are taken back before that.
    """
    cdef Store store = tracker.store[0]
    cdef Grid grid = usual(&tracker.table.grid)
    cdef Grid coarse_grid = grid_of(coarse) if has_coarse else grid
    cdef u32[BATCH] heads
    cdef u32[BATCH + 1] others
    cdef Reading[USUAL_DEPTH] readings
    cdef Reading[COARSE_DEPTH] coarse_readings
    cdef const Event* event
    cdef Entry* entry
    cdef size_t i, j, waiting = 0
    cdef i64 before, estimate, coarse_before = MAX_TOTAL, floor = tracker.floor
    cdef u64 admitted = 0  # has the `bit_for` of each key that has come in since `heads` was read
    cdef bint hit

    for i in range(n):
        heads[i] = home_of(&store, events[i].key.hash)[0]
    for i in range(n):
        entry = store.entries + heads[min(i + LEAD, n - 1)]
        prefetch(&entry.first)
        prefetch(&entry.hits)
        entry = store.entries + heads[i]
        hit = holds_short(entry, &events[i].key)
        entry.hits += events[i].count & -<i64>hit
        others[waiting] = i
        waiting += not hit

    for j in range(min(waiting, <size_t>LEAD)):
        prefetch_cells(&grid, events[others[j]].key.hash)
        if has_coarse:
            prefetch_cells(&coarse_grid, events[others[j]].key.hash)
    for j in range(waiting):
        if j + LEAD < waiting:
            prefetch_cells(&grid, events[others[j + LEAD]].key.hash)
            if has_coarse:
                prefetch_cells(&coarse_grid, events[others[j + LEAD]].key.hash)
        event = events + others[j]
        if store.entries[heads[others[j]]].next | admitted & bit_for(&event.key) | (event.key.size > SHORT):
            entry = find(&store, &event.key)
            if entry != NULL:
                entry.hits += event.count
                continue
        before = least(&grid, event.key.hash, readings)
        if has_coarse:
            coarse_before = least(&coarse_grid, event.key.hash, coarse_readings)
            before = min(before, coarse_before)
        estimate = before + event.count
        if unlikely(event.key.size > tracker.longest_key):
            tracker.long_floor = max(tracker.long_floor, estimate)
        elif unlikely(estimate > floor):
            admitted |= bit_for(&event.key)
            if has_room(tracker.store, event.key.size):
                insert(tracker.store, &event.key, min(before, floor), event.count)
                continue
            for i in range(others[j] + 1, n):
                if holds_short(store.entries + heads[i], &events[i].key):
                    store.entries[heads[i]].hits -= events[i].count
            tracker.make_room(coarse)
            insert(tracker.store, &event.key, min(before, floor), event.count)
            return others[j] + 1
        raise_cells(&grid, event.key.hash, readings, estimate)
        if has_coarse:
            add_coarse(coarse, event.key.hash, coarse_readings, coarse_before, event.count)
    return n


@cython.no_gc_clear
cdef class Tracker(KeptKeys):
    def __cinit__(self, size_t slots, size_t space, u64 seed, size_t width, *_):
        if space < LEAST_SPACE:
            raise ValueError(f"a tracker needs {LEAST_SPACE} bytes, not {space}")
        self.table = Table(width, USUAL_DEPTH, True)
        self.full_width = width
        self.longest_key = min(space // LONGEST_SHARE, <size_t>1 << 30)

    @property
    def nbytes(self):
        return self.entries.nbytes + self.table.nbytes

    @property
    def has_left_out_keys(self):
        """Whether it has, and so whether its table holds anything."""
        return bool(self.floor or self.long_floor)

    cdef i64 bound_unkept(self, const Key* key) noexcept nogil:
        cdef i64 floor = self.long_floor if key.size > self.longest_key else self.floor
        return min(floor, self.table.estimate(key)) if floor else 0

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        self.count(events, n, None)

    cdef void count(self, const Event* events, size_t n, Table coarse) noexcept nogil:
        cdef size_t i, done = 0
        cdef i64 total = 0
        for i in range(n):
            total += events[i].count
        self.total += total
        while done < n:
            if coarse is None:  # each call is compiled into a loop of its own
                done += count_until_full(self, events + done, n - done, coarse, False)
            else:
                done += count_until_full(self, events + done, n - done, coarse, True)

    cdef void leave_out(self, const Key* key, i64 base, i64 hits, Table coarse) noexcept nogil:
        """Have the tables bound a key that is not going to be tracked. The caller sees to the floor."""
        cdef Reading[USUAL_DEPTH] readings
        cdef Grid grid = usual(&self.table.grid)
        least(&grid, key.hash, readings)
        raise_cells(&grid, key.hash, readings, base + hits)
        if coarse is not None:
            grid = grid_of(coarse)
            add_coarse(coarse, key.hash, readings, least(&grid, key.hash, readings), hits)

    cdef void make_room(self, Table coarse) noexcept nogil:
        cdef Store* store = self.store
        cdef Key key
        cdef size_t i
        self.widen()
        self.floor = max(self.floor, mark_lowest(store, store.slots * 3 // 4, store.space * 3 // 4))
        for i in range(1, store.count + 1):
            if store.entries[i].next == DROPPED:
                key = key_of(store, store.entries + i)
                self.leave_out(&key, store.entries[i].base, store.entries[i].hits, coarse)
        sweep(store)

    cdef void widen(self) noexcept nogil:
        """Give the table its full width. If there is no memory for that, its bounds are only looser."""
        if self.table.grid.width < self.full_width:
            self.table.resize(self.full_width)

    cdef void fit_width(self, size_t width) noexcept nogil:
        """Make this the full width. A wider table is folded now, and a narrower one waits until it is needed."""
        self.full_width = width
        if self.table.grid.width > width:
            self.table.resize(width)

    cdef void wipe(self) noexcept nogil:
        if self.floor or self.long_floor:  # until a key is left out, nothing writes to the table
            self.table.wipe()
        self.long_floor = 0
        KeptKeys.wipe(self)

    def merge(self, Tracker other not None, Table coarse=None):
        """Add a tracker that differs at most in its width. A key that one side lacks takes that side's bound."""
        cdef const Entry* theirs
        cdef Entry* entry
        cdef Key key
        cdef size_t i
        cdef i64* bases = <i64*>allocate_or_raise((other.store.count + 1) * sizeof(i64))  # -1 where both have the key
        with nogil:
            for i in range(1, other.store.count + 1):
                key = key_of(other.store, other.store.entries + i)
                bases[i] = -1 if find(self.store, &key) != NULL else self.bound_unkept(&key)
            for i in range(1, self.store.count + 1):
                entry = self.store.entries + i
                key = key_of(self.store, entry)
                theirs = find(other.store, &key)
                entry.base += theirs.base if theirs != NULL else other.bound_unkept(&key)
                entry.hits += theirs.hits if theirs != NULL else 0

            if other.floor:
                self.widen()
            if other.floor or other.long_floor:
                self.table.absorb(other.table)
            self.total += other.total
            self.floor += other.floor
            self.long_floor += other.long_floor

            for i in range(1, other.store.count + 1):
                if bases[i] < 0:
                    continue
                theirs = other.store.entries + i
                key = key_of(other.store, theirs)
                if not has_room(self.store, key.size):
                    if bases[i] + upper(theirs) <= self.floor:
                        self.leave_out(&key, bases[i] + theirs.base, theirs.hits, coarse)
                        continue
                    self.make_room(coarse)
                insert(self.store, &key, bases[i] + theirs.base, theirs.hits)
        free(bases)
