"""The keys that ask most in one period: a tracker whose arrays and figures are in a shared file.

The caller holds the file's lock. No verdict depends on this tracker, so one that a kill or a loss of power has left
half changed is simply emptied.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from .shared_file cimport STRICTLY, in_order
from ..core.key cimport SHORT
from ..core.native cimport MAX_TOTAL, u32, u64
from ..leaders.entries cimport DROPPED, Entry, Store, sweep


cdef struct Sizes:  # in bytes, each a multiple of 8
    size_t table, entries, homes


cdef Sizes sizes_of(Tracker tracker) noexcept:
    cdef size_t table = tracker.table.grid.width * tracker.table.grid.depth * sizeof(u64)
    return Sizes(table, sizeof(Entry) + tracker.store.space, tracker.store.home_count * sizeof(u32))


cdef inline void take_figures(Tracker tracker, const Figures* figures) noexcept:
    tracker.store.count, tracker.store.text_used = figures.count, figures.text_used
    tracker.total, tracker.floor, tracker.long_floor = figures.total, figures.floor, figures.long_floor


cdef bint is_sound(const Store* store, const Figures* figures) noexcept:
    """Whether counting could have left these entries, so that counting on stays within their memory."""
    cdef const Entry* entry
    cdef size_t i, text_used = 0
    if <u64>figures.count > store.slots or <u64>figures.total > <u64>MAX_TOTAL:
        return False
    if <u64>figures.floor > <u64>figures.total or <u64>figures.long_floor > <u64>figures.total:
        return False
    for i in range(1, <size_t>figures.count + 1):
        entry = store.entries + i
        if <u64>entry.hits > <u64>figures.total or <u64>entry.base > <u64>figures.total:
            return False
        if entry.size > SHORT:
            text_used += entry.size
            if entry.last != text_used:
                return False
    return <size_t>figures.text_used == text_used and figures.count * sizeof(Entry) + text_used <= store.space


@cython.final
@cython.no_gc_clear
cdef class Askers:
    """It has no memory until it is placed, and then takes `nbytes`."""

    def __cinit__(self, size_t slots, size_t space, u64 seed, size_t width):
        if space % 8 or slots % 2 or slots * sizeof(Entry) > space:
            raise ValueError(f"no shared tracker has {slots} slots in {space} bytes")
        self.tracker = Tracker(slots, space, seed, width)
        cdef Sizes sizes = sizes_of(self.tracker)
        self.nbytes = sizeof(Figures) + sizes.table + sizes.entries + sizes.homes

    def __dealloc__(self):
        if self.figures != NULL:  # the tracker must not free what is the file's
            self.tracker.table.grid.words, self.tracker.store.entries, self.tracker.store.homes = NULL, NULL, NULL

    def new_tracker(self):
        """Return an empty tracker of this shape, with memory of its own."""
        cdef const Store* store = self.tracker.store
        return Tracker(store.slots, store.space, store.seed, self.tracker.table.width)

    cdef void place_at(self, u8* memory) noexcept:
        cdef Sizes sizes = sizes_of(self.tracker)
        free(self.tracker.table.grid.words)
        free(self.tracker.store.entries)
        free(self.tracker.store.homes)
        self.figures = <Figures*>memory
        memory += sizeof(Figures)
        self.tracker.table.grid.words = <u64*>memory
        self.tracker.store.entries = <Entry*>(memory + sizes.table)
        self.tracker.store.homes = <u32*>(memory + sizes.table + sizes.entries)

    cdef void count(self, const Event* event) noexcept:
        cdef Figures* figures = self.figures
        if figures.is_changing:
            self.wipe()
        if event.count > MAX_TOTAL - figures.total:
            return
        figures.is_changing = True
        in_order(STRICTLY)
        take_figures(self.tracker, figures)
        self.tracker.count(event, 1, None)
        figures.count, figures.text_used = self.tracker.store.count, self.tracker.store.text_used
        figures.total = self.tracker.total
        figures.floor, figures.long_floor = self.tracker.floor, self.tracker.long_floor
        in_order(STRICTLY)
        figures.is_changing = False

    cdef void wipe(self) noexcept:
        self.figures.is_changing = True
        in_order(STRICTLY)
        memset(self.figures + 1, 0, self.nbytes - sizeof(Figures))
        self.tracker.store.entries[0].size = DROPPED
        self.figures[0] = Figures(True, 0, 0, 0, 0, 0)
        in_order(STRICTLY)
        self.figures.is_changing = False

    cdef void mend(self) noexcept:
        """Make the tracker safe to use, whatever the file holds. Its index is not checked, but made again."""
        cdef Store* store = self.tracker.store
        cdef size_t i
        if self.figures.is_changing or not is_sound(store, self.figures):
            self.wipe()
            return
        self.figures.is_changing = True
        in_order(STRICTLY)
        take_figures(self.tracker, self.figures)
        memset(store.homes, 0, sizes_of(self.tracker).homes)
        store.entries[0] = Entry(0, 0, DROPPED, 0, 0, 0)
        for i in range(1, store.count + 1):
            store.entries[i].next = 0
        sweep(store)
        in_order(STRICTLY)
        self.figures.is_changing = False

    cdef void copy_to(self, Tracker copy) noexcept:
        """Fill a `new_tracker`."""
        cdef Sizes sizes = sizes_of(copy)
        if self.figures.is_changing:
            self.wipe()
        memcpy(copy.table.grid.words, self.tracker.table.grid.words, sizes.table)
        memcpy(copy.store.entries, self.tracker.store.entries, sizes.entries)
        memcpy(copy.store.homes, self.tracker.store.homes, sizes.homes)
        take_figures(copy, self.figures)
