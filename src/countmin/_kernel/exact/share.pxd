from ..core.key cimport Event
from ..core.native cimport i64, u32, u64
from ..core.sink cimport Sink


cdef extern from "pthread.h" nogil:
    ctypedef struct pthread_mutex_t:
        pass


cdef class Share(Sink):
    cdef readonly u64 start, end
    cdef readonly u64 checksum  # of all events, in whichever order they came
    cdef readonly bint has_overflowed  # whether events were left out, since the gross total would pass its limit
    cdef i64 magnitudes
    cdef pthread_mutex_t mutex

    cdef size_t choose(self, const Event* events, size_t n, u32* chosen) noexcept nogil
    cdef void take(self, const Event* events, const u32* chosen, size_t n) noexcept nogil
    cdef void lock(self) noexcept nogil


cdef inline u64 place_of_hash(u64 key_hash) noexcept nogil:
    """The low half of the hash. A store finds a key's home by the high half, which must stay spread out."""
    return <u32>key_hash
