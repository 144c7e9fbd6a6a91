"""A window's coarse tables: one for each span of consecutive buckets, which is a third of the window.

A rare key is in many buckets, and the errors of their tables add up. A coarse table gives it one place for a whole
span, so it errs far less. It takes every count of the span that is not among some tracker's hits. So beside its hits,
a key has at most the lesser of the coarse estimate and its buckets' bounds, in any part of the span.

A bucket's *place* is its number plus the ring's `shift`, which stays the same when the ring is dated anew.
"""

cimport cython

from ..core.native cimport floor_divide
from ..tables.table cimport COARSE_DEPTH, Table


@cython.final
@cython.no_gc_clear
cdef class CoarseTables:
    """The tables of a ring of this many buckets, in at most this many words. Spans begin `phase` places early."""

    def __cinit__(self, i64 buckets, size_t words):
        if buckets < 2:
            raise ValueError("coarse tables need at least two buckets")
        self.span = -floor_divide(1 - buckets, TABLES - 1)  # so that the window never touches more spans
        self.tables = tuple([Table(words // (TABLES * COARSE_DEPTH), COARSE_DEPTH, True) for _ in range(TABLES)])
        for i in range(TABLES):
            self.table_at[i] = <void*>self.tables[i]

    cdef i64 span_of(self, i64 place) noexcept nogil:
        return floor_divide(place + self.phase, self.span)

    cdef i64 after_span(self, i64 place) noexcept nogil:
        """The first place of the span that follows this place's."""
        return (self.span_of(place) + 1) * self.span - self.phase

    cdef void* table(self, i64 place) noexcept nogil:
        cdef i64 span = self.span_of(place)
        return self.table_at[span - floor_divide(span, TABLES) * TABLES]

    cdef void enter(self, i64 newest, i64 new_newest) noexcept nogil:
        """Empty the tables of the spans that the ring enters as it moves between these places."""
        cdef i64 place = max(self.after_span(newest), new_newest - (TABLES - 1) * self.span)
        while place <= new_newest:
            if (<Table>self.table(place)).total:
                (<Table>self.table(place)).wipe()
            place = self.after_span(place)

    def clear(self):
        self.phase = 0
        for table in self.tables:
            if table.total:
                table.clear()
