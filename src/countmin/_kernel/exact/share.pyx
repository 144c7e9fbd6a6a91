"""One pass over a stream that attends to only a share of its keys, chosen by their hashes.

Unlike other sinks, a Share may be fed by several threads at once. Each does what only reads by itself, and takes a
mutex for what writes. The order of events changes what a Share holds meanwhile, but not the answer that comes of it.
"""

from ..core.key cimport BATCH
from ..core.native cimport MAX_TOTAL, magnitude


cdef extern from "pthread.h" nogil:
    int pthread_mutex_init(pthread_mutex_t* mutex, const void* attributes)
    int pthread_mutex_destroy(pthread_mutex_t* mutex)
    int pthread_mutex_lock(pthread_mutex_t* mutex)
    int pthread_mutex_trylock(pthread_mutex_t* mutex)
    int pthread_mutex_unlock(pthread_mutex_t* mutex)

cdef enum:
    TRIES = 1000  # before a thread sleeps; the mutex is held for less time than falling asleep takes

PLACES = 2 ** 32

cdef u64 ALL_PLACES = PLACES


cdef class Share(Sink):
    """Adds up every event, and counts those whose keys have a place from `start` to just before `end`."""

    def __cinit__(self, u64 start, u64 end, *_):
        pthread_mutex_init(&self.mutex, NULL)
        if not start < end <= ALL_PLACES:
            raise ValueError(f"no share has the places from {start} to {end}")
        self.start, self.end = start, end

    def __dealloc__(self):
        pthread_mutex_destroy(&self.mutex)

    cdef i64 gross(self) noexcept nogil:
        return self.magnitudes

    cdef size_t choose(self, const Event* events, size_t n, u32* chosen) noexcept nogil:
        """List the positions of the events that need counting, and return how many. The mutex is not held."""
        return 0

    cdef void take(self, const Event* events, const u32* chosen, size_t n) noexcept nogil:
        """Count the chosen events, with the mutex held. The share may have been narrowed since they were chosen."""

    cdef void lock(self) noexcept nogil:
        cdef int _try
        for _try in range(<int>TRIES):
            if not pthread_mutex_trylock(&self.mutex):
                return
        pthread_mutex_lock(&self.mutex)

    cdef void consume(self, const Event* events, size_t n) noexcept nogil:
        cdef Event[BATCH] within
        cdef u32[BATCH] chosen
        cdef size_t i, found = 0
        cdef i64 total = 0, magnitudes = 0
        cdef u64 checksum = 0, start = self.start, width = self.end - self.start
        for i in range(n):
            total += events[i].count
            magnitudes += magnitude(events[i].count)
            checksum += events[i].key.hash * <u64>events[i].count
        if width < ALL_PLACES:
            for i in range(n):
                within[found] = events[i]
                found += place_of_hash(events[i].key.hash) - start < width
            events, n = within, found
        found = self.choose(events, n, chosen)

        self.lock()
        if magnitudes > MAX_TOTAL - self.magnitudes:
            self.has_overflowed = True
        else:
            self.total += total
            self.magnitudes += magnitudes
            self.checksum += checksum
            self.take(events, chosen, found)
        pthread_mutex_unlock(&self.mutex)
