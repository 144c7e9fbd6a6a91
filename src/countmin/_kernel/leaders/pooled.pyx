"""The keys that several trackers keep, taken together, and their leaders. The trackers may differ in size."""

from .entries cimport Entry, Store, bytes_used, find, grow, has_room, home_of, insert, key_of, upper
from .kept_keys cimport KeptKeys
from .shortlist cimport Shortlist
from ..core.key cimport SHORT, Key, Kind
from ..core.native cimport i64, prefetch, u32, u64
from ..core.sink cimport Bounds

cdef enum:
    POOL_SLOTS = 16384  # more entries than this are pooled in parts, so that a question borrows little memory
    MOST_PARTS = 16
    RUN = 256  # entries that are sorted out at a time


cdef inline u8 part_for(const Store* store, size_t number, size_t parts) noexcept nogil:
    return <u32>key_of(store, store.entries + number).hash * <u64>parts >> 32  # the high bits pick a key's home


cdef bytearray parts_of(list trackers, size_t entries, size_t parts):
    """The part of each entry of these trackers, in order."""
    cdef bytearray found = bytearray(entries)
    cdef u8* next_part = found
    cdef KeptKeys tracker
    cdef size_t i
    for tracker in trackers:
        for i in range(tracker.store.count):
            next_part[i] = part_for(tracker.store, i + 1, parts)
        next_part += tracker.store.count
    return found


cdef Entries pooled(list trackers, size_t part, size_t parts, const u8* part_of=NULL):
    """One part, by hash, of the keys of some trackers. Where one lacks a key, the upper bound takes its floor."""
    cdef KeptKeys tracker
    cdef size_t i, n, start, slots = 0, space = 0
    cdef i64 floors = 0
    for tracker in trackers:
        slots += tracker.store.count
        space += bytes_used(tracker.store)
        floors += tracker.floor
    if part_of == NULL:
        found = parts_of(trackers, slots, parts)
        part_of = found

    cdef Entries pool = Entries(slots // parts + 1, space // parts, (<KeptKeys>trackers[0]).store.seed)
    cdef u32[RUN + 1] chosen
    cdef Key[RUN] keys
    cdef const Entry* entry
    cdef Entry* sums
    for tracker in trackers:
        for start in range(0, tracker.store.count, <size_t>RUN):
            n = 0
            for i in range(start, min(start + RUN, tracker.store.count)):
                chosen[n] = i + 1
                n += part_of[i] == part
            for i in range(n):
                keys[i] = key_of(tracker.store, tracker.store.entries + chosen[i])
            for i in range(n):
                entry, sums = tracker.store.entries + chosen[i], find(&pool.store, keys + i)
                if sums != NULL:
                    sums.base += entry.base - tracker.floor
                    sums.hits += entry.hits
                elif has_room(&pool.store, keys[i].size) or grow(&pool.store, keys[i].size):
                    insert(&pool.store, keys + i, floors - tracker.floor + entry.base, entry.hits)
                else:
                    raise MemoryError("this machine cannot spare the memory to compare the keys")
        part_of += tracker.store.count
    return pool


cdef void borrow_from_tracker(Key* key, list trackers) noexcept:
    """Point a long key at a tracker's copy of its text, which outlasts the pool's."""
    cdef KeptKeys tracker
    cdef const Entry* entry
    for tracker in trackers:
        entry = find(tracker.store, key)
        if entry != NULL:
            key[0] = key_of(tracker.store, entry)
            return


cdef void add_bounds(Shortlist keys, KeptKeys tracker, bint negated) noexcept nogil:
    cdef Bounds bounds
    cdef size_t i
    for i in range(keys.count):
        if i + 8 < keys.count:
            prefetch(home_of(tracker.store, keys.heap[i + 8].key.hash))
        bounds = tracker.bound(&keys.heap[i].key)
        keys.heap[i].bounds.lower += -bounds.upper if negated else bounds.lower
        keys.heap[i].bounds.upper += -bounds.lower if negated else bounds.upper


def leaders(list gains not None, list losses not None, size_t n, Kind kind):
    """The rows of the best n keys by `gains` less `losses`, and the largest upper bound of a kept key left off.

    Asking every tracker's table about every key would take too long, so the pool's looser bounds pick who is asked.
    """
    cdef list trackers = gains + losses
    if not trackers:
        return [], 0
    cdef size_t i, part, entries = sum([(<KeptKeys?>tracker).store.count for tracker in trackers])
    cdef size_t parts = min(entries // POOL_SLOTS + 1, <size_t>MOST_PARTS)
    cdef bytearray part_of = parts_of(trackers, entries, parts)
    cdef Entries pool
    cdef const Store* store
    cdef Key key
    n = min(n, entries)
    cdef Shortlist rough = Shortlist(min(2 * n + affordable_keys(len(trackers)), entries), kind)
    for part in range(parts):
        pool = pooled(trackers, part, parts, part_of)
        store = &pool.store
        for i in range(1, store.count + 1):
            key = key_of(store, store.entries + i)
            rough.offer(&key, Bounds(store.entries[i].hits, upper(store.entries + i)))
        for i in range(rough.count):
            if rough.heap[i].key.size > SHORT and find(store, &rough.heap[i].key) != NULL:
                borrow_from_tracker(&rough.heap[i].key, trackers)
        pool = None

    cdef Shortlist best = Shortlist(n, kind)
    for i in range(rough.count):
        rough.heap[i].bounds = Bounds(0, 0)
    for i in range(<size_t>len(trackers)):
        add_bounds(rough, trackers[i], i >= <size_t>len(gains))
    for i in range(rough.count):
        best.offer(&rough.heap[i].key, rough.heap[i].bounds)
    return best.rows(), max(best.rival, rough.rival)
