"""A column of whole numbers that a reader made: counts, times in microseconds, or the positions of rows."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ..core.key cimport Event
from ..core.native cimport floor_divide, u8, u64
from .column cimport Column

from datetime import UTC, datetime, timedelta

cdef extern from * nogil:
    const i64 LARGEST "INT64_MAX"

cdef object EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


cdef Numbers new_numbers(size_t size):
    """A column whose values are still to be written."""
    cdef Numbers numbers = Numbers.__new__(Numbers)
    numbers.values, numbers.size = <i64*>malloc((size + 1) * sizeof(i64)), size
    if numbers.values == NULL:
        raise MemoryError
    return numbers


cdef int check_rows(Numbers rows, size_t size) except -1:
    cdef size_t i
    cdef bint outside = False
    for i in range(rows.size):
        outside |= <u64>rows.values[i] >= size
    if outside:
        raise IndexError(f"a position lies outside a column of {size} rows")
    return 0


@cython.final
cdef class Numbers:
    """It never changes once it is filled. A missing value is None."""

    def __dealloc__(self):
        free(self.values)

    @staticmethod
    def of(values):
        cdef list items = list(values)
        cdef Numbers numbers = new_numbers(len(items))
        cdef size_t i
        for i in range(numbers.size):
            numbers.values[i] = MISSING if items[i] is None else <i64>items[i]
        return numbers

    @staticmethod
    def repeat(i64 value, size_t size):
        cdef Numbers numbers = new_numbers(size)
        cdef size_t i
        for i in range(size):
            numbers.values[i] = value
        return numbers

    @staticmethod
    def range(size_t start, size_t stop):
        cdef Numbers numbers = new_numbers(max(start, stop) - start)
        cdef size_t i
        for i in range(numbers.size):
            numbers.values[i] = start + i
        return numbers

    @staticmethod
    def from_bytes(const u8[::1] data):
        """From 8 bytes a value, in which the lowest value stands for a missing one."""
        cdef Numbers numbers = new_numbers(data.shape[0] // 8)
        if numbers.size:
            memcpy(numbers.values, &data[0], 8 * numbers.size)
        return numbers

    def to_bytes(self):
        return PyBytes_FromStringAndSize(<char*>self.values, 8 * self.size)

    def __len__(self):
        return self.size

    def __getitem__(self, Py_ssize_t row):
        row += self.size * (row < 0)
        if <size_t>row >= self.size:
            raise IndexError(row)
        return None if self.values[row] == MISSING else self.values[row]

    def __iter__(self):
        return map(self.__getitem__, range(self.size))

    def take(self, Numbers rows not None):
        """The values at these positions."""
        check_rows(rows, self.size)
        cdef Numbers taken = new_numbers(rows.size)
        cdef size_t i
        for i in range(rows.size):
            taken.values[i] = self.values[rows.values[i]]
        return taken

    def replace(self, Numbers rows not None, Numbers values not None):
        """A copy with other values at these positions."""
        check_rows(rows, self.size)
        if values.size != rows.size:
            raise ValueError("each position needs one value")
        cdef Numbers copy = new_numbers(self.size)
        cdef size_t i
        memcpy(copy.values, self.values, 8 * self.size)
        for i in range(rows.size):
            copy.values[rows.values[i]] = values.values[i]
        return copy

    cdef void measure(self) noexcept:
        cdef i64 lowest = LARGEST, highest = MISSING
        cdef size_t i
        if not self.measured:
            for i in range(self.size):
                lowest, highest = min(lowest, self.values[i]), max(highest, self.values[i])
            self.lowest, self.highest, self.measured = lowest, highest, True

    def blanked(self, Numbers rows not None):
        """A copy in which these rows are missing."""
        return self.replace(rows, Numbers.repeat(MISSING, rows.size))

    def missing(self):
        """How many values are missing."""
        self.measure()
        return len(self.absent()) if self.lowest == MISSING else 0

    def present(self):
        """The positions of the values that are not missing."""
        return self.other_than(MISSING)

    def absent(self):
        return self.between(MISSING, MISSING)

    def other_than(self, i64 value):
        """The positions of the other values, missing ones too."""
        cdef Numbers rows = new_numbers(self.size)
        cdef size_t i, found = 0
        for i in range(self.size):
            rows.values[found] = i
            found += self.values[i] != value
        rows.size = found
        return rows

    def between(self, i64 least=MISSING + 1, i64 most=LARGEST):
        """The positions of the values from `least` to `most`."""
        if self.measured and (least > self.highest or most < self.lowest):
            return new_numbers(0)
        cdef Numbers rows = new_numbers(self.size)
        cdef size_t i, found = 0
        for i in range(self.size):
            rows.values[found] = i
            found += (least <= self.values[i]) & (self.values[i] <= most)
        rows.size = found
        return rows

    def extremes(self):
        """The least and the greatest value, or None if there is none."""
        self.measure()
        if self.highest == MISSING:
            return None
        return self.take(self.present()).extremes() if self.lowest == MISSING else (self.lowest, self.highest)

    def plus(self, other):
        """The sums with one number, or with a column. A sum with a missing value is missing."""
        cdef Numbers terms = other if isinstance(other, Numbers) else Numbers.repeat(other, self.size)
        if terms.size != self.size:
            raise ValueError("the columns differ in length")
        cdef Numbers sums = new_numbers(self.size)
        cdef size_t i
        cdef i64 a, b
        for i in range(self.size):
            a, b = self.values[i], terms.values[i]
            sums.values[i] = MISSING if a == MISSING or b == MISSING else <i64>(<u64>a + <u64>b)
        return sums

    def scaled(self, i64 factor):
        """The products with a positive number, or None if one would be too large. A missing value stays so."""
        span = self.extremes()
        if factor < 1 or span and max(-span[0], span[1]) > LARGEST // factor:
            return None
        cdef Numbers products = new_numbers(self.size)
        cdef size_t i
        for i in range(self.size):
            products.values[i] = MISSING if self.values[i] == MISSING else self.values[i] * factor
        return products

    def runs(self, i64 length):
        """Cut the column where its values change from one multiple of `length` to another.

        Return the multiple that each run's values round down to, and each row's run.
        """
        if length < 1:
            raise ValueError("a length is at least 1")
        cdef Numbers starts = new_numbers(self.size), numbers = new_numbers(self.size)
        cdef size_t i, found = 0
        cdef i64 value, start = 0
        for i in range(self.size):
            value = self.values[i]
            if not found or start == MISSING or <u64>value - <u64>start >= <u64>length:
                start = MISSING if value < MISSING + length else floor_divide(value, length) * length
                starts.values[found] = start
                found += 1
            numbers.values[i] = found - 1
        starts.size = found
        return starts, numbers

    def as_counts(self):
        """A cursor for one `update` of a sketch. No value may be missing."""
        return NumberCursor(self, False)

    def as_times(self):
        return NumberCursor(self, True)


@cython.final
@cython.internal
cdef class NumberCursor(Column):
    cdef Numbers numbers
    cdef size_t row
    cdef bint are_times

    def __cinit__(self, Numbers numbers not None, bint are_times):
        self.numbers, self.are_times, self.batched = numbers, are_times, True

    cdef size_t available(self) noexcept nogil:
        return self.numbers.size - self.row

    cdef size_t read_counts(self, Event* events, size_t n) noexcept nogil:
        cdef const i64* values = self.numbers.values + self.row
        cdef size_t i
        for i in range(n):
            events[i].count = values[i]
        return n

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef const i64* values = self.numbers.values + self.row
        cdef size_t i
        for i in range(n):
            events[i].time = values[i]
        return n

    cdef void advance(self, size_t n) noexcept nogil:
        self.row += n

    cdef object pop(self, object end):
        if self.row == self.numbers.size:
            return end
        self.row += 1
        value = self.numbers.values[self.row - 1]
        return EPOCH + timedelta(microseconds=value) if self.are_times else value
