from .entries cimport Entries
from ..core.native cimport u8


cdef Entries pooled(list trackers, size_t part, size_t parts, const u8* part_of=*)


cdef inline size_t affordable_keys(size_t trackers) noexcept:
    """How many keys a question may look up in all of these trackers, beyond those that it was asked for."""
    return min(1024, max(32, (1 << 18) // <Py_ssize_t>trackers))
