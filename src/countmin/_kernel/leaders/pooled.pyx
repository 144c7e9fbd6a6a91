"""The keys that several trackers keep, taken together, and their leaders. The trackers may differ in size."""

from libc.stdlib cimport free

from .entries cimport Entry, Store, bytes_used, find, home_of, key_of, upper
from .kept_keys cimport KeptKeys
from .shortlist cimport Shortlist
from ..core.base cimport HashedKey
from ..core.key cimport SHORT, UNKNOWN, Key, Kind, starts_with
from ..core.native cimport allocate_or_raise, i64, prefetch, u32, u64
from ..core.sink cimport Bounds
from ..tables.table cimport Table

cdef enum:
    POOL_SLOTS = 16384  # more entries than this are pooled in parts, so that a question borrows little memory
    MOST_PARTS = 16
    SPARE_LEADERS = 32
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
    for tracker in trackers:
        for start in range(0, tracker.store.count, <size_t>RUN):
            n = 0
            for i in range(start, min(start + RUN, tracker.store.count)):
                chosen[n] = i + 1
                n += part_of[i] == part
            for i in range(n):
                keys[i] = key_of(tracker.store, tracker.store.entries + chosen[i])
            for i in range(n):
                entry = tracker.store.entries + chosen[i]
                add_to_pool(&pool.store, keys + i, entry, tracker.floor, floors)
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


cdef int add_span(Shortlist keys, list trackers, Table coarse) except -1:
    """Add the bounds of some trackers. Beside its hits, a key has no more in them than their coarse table allows."""
    cdef Bounds* bounds
    cdef i64* most_rests = NULL  # for each key, the most that its upper bound may then be above its lower
    cdef size_t i
    if coarse is not None and coarse.total:
        most_rests = <i64*>allocate_or_raise(keys.count * sizeof(i64))
        for i in range(keys.count):
            bounds = &keys.heap[i].bounds
            most_rests[i] = bounds.upper - bounds.lower + coarse.estimate(&keys.heap[i].key)
    for tracker in trackers:
        add_bounds(keys, tracker, False)
    for i in range(keys.count if most_rests != NULL else 0):
        bounds = &keys.heap[i].bounds
        bounds.upper = bounds.lower + min(bounds.upper - bounds.lower, most_rests[i])
    free(most_rests)
    return 0


cdef void offer_all(Shortlist keys, Entries pool, list trackers) noexcept:
    cdef const Store* store = &pool.store
    cdef Key key
    cdef size_t i
    for i in range(1, store.count + 1):
        key = key_of(store, store.entries + i)
        keys.offer(&key, Bounds(store.entries[i].hits, upper(store.entries + i)))
    for i in range(keys.count):
        if keys.heap[i].key.size > SHORT and find(store, &keys.heap[i].key) != NULL:
            borrow_from_tracker(&keys.heap[i].key, trackers)


cdef Shortlist best_of(Shortlist rough, list spans, list losses, size_t n):
    """Asking every tracker's table about every key would take too long, so the pool's looser bounds pick who is."""
    cdef Shortlist best = Shortlist(n, rough.kind)
    cdef size_t i
    for i in range(rough.count):
        rough.heap[i].bounds = Bounds(0, 0)
    for trackers, coarse in spans:
        add_span(rough, trackers, coarse)
    for tracker in losses:
        add_bounds(rough, tracker, True)
    for i in range(rough.count):
        best.offer(&rough.heap[i].key, rough.heap[i].bounds)
    best.rival = max(best.rival, rough.rival)
    return best


cdef Shortlist clear_leaders(list trackers, list spans, size_t n, Kind kind):
    """The best n keys if they stand out so far that each tracker's own leaders prove them, and otherwise None."""
    cdef KeptKeys tracker, largest = trackers[0]
    cdef size_t i, wanted = 2 * n + SPARE_LEADERS
    for tracker in trackers:
        largest = tracker if tracker.total > largest.total else largest
    if largest.store.count < 2 * wanted:
        return None
    cdef double share = largest.leaders(wanted, kind).rival / <double>largest.total
    cdef list bounds = [max((<KeptKeys>each).floor, <i64>(share * (<KeptKeys>each).total)) for each in trackers]
    cdef i64 bound, all_bounds = sum(bounds)
    cdef Entries pool = Entries(2 * wanted, 2 * wanted * sizeof(Entry), largest.store.seed)
    cdef const Entry* entry
    cdef Key key
    for tracker, bound in zip(trackers, bounds):
        for i in range(1, tracker.store.count + 1):
            entry = tracker.store.entries + i
            if upper(entry) > bound:
                key = key_of(tracker.store, entry)
                add_to_pool(&pool.store, &key, entry, bound, all_bounds)
        if pool.store.count > POOL_SLOTS:
            return None
    cdef Shortlist rough = Shortlist(wanted, kind)
    offer_all(rough, pool, trackers)
    cdef Shortlist best = best_of(rough, spans, [], n)
    best.rival = max(best.rival, all_bounds)
    for i in range(best.count):
        if best.heap[i].bounds.lower <= best.rival:
            return None
    return best if best.count == n else None


cdef Entries pooled_by_prefix(list trackers, bytes prefix):
    cdef Entries pool = Entries(RUN, RUN * sizeof(Entry), (<KeptKeys>trackers[0]).store.seed)
    cdef i64 floors = sum([(<KeptKeys>each).floor for each in trackers])
    cdef const u8* wanted = prefix
    cdef const Entry* entry
    cdef KeptKeys tracker
    cdef Key key
    cdef size_t i, size = len(prefix)
    for tracker in trackers:
        for i in range(1, tracker.store.count + 1):
            entry = tracker.store.entries + i
            key = Key(0, entry.first, entry.last, entry.size, NULL)  # without the time that its hash takes
            if entry.size > SHORT:
                key = key_of(tracker.store, entry)
            if starts_with(&key, wanted, size):
                key = key_of(tracker.store, entry)
                add_to_pool(&pool.store, &key, entry, tracker.floor, floors)
    return pool


def bounds_of_each(list gains not None, list losses not None, list keys not None):
    """The bounds of each HashedKey, by `gains` less `losses`."""
    cdef Shortlist found = Shortlist(len(keys), UNKNOWN)
    cdef HashedKey hashed
    cdef size_t i
    for hashed in keys:
        found.heap[found.count].key = hashed.key
        found.heap[found.count].bounds = Bounds(0, 0)
        found.count += 1
    for tracker in gains:
        add_bounds(found, <KeptKeys?>tracker, False)
    for tracker in losses:
        add_bounds(found, <KeptKeys?>tracker, True)
    return [(found.heap[i].bounds.lower, found.heap[i].bounds.upper) for i in range(found.count)]


def leaders(list gains not None, list losses not None, size_t n, Kind kind, bytes prefix=b"", list spans=None):
    """The rows of the best n keys by `gains` less `losses`, and a bound on the kept keys that are left off.

    With a `prefix`, only the keys that begin with it are looked at. A window also gives `spans`: the gains again,
    in runs that share a coarse table, each with that table.
    """
    cdef list trackers = gains + losses
    if not trackers:
        return [], 0
    cdef size_t part, entries = sum([(<KeptKeys?>tracker).store.count for tracker in trackers])
    n = min(n, entries)
    spans = spans or [(gains, None)]
    cdef Shortlist best = None if losses or prefix else clear_leaders(gains, spans, n, kind)
    if best is not None:
        return best.rows(), best.rival

    cdef size_t parts = min(entries // POOL_SLOTS + 1, <size_t>MOST_PARTS)
    cdef Shortlist rough
    cdef bytearray part_of
    if prefix:
        rough = Shortlist(min(2 * n + SPARE_LEADERS, entries), kind)
        offer_all(rough, pooled_by_prefix(trackers, prefix), trackers)
    else:
        rough = Shortlist(min(2 * n + affordable_keys(len(trackers)), entries), kind)
        part_of = parts_of(trackers, entries, parts)
        for part in range(parts):
            offer_all(rough, pooled(trackers, part, parts, part_of), trackers)
    best = best_of(rough, spans, losses, n)
    return best.rows(), best.rival
