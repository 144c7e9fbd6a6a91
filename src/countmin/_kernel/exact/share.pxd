from ..core.key cimport Event
from ..core.native cimport i64, u32, u64
from ..core.sink cimport Sink


cdef class Share(Sink):
    cdef readonly u64 start, end
    cdef readonly u64 checksum  # of all events, in whichever order they came
    cdef i64 magnitudes

    cdef void take(self, const Event* events, size_t n) noexcept nogil


cdef inline u64 place_of_hash(u64 key_hash) noexcept nogil:
    """The low half of the hash. A store finds a key's home by the high half, which must stay spread out."""
    return <u32>key_hash
