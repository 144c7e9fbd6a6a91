"""A column of text that a reader made. It points into the block that was read, and copies none of it."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from libc.stdint cimport int32_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy

from ..core.key cimport BATCH, SHORT, TEXT, Event, Key, Kind, is_usual, key_bytes, set_text, set_usual_text
from ..core.native cimport leading_zeros, u64, unlikely
from .column cimport NULL_SIZE, Column
from .numbers cimport Numbers, check_rows, new_numbers


cdef Texts new_texts(size_t size, object owner):
    """A column whose spans are still to be written."""
    cdef Texts texts = Texts.__new__(Texts)
    texts.spans, texts.size, texts.owner = <Span*>malloc((size + 1) * sizeof(Span)), size, owner
    if texts.spans == NULL:
        raise MemoryError
    return texts


cdef Texts take_texts(Column keys, size_t most_rows, size_t most_bytes):
    """Copy a column's next keys, up to the first that is no plain text or does not fit. A null becomes missing."""
    most_rows = min(most_rows, keys.available())
    if not most_rows:
        return new_texts(0, None)
    cdef Texts texts = new_texts(most_rows, PyBytes_FromStringAndSize(NULL, most_bytes + SHORT))
    cdef u8* out = <u8*>PyBytes_AS_STRING(texts.owner)
    cdef const u8* end = out + most_bytes
    cdef Event[BATCH] events
    cdef size_t i, size, n = 1, taken = 0
    while n and taken < most_rows:
        n = keys.read_keys(events, min(<size_t>BATCH, most_rows - taken, keys.available()), TEXT, 0)
        for i in range(n):
            size = 0 if events[i].key.size == NULL_SIZE else events[i].key.size
            if size > <size_t>(end - out):
                n = i
                break
            if size > SHORT:
                memcpy(out, events[i].key.data, size)
            elif size:
                key_bytes(&events[i].key, out)
            texts.spans[taken + i] = Span(out, size)
            out += size
        keys.advance(n)
        taken += n
    texts.size = taken
    return texts


cdef Numbers rows_where(Texts texts, bint present):
    cdef Numbers rows = new_numbers(texts.size)
    cdef size_t i, found = 0
    for i in range(texts.size):
        rows.values[found] = i
        found += (texts.spans[i].size != 0) == present
    rows.size = found
    return rows


@cython.final
cdef class Texts:
    """It never changes once it is filled. Values are bytes, and an empty one is missing."""

    def __dealloc__(self):
        free(self.spans)

    @staticmethod
    def of(values):
        """From bytes, or None for a missing value."""
        cdef list items = list(values)
        cdef Texts texts = new_texts(len(items), items)
        cdef size_t i
        cdef bytes item
        for i in range(texts.size):
            item = items[i] or b""
            texts.spans[i] = Span(<u8*>PyBytes_AS_STRING(item), PyBytes_GET_SIZE(item))
        return texts

    @staticmethod
    def repeat(bytes value, size_t size):
        """One value, or None for a missing one, `size` times."""
        return Texts.of([value]).take(Numbers.repeat(0, size))

    @staticmethod
    def unpack(const int32_t[::1] offsets, const u8[::1] data):
        """From Arrow's layout: value i is `data[offsets[i]:offsets[i + 1]]`."""
        cdef Texts texts = new_texts(max(0, offsets.shape[0] - 1), data)
        cdef const u8* text = &data[0] if data.shape[0] else <const u8*>b""
        cdef size_t i
        for i in range(texts.size):
            if unlikely(not 0 <= offsets[i] <= offsets[i + 1] <= data.shape[0]):
                raise ValueError(f"value {i} lies outside the data")
            texts.spans[i] = Span(text + offsets[i], offsets[i + 1] - offsets[i])
        return texts

    @staticmethod
    def from_codes(Texts entries not None, const int32_t[::1] codes):
        """From a dictionary: value i is `entries[codes[i]]`. A sketch can count each entry once for all its rows."""
        cdef Texts texts = new_texts(codes.shape[0], entries.owner)
        cdef Numbers tallies = Numbers.repeat(0, entries.size)
        cdef size_t code, i = 0
        with nogil:
            while i < texts.size and <size_t>codes[i] < entries.size:
                code = codes[i]
                texts.spans[i] = entries.spans[code]
                tallies.values[code] += 1
                i += 1
        if i < texts.size:
            raise IndexError(f"a row points to entry {codes[i]} of a dictionary of {entries.size}")
        texts.entries = entries
        texts.tallies = tallies
        texts.none_missing = not entries.missing()
        return texts

    def pack(self):
        """The offsets and the data that `unpack` takes."""
        cdef size_t i, total = 0
        for i in range(self.size):
            total += self.spans[i].size
        if total >> 31:
            raise OverflowError("a column holds less than 2 GiB")
        offsets, data = PyBytes_FromStringAndSize(NULL, 4 * self.size + 4), PyBytes_FromStringAndSize(NULL, total)
        cdef int32_t* ends = <int32_t*>PyBytes_AS_STRING(offsets)
        cdef char* text = PyBytes_AS_STRING(data)
        with nogil:
            ends[0] = 0
            for i in range(self.size):
                if self.spans[i].size:
                    memcpy(text + ends[i], self.spans[i].data, self.spans[i].size)
                ends[i + 1] = ends[i] + self.spans[i].size
        return offsets, data

    def as_lines(self):
        """The values, each with a line feed after it."""
        cdef size_t i, total = self.size
        for i in range(self.size):
            total += self.spans[i].size
        lines = PyBytes_FromStringAndSize(NULL, total)
        cdef char* text = PyBytes_AS_STRING(lines)
        for i in range(self.size):
            if self.spans[i].size:
                memcpy(text, self.spans[i].data, self.spans[i].size)
            text[self.spans[i].size] = b"\n"
            text += self.spans[i].size + 1
        return lines

    def __len__(self):
        return self.size

    def __getitem__(self, Py_ssize_t row):
        row += self.size * (row < 0)
        if <size_t>row >= self.size:
            raise IndexError(row)
        return self.spans[row].data[:self.spans[row].size] if self.spans[row].size else b""

    def __iter__(self):
        return map(self.__getitem__, range(self.size))

    def take(self, Numbers rows not None):
        """The values at these positions."""
        check_rows(rows, self.size)
        cdef Texts taken = new_texts(rows.size, self.owner)
        cdef size_t i
        for i in range(rows.size):
            taken.spans[i] = self.spans[rows.values[i]]
        return taken

    def replace(self, Numbers rows not None, Texts values not None):
        """A copy with other values at these positions."""
        check_rows(rows, self.size)
        if values.size != rows.size:
            raise ValueError("each position needs one value")
        cdef Texts copy = new_texts(self.size, (self.owner, values.owner))
        cdef size_t i
        memcpy(copy.spans, self.spans, self.size * sizeof(Span))
        for i in range(rows.size):
            copy.spans[rows.values[i]] = values.spans[i]
        return copy

    def missing(self):
        """How many values are missing."""
        cdef size_t i, count = 0
        for i in range(0 if self.none_missing else self.size):
            count += self.spans[i].size == 0
        self.none_missing = not count
        return count

    def present(self):
        """The positions of the values that are not missing."""
        return rows_where(self, True)

    def absent(self):
        return rows_where(self, False)

    def distinct(self):
        """Each value once, in the order of first appearance, and each row's position among them."""
        cdef Texts values = new_texts(self.size, self.owner)
        cdef Numbers codes = new_numbers(self.size)
        cdef size_t i, slot, found = 0, mask = <size_t>-1 >> leading_zeros(2 * self.size | 1)
        cdef Numbers slots = Numbers.repeat(-1, mask + 1)
        cdef Span span, other
        cdef Key key
        with nogil:
            for i in range(self.size):
                span = self.spans[i]
                set_text(&key, span.data, span.size, 0)
                slot = key.hash & mask
                while slots.values[slot] >= 0:
                    other = values.spans[slots.values[slot]]
                    if other.size == span.size and (not span.size or not memcmp(other.data, span.data, span.size)):
                        break
                    slot = (slot + 1) & mask
                else:
                    slots.values[slot], values.spans[found] = found, span
                    found += 1
                codes.values[i] = slots.values[slot]
        values.size = found
        return values, codes

    def as_keys(self):
        """A cursor for one `update` of a sketch. A missing value is a null row."""
        return TextCursor(self)


@cython.final
@cython.internal
cdef class TextCursor(Column):
    cdef Texts texts
    cdef size_t row

    def __cinit__(self, Texts texts not None):
        self.texts = texts
        self.batched = self.nullable = True

    def added_up(self):
        if self.texts.entries is None:
            return None
        return self.texts.entries.as_keys(), self.texts.tallies.as_counts()

    cdef size_t available(self) noexcept nogil:
        return self.texts.size - self.row

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        cdef const Span* spans = self.texts.spans + self.row
        cdef size_t i = 0
        if kind != TEXT:
            return 0
        self.met_null = False
        while i < n:
            while is_usual(spans[i].size) and i < n - 1:
                set_usual_text(&events[i].key, spans[i].data, spans[i].size, seed)
                i += 1
            if unlikely(spans[i].size == 0):
                events[i].key.size = NULL_SIZE
                self.met_null = True
            else:
                set_text(&events[i].key, spans[i].data, spans[i].size, seed)
            i += 1
        return n

    cdef void advance(self, size_t n) noexcept nogil:
        self.row += n

    cdef object pop(self, object end):
        if self.row == self.texts.size:
            return end
        self.row += 1
        return self.texts[self.row - 1].decode("utf-8", "surrogateescape") or None
