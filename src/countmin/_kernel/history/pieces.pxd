from ..core.native cimport u64


cdef enum:
    RECORD_HEADER = 20  # hits, base and key size, as Entries dumps them


cpdef size_t part_of(u64 key_hash) noexcept
