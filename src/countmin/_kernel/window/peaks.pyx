"""Each key's highest bucket on each of the last days, as an upper bound. It knows the buckets that have left a ring.

A day has the highest floor of its buckets, which bounds the keys that they did not track, and a table that is raised to
what each tracked key had above that floor. A key's peak is at most the sum of the two, also after a merge.
"""

cimport cython

from ..core.native cimport MAX_TOTAL, floor_divide
from ..leaders.entries cimport key_of, upper
from ..tables.table cimport USUAL_DEPTH, Grid, Reading, Table, least, raise_cells, usual

MOST_DAYS = PLACES


@cython.final
@cython.no_gc_clear
cdef class Peaks:
    def __cinit__(self, size_t width):
        self.width, self.tables = width, tuple([Table(width, USUAL_DEPTH, True) for _ in range(PLACES)])
        for place in range(PLACES):
            self.table_at[place] = <void*>self.tables[place]

    @property
    def nbytes(self):
        """Of the days that it has."""
        return sum([table.nbytes for _, table in self.rows()])

    cdef int place_for(self, i64 day) noexcept nogil:
        """A new day takes a free place, or else the oldest day's. -1 if it is itself the oldest."""
        cdef int place, spare = 0
        for place in range(PLACES):
            if not self.days[place].traffic:
                spare = place
            elif self.days[place].number == day:
                return place
            elif self.days[spare].traffic and self.days[place].number < self.days[spare].number:
                spare = place
        if self.days[spare].traffic and self.days[spare].number > day:
            return -1
        (<Table>self.table_at[spare]).wipe()
        self.days[spare] = Day(day, DAY, -1, 0, 0)
        return spare

    cdef void take(self, Tracker bucket, i64 start) noexcept nogil:
        cdef int place = self.place_for(floor_divide(start, DAY)) if bucket.total else -1
        if place < 0:
            return
        cdef Day* day = self.days + place
        cdef Grid grid = usual(&(<Table>self.table_at[place]).grid)
        cdef Reading[USUAL_DEPTH] readings
        cdef Key key
        cdef i64 excess
        cdef size_t i
        start -= day.number * DAY
        day.first, day.last = min(day.first, start), max(day.last, start)
        day.traffic, day.floor = max(day.traffic, bucket.total), max(day.floor, bucket.floor)
        for i in range(1, bucket.store.count + 1):
            excess = upper(bucket.store.entries + i) - day.floor
            if excess > 0:
                key = key_of(bucket.store, bucket.store.entries + i)
                least(&grid, key.hash, readings)
                raise_cells(&grid, key.hash, readings, excess)

    cdef i64 bound(self, size_t place, const Key* key) noexcept nogil:
        """The peak of a key, or with NULL of all traffic."""
        if key == NULL:
            return self.days[place].traffic
        return self.days[place].floor + (<Table>self.table_at[place]).estimate(key)

    cdef void renumber(self, i64 days) noexcept nogil:
        cdef int place
        for place in range(PLACES):
            self.days[place].number -= days

    def rows(self):
        """For each day, oldest first: (number, first, last, traffic, floor), and its table."""
        cdef Day day
        found = []
        for place in range(PLACES):
            day = self.days[place]
            if day.traffic:
                found.append(((day.number, day.first, day.last, day.traffic, day.floor), self.tables[place]))
        return sorted(found)

    def add(self, tuple figures not None, Table table not None):
        """Add a row like those of `rows`.

        Where the two cover some of the same time, they may each have a share of one bucket, so their peaks add up.
        """
        cdef Day other
        other.number, other.first, other.last, other.traffic, other.floor = figures
        if table.grid.width != self.width or table.grid.depth != USUAL_DEPTH or other.traffic < 1:
            raise ValueError("these are not a day's peaks")
        cdef int place = self.place_for(other.number)
        if place < 0:
            return
        cdef Day* day = self.days + place
        cdef bint overlap = day.first <= other.last and other.first <= day.last
        if (overlap or not day.traffic) and day.traffic + other.traffic <= MAX_TOTAL:
            (<Table>self.table_at[place]).absorb(table)
            day.traffic, day.floor = day.traffic + other.traffic, day.floor + other.floor
        else:
            (<Table>self.table_at[place]).cover(table)
            day.traffic, day.floor = max(day.traffic, other.traffic), max(day.floor, other.floor)
        day.first, day.last = min(day.first, other.first), max(day.last, other.last)

    def merge(self, Peaks other not None):
        for figures, table in other.rows():
            self.add(figures, table)

    def clear(self):
        for place in range(PLACES):
            self.days[place].traffic = 0
