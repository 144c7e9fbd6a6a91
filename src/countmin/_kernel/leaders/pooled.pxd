from .entries cimport Entries, Entry, Store, find, grow, has_room, insert
from ..core.key cimport Key
from ..core.native cimport i64, u8


cdef Entries pooled(list trackers, size_t part, size_t parts, const u8* part_of=*)


cdef inline int add_to_pool(Store* pool, const Key* key, const Entry* entry, i64 bound, i64 all_bounds) except -1:
    """Add a bucket's hits and base of a key to the pool's.

    Each bucket has a `bound` on the keys that it does not give to the pool, and those add up to `all_bounds`.
    """
    cdef Entry* sums = find(pool, key)
    if sums != NULL:
        sums.base += entry.base - bound
        sums.hits += entry.hits
    elif has_room(pool, key.size) or grow(pool, key.size):
        insert(pool, key, all_bounds - bound + entry.base, entry.hits)
    else:
        raise MemoryError("this machine cannot spare the memory to compare the keys")
    return 0


cdef inline size_t affordable_keys(size_t trackers) noexcept:
    """How many keys a question may look up in all of these trackers, beyond those that it was asked for."""
    return min(1024, max(32, (1 << 18) // <Py_ssize_t>trackers))
