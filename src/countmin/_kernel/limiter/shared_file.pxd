from ..core.native cimport u8, u64


cdef extern from * nogil:
    # Keeps the compiler from moving writes across it, so that a process that is killed has made them in this order.
    void in_order "__atomic_signal_fence"(int order)
    const int STRICTLY "__ATOMIC_SEQ_CST"

cdef enum:
    LOCK_AT = 128  # where the lock's two words are in the file


cdef class SharedFile:
    cdef u8* data
    cdef size_t size
    cdef int descriptor
    cdef u64 ticket, claimed_in

    cdef int lock(self) except -1
    cdef void unlock(self) noexcept
