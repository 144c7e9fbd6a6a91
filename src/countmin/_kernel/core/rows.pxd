from ..columns.column cimport Column
from .key cimport Kind
from .native cimport i64, u64
from .sink cimport Sink


cdef struct Checks:
    u64 seed
    Kind kind  # UNKNOWN until the first key
    bint negative_counts
    bint bounded  # whether keys must be integers from 0 to `largest_key`
    u64 largest_key
    bint optional_items  # whether a null or empty item means "none", as for users; otherwise a null skips its row


cdef size_t count_rows(
    Sink sink, const Checks* checks, Column keys, Column counts, Column times, Column items, size_t limit
) noexcept nogil
cdef size_t estimate_rows(Sink sink, const Checks* checks, Column keys, i64* estimates, size_t limit) noexcept nogil
