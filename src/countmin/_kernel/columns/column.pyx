"""A cursor over the keys, counts or times of a batch, and its forms for Python objects."""

cimport cython
from cpython.object cimport PyObject

from ..core.native cimport i64, prefetch, u8
from ..core.values cimport Scratch, borrow_key, borrow_whole, is_null, seconds_to_time, to_time


cdef extern from "Python.h" nogil:
    Py_ssize_t PySequence_Fast_GET_SIZE(PyObject*)
    PyObject** PySequence_Fast_ITEMS(PyObject*)
    bint PyFloat_CheckExact(PyObject*)
    double PyFloat_AS_DOUBLE(PyObject*)
    PyObject* NONE "Py_None"

cdef enum:
    LOOKAHEAD = 64  # how many items ahead a list's objects are fetched
    SCRATCH_BYTES = 16384

cdef object END = object()


cdef class Column:
    """Rows are read in batches while they are plain, and one at a time through `pop` where they are not.

    Each `read_*` fills one field of up to `n` events, no more than are `available`. It stops before a row that it
    cannot take, returns how many it took, and does not advance. So every error is worded once, for Python objects.
    """

    def __cinit__(self):
        self.exact_floats = 2.0 ** 53

    cdef size_t available(self) noexcept nogil:
        """How many rows the next read may ask for: 0 at the end."""
        return 0

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        return 0

    cdef bint read_hashes(self, u64* hashes, size_t n, u64 seed) noexcept nogil:
        """A short cut: hash `n` texts of four bytes or more as items.pxd says. False leaves all to `read_keys`."""
        return False

    cdef size_t read_counts(self, Event* events, size_t n) noexcept nogil:
        return 0

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        return 0

    cdef void advance(self, size_t n) noexcept nogil:
        pass

    cdef object pop(self, object end):
        """The next row as a Python object, or `end`."""
        return end

    @cython.final
    cdef object pop_key(self, object end):
        """A column's whole floats are integer keys, unless they may have been rounded."""
        key = self.pop(end)
        if self.nullable and isinstance(key, float) and key.is_integer() and abs(key) < self.exact_floats:
            return int(key)
        return key

    def added_up(self):
        """Return the entries of a column's dictionaries of text, and the number of rows of each, as two columns.

        None if the column has no such dictionaries, or fewer than two rows for each entry.
        """
        return None

    def values(self, null):
        """Yield each further row as a Python object, or `null` for one that has no value."""
        while (value := self.pop_key(END)) is not END:
            yield null if self.nullable and is_null(value) else value

    def has_more(self):
        """Whether a row was left. It is consumed."""
        return self.pop(END) is not END

    def take_keys(self, size_t n):
        """Up to `n` more keys that are not null."""
        keys = []
        while <size_t>len(keys) < n and (key := self.pop_key(END)) is not END:
            if not (self.nullable and is_null(key)):
                keys.append(key)
        return keys


@cython.final
cdef class Iterated(Column):
    """Any iterable. Each item is counted before the next is asked for, so a generator may consult the sketch."""

    cdef object iterator

    def __cinit__(self, items, bint nullable):
        self.iterator = iter(items)
        self.nullable = nullable

    cdef object pop(self, object end):
        return next(self.iterator, end)


@cython.final
cdef class Listed(Column):
    """Lists or tuples, one after another. Sizes are read afresh each time: other code may change a list meanwhile."""

    cdef object items, parts
    cdef size_t row
    cdef u8[SCRATCH_BYTES] text

    def __cinit__(self, parts, bint nullable):
        self.items, self.parts = (), iter(parts)
        self.nullable = nullable
        self.batched = self.needs_gil = True

    cdef size_t available(self) noexcept nogil:
        return max(0, PySequence_Fast_GET_SIZE(<PyObject*>self.items) - <Py_ssize_t>self.row)

    cdef PyObject** rest(self) noexcept nogil:
        return PySequence_Fast_ITEMS(<PyObject*>self.items) + self.row

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        cdef Scratch scratch = Scratch(&self.text[0], &self.text[SCRATCH_BYTES])
        cdef PyObject** items = self.rest()
        cdef size_t i, left = self.available()
        cdef size_t ahead = LOOKAHEAD if left >= n + LOOKAHEAD else 0
        n = min(n, left)
        self.met_null = False
        for i in range(n):
            prefetch(<char*>items[i + ahead] + 8)
            prefetch(<char*>items[i + ahead] + 56)  # a short string often ends in the next cache line
            if borrow_key(items[i], &events[i].key, &scratch, seed) != kind:
                if items[i] != NONE or not self.nullable:
                    return i
                events[i].key.size = NULL_SIZE
                self.met_null = True
        return n

    cdef size_t read_counts(self, Event* events, size_t n) noexcept nogil:
        cdef PyObject** items = self.rest()
        cdef size_t i
        n = min(n, self.available())
        for i in range(n):
            if not borrow_whole(items[i], &events[i].count):
                return i
        return n

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef PyObject** items = self.rest()
        cdef size_t i
        cdef i64 whole
        cdef double seconds
        for i in range(n):
            if PyFloat_CheckExact(items[i]):
                seconds = PyFloat_AS_DOUBLE(items[i])
            elif borrow_whole(items[i], &whole):
                seconds = whole
            else:
                return i
            if not seconds_to_time(seconds, &events[i].time):
                return i
        return n

    cdef void advance(self, size_t n) noexcept nogil:
        self.row += n

    cdef object pop(self, object end):
        while not self.available():
            part = next(self.parts, None)
            if type(part) is not list and type(part) is not tuple:
                return end
            self.items, self.row = part, 0
        self.row += 1
        return self.items[self.row - 1]


@cython.final
cdef class OneTime(Column):
    """The same time for every row, without end."""

    cdef object at
    cdef i64 time

    def __cinit__(self, at):
        self.at = at
        self.time = to_time(at)
        self.batched = True

    cdef size_t available(self) noexcept nogil:
        return NULL_SIZE

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef size_t i
        for i in range(n):
            events[i].time = self.time
        return n

    cdef object pop(self, object end):
        return self.at
