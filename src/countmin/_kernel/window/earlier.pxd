from ..core.key cimport Key
from ..core.native cimport i64
from ..leaders.entries cimport Entries
from ..leaders.tracker cimport Tracker
from .ring cimport Ring
from .usual cimport Usual


cdef class EarlierBuckets:
    cdef Ring ring
    cdef list trackers  # oldest first; a bucket's *place* is its index here
    cdef i64* numbers  # by place
    cdef i64 today  # the day of the bucket that they come before
    cdef double* traffic  # by place: the total, less what surging keys had above their expectations
    cdef list shared  # the trackers that make the history of a key without surges
    cdef bytes shared_places  # 1 for each of those
    cdef dict own_places  # the same for each key that has had a surge, by its hash
    cdef Entries least_usual  # for each key that was dismissed, in `base`, a count that its usual one is not under

    # The history that was read last.
    cdef size_t n, half, seen  # its buckets, those of its older half or 0, and those in which the key was surely seen
    cdef size_t* places
    cdef double* lowers
    cdef double* counts  # the upper bounds
    cdef double* scratch

    cdef Tracker tracker(self, size_t index)
    cdef void read(self, const Key* key) noexcept
    cdef double far_traffic(self) noexcept
    cdef void drop_above(self, double traffic) noexcept
    cdef Usual usual(self, size_t start, size_t stop) noexcept
    cdef double usual_peak(self, const Key* key) noexcept
    cdef bint is_ordinary(self, const Key* key, double limit) noexcept
