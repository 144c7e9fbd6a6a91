from ..core.native cimport u8, u64


cdef bint read_number(const u8* text, size_t size, int version, u64* number) noexcept nogil
