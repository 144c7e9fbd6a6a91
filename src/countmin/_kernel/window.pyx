"""Questions that span a ring's buckets."""

from .entries cimport Entries, Entry, Store, bytes_used, find, insert, key_of, upper
from .intake cimport Probe
from .key cimport Key, Kind
from .native cimport i64, u64
from .ring cimport Ring
from .shortlist cimport Shortlist
from .sink cimport Bounds
from .tracker cimport Tracker
from .values cimport from_key

cdef enum:
    RUNNERS_UP = 1024


cdef Entries pooled(Ring ring, i64 oldest, i64 newest):
    """Every key tracked in these buckets. Where a bucket lacks a key, its upper bound takes that bucket's floor."""
    cdef list trackers = [<Tracker>ring.bucket(number) for number in range(oldest, newest + 1)]
    cdef Tracker tracker
    cdef size_t i, slots = 1, space = 0
    cdef i64 floors = 0
    for tracker in trackers:
        slots += tracker.store.count
        space += bytes_used(tracker.store)
        floors += tracker.floor

    cdef Entries pool = Entries(slots, space, (<Tracker>ring.buckets[0]).store.seed)
    cdef const Entry* entry
    cdef Entry* sums
    cdef Key key
    for tracker in trackers:
        for i in range(1, tracker.store.count + 1):
            entry = tracker.store.entries + i
            key = key_of(tracker.store, entry)
            sums = find(&pool.store, &key)
            if sums == NULL:
                insert(&pool.store, &key, floors - tracker.floor + entry.base, entry.hits)
            else:
                sums.base += entry.base - tracker.floor
                sums.hits += entry.hits
    return pool


def leaders(Ring ring not None, i64 oldest, i64 newest, size_t n, Kind kind):
    """The rows of the best n keys over these buckets, and the largest upper bound of a tracked key left off.

    Asking every bucket's table about every key would take too long, so the pool's looser bounds pick who is asked.
    """
    cdef Entries pool = pooled(ring, oldest, newest)
    cdef Store* store = &pool.store
    cdef Key key
    cdef size_t i
    n = min(n, store.count)
    cdef Shortlist rough = Shortlist(min(2 * n + RUNNERS_UP, store.count), kind), best = Shortlist(n, kind)
    with nogil:
        for i in range(1, store.count + 1):
            key = key_of(store, store.entries + i)
            rough.offer(&key, Bounds(store.entries[i].hits, upper(store.entries + i)))
        for i in range(rough.count):
            best.offer(&rough.heap[i].key, ring.bound(&rough.heap[i].key, oldest, newest))
    return best.rows(), max(best.rival, rough.rival)


def contenders(Ring ring not None, i64 oldest, i64 judged, i64 least_count, Kind kind):
    """For each key with at least this count in the judged bucket: (key, that lower bound, its upper bound before)."""
    cdef const Store* store = (<Tracker>ring.bucket(judged)).store
    cdef Key key
    cdef size_t i
    rows = []
    for i in range(1, store.count + 1):
        if store.entries[i].hits >= least_count:
            key = key_of(store, store.entries + i)
            rows.append((from_key(&key, kind), store.entries[i].hits, ring.bound(&key, oldest, judged - 1).upper))
    return rows


cdef double dispersion_of(Ring ring, const Key* key, i64 oldest, i64 newest, i64* seen) noexcept nogil:
    """The smaller of the variance-to-mean ratios of the key's lower and upper series, and at least 1."""
    cdef double[2] means = [0, 0], squares = [0, 0], ratios = [1, 1]
    cdef double value, step
    cdef Bounds bounds
    cdef i64 number
    cdef int side
    seen[0] = 0
    for number in range(oldest, newest + 1):
        bounds = (<Tracker>ring.bucket(number)).bound(key)
        seen[0] += bounds.lower > 0
        for side in range(2):  # Welford's update
            value = bounds.upper if side else bounds.lower
            step = value - means[side]
            means[side] += step / (number - oldest + 1)
            squares[side] += step * (value - means[side])
    for side in range(2):
        if means[side] > 0 and newest > oldest:
            ratios[side] = squares[side] / (newest - oldest) / means[side]
    return max(1.0, min(ratios[0], ratios[1]))


def dispersion(Ring ring not None, Probe probe not None, i64 oldest, i64 newest):
    """How bursty the key is over these buckets, and in how many of them it was seen."""
    cdef i64 seen
    cdef double ratio = dispersion_of(ring, &probe.key, oldest, newest, &seen)
    return ratio, seen


def dispersions(Ring ring not None, i64 oldest, i64 newest, size_t sample):
    """How bursty the keys tracked in these buckets are: all of them, or about `sample`, picked by hash."""
    cdef Entries pool = pooled(ring, oldest, newest)
    cdef u64 limit = <u64>-1 if pool.store.count <= sample else <u64>-1 // pool.store.count * sample
    cdef Key key
    cdef size_t i
    cdef i64 seen
    ratios = []
    for i in range(1, pool.store.count + 1):
        key = key_of(&pool.store, pool.store.entries + i)
        if key.hash <= limit:
            ratios.append(dispersion_of(ring, &key, oldest, newest, &seen))
    return ratios
