from ..core.key cimport Key
from ..core.native cimport i64, prefetch, u32
from ..leaders.entries cimport Store
from ..leaders.kept_keys cimport KeptKeys


cdef class ExactCounts(KeptKeys):
    cdef int put(self, const Key* key, i64 count) except -1


cdef inline void prefetch_entry(const Store* store, u32 index) noexcept nogil:
    """An entry may lie in two cache lines."""
    prefetch(store.entries + index)
    prefetch(&store.entries[index].base)
