from .sink cimport Sink


cdef enum:
    WORTHWHILE = 1 << 17  # rows; a smaller batch would not repay starting a thread


cdef Sink start_relay(Sink sink)
cdef void finish_relay(Sink relay) noexcept
