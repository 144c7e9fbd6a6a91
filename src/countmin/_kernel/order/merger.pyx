"""Merges runs of sorted pages."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memcpy

from ..columns.numbers cimport MISSING, Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport MAX_TOTAL, i64, magnitude, prefetch, u8, u64, unlikely
from .page cimport Header, row_size

cdef struct Run:
    i64 time  # of its next row or, while no page is loaded, no later
    u64 tie
    const u8* at
    const u8* end
    size_t number


cdef inline bint precedes(const Run* a, const Run* b) noexcept nogil:
    return (a.time < b.time) | ((a.time == b.time) & (a.tie < b.tie))


cdef inline bint same_key(Span key, const Header* row) noexcept nogil:
    return key.size == row.key_size and not memcmp(key.data, row + 1, key.size)


@cython.final
cdef class Merger:
    """Gives the rows of all its runs in order. A run's page is loaded when its turn comes. For one thread at a time.

    With `combine`, rows of one time and key come out as one, with the sum of their counts. `loaded` is the size of the
    pages in memory, and `reached` the time of the last row given.
    """

    cdef Run* heap
    cdef size_t size, added
    cdef dict pages, iterators  # by the run's number
    cdef bint combine
    cdef readonly size_t loaded
    cdef readonly i64 reached

    def __cinit__(self, bint combine=False):
        self.pages, self.iterators, self.combine, self.reached = {}, {}, combine, MISSING

    def __dealloc__(self):
        free(self.heap)

    def __len__(self):
        """The number of runs."""
        return self.size

    def add(self, pages, i64 first):
        """Add a run: pages that `sorted_page` made, each of which goes on from the one before, from time `first`."""
        cdef Run* grown = <Run*>realloc(self.heap, (self.size + 1) * sizeof(Run))
        if grown == NULL:
            raise MemoryError
        cdef size_t i = self.size
        cdef Run run = Run(first, 0, NULL, NULL, self.added)
        self.heap, self.iterators[self.added] = grown, iter(pages)
        if isinstance(pages, list) and not self.load(&run):  # a list is in memory already
            return
        self.size, self.added = self.size + 1, self.added + 1
        while i and precedes(&run, self.heap + (i - 1) // 2):
            self.heap[i] = self.heap[(i - 1) // 2]
            i = (i - 1) // 2
        self.heap[i] = run

    cdef bint load(self, Run* run) except -1:
        """Go on to the run's next page, if it has one."""
        self.loaded -= len(self.pages.pop(run.number, b""))
        cdef bytes page = next(self.iterators[run.number], b"")
        if not page:
            del self.iterators[run.number]
            return False
        self.pages[run.number] = page
        self.loaded += len(page)
        run.at = <u8*>PyBytes_AS_STRING(page)
        run.end = run.at + PyBytes_GET_SIZE(page)
        run.time, run.tie = (<Header*>run.at).time, (<Header*>run.at).tie
        return True

    cdef inline void sift(self) noexcept nogil:
        cdef Run run = self.heap[0]
        cdef size_t i = 0, child = 1
        while child < self.size:
            child += child + 1 < self.size and precedes(self.heap + child + 1, self.heap + child)
            if not precedes(self.heap + child, &run):
                break
            self.heap[i] = self.heap[child]
            i, child = child, 2 * child + 1
        self.heap[i] = run

    def take(self, size_t size, i64 before=MAX_TOTAL):
        """The next rows before a time, about `size` bytes of them, as (times, keys, counts, users)."""
        cdef size_t most = size // sizeof(Header) + 1, n = 0, taken = 0
        cdef list owners = list(self.pages.values())
        cdef Numbers times = new_numbers(most), counts = new_numbers(most)
        cdef Texts keys = new_texts(most, owners), users = new_texts(most, owners)
        cdef Run* run = self.heap
        cdef Run rival
        cdef const Header* row = NULL
        cdef const u8* at
        cdef u64 tie = 0
        cdef i64 time = MISSING
        cdef bint full = False, combine = self.combine
        with nogil:
            while self.size and run.time < before and not full:
                if run.at == run.end:
                    with gil:
                        if self.load(run):
                            owners.append(self.pages[run.number])
                        else:
                            self.size -= 1
                            run[0] = self.heap[self.size]
                    self.sift()
                    continue
                rival = Run(before - 1, <u64>-1, NULL, NULL, 0)  # the first run goes on until it passes this
                if self.size > 1 and precedes(run + 1, &rival):
                    rival = run[1]
                if self.size > 2 and precedes(run + 2, &rival):
                    rival = run[2]
                at = run.at
                while at < run.end:
                    row = <const Header*>at
                    prefetch(at + 512)
                    if (row.time > rival.time) | ((row.time == rival.time) & (row.tie > rival.tie)):
                        break
                    if (
                        combine and (row.tie == tie) & (row.time == time) and same_key(keys.spans[n - 1], row)
                        and magnitude(counts.values[n - 1]) + magnitude(row.count) <= MAX_TOTAL
                    ):
                        counts.values[n - 1] += row.count
                    elif unlikely(taken > size):
                        full = True
                        break
                    else:
                        time, tie = row.time, row.tie
                        times.values[n], counts.values[n] = time, row.count
                        keys.spans[n] = Span(at + sizeof(Header), row.key_size)
                        users.spans[n] = Span(at + sizeof(Header) + row.key_size, row.user_size)
                        taken += row_size(row.key_size + row.user_size)
                        n += 1
                    at += row_size(row.key_size + row.user_size)
                run.at = at
                row = <const Header*>at if at < run.end else row
                run.time, run.tie = row.time, row.tie
                self.sift()
        self.reached = max(self.reached, time)
        times.size = keys.size = counts.size = users.size = n
        return times, keys, counts, users

    def take_page(self, size_t size, i64 before=MAX_TOTAL):
        """The same rows as a page, and the time of the first. The page is empty if there are none."""
        cdef Numbers times, counts
        cdef Texts keys, users
        times, keys, counts, users = self.take(size, before)
        cdef size_t i, length, total = 0
        for i in range(keys.size):
            total += row_size(keys.spans[i].size + users.spans[i].size)
        page = PyBytes_FromStringAndSize(NULL, total)
        cdef char* out = PyBytes_AS_STRING(page)
        for i in range(keys.size):
            length = row_size(keys.spans[i].size + users.spans[i].size)
            memcpy(out, keys.spans[i].data - sizeof(Header), length)
            (<Header*>out).count = counts.values[i]
            out += length
        return page, times.values[0] if total else before
