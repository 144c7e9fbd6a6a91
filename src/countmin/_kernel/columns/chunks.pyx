"""Columns that lie in memory as arrays, read in place and without the GIL."""

cimport cython
from libc.math cimport fabs, floor
from libc.stdlib cimport free
from libc.string cimport memcpy

from .column cimport NULL_SIZE
from .numbers cimport Numbers
from ..core.hash cimport hash_4_to_8, hash_9_to_16, hash_long
from ..core.key cimport INTEGER, SHORT, TEXT, Event, Kind, is_usual, set_integer, set_text, set_usual_text
from ..core.native cimport allocate_or_raise, floor_divide, i128, read32, read64, swap64, u64
from ..core.values cimport EARLIEST_SECOND, LATEST_SECOND, MICROSECONDS, NO_TIME, seconds_to_time

from datetime import UTC, datetime, timedelta

cdef enum Row:
    PRESENT
    ABSENT
    ODD  # left to `pop`, whose caller words the error

cdef struct Whole:
    u64 bits
    bint negative

cdef object EPOCH = datetime(1970, 1, 1)
cdef i64 QUARTER_HOUR = 900 * MICROSECONDS


cdef inline u64 raw_bits(const Chunk* chunk, size_t row) noexcept nogil:
    cdef const u8* value = chunk.values + <Py_ssize_t>row * chunk.stride
    cdef u64 bits
    if chunk.width == 8:
        bits = read64(value)
    elif chunk.width == 4:
        bits = read32(value)
    else:
        bits = value[0] | value[1] << 8 if chunk.width == 2 else value[0]
    cdef int unused = 64 - 8 * chunk.width
    if chunk.swapped:
        bits = swap64(bits) >> unused
    return <u64>(<i64>(bits << unused) >> unused) if chunk.layout == SIGNED else bits


cdef inline double raw_float(const Chunk* chunk, size_t row) noexcept nogil:
    cdef u64 bits = raw_bits(chunk, row)
    cdef float single
    cdef double value
    memcpy(&single, &bits, 4)
    memcpy(&value, &bits, 8)
    return value if chunk.width == 8 else <double>single


cdef inline bint is_absent(const Chunk* chunk, size_t row) noexcept nogil:
    cdef size_t bit = chunk.first_bit + row
    return chunk.layout == NULLS or chunk.validity != NULL and not chunk.validity[bit >> 3] >> (bit & 7) & 1


cdef inline Row resolve(const Chunk** chunk, size_t* row) noexcept nogil:
    """Follow a dictionary index to its value, and say whether there is one."""
    if chunk[0].dictionary != NULL and not is_absent(chunk[0], row[0]):
        row[0] = raw_bits(chunk[0], row[0])
        chunk[0] = chunk[0].dictionary
        if row[0] >= chunk[0].length:
            return ODD
    if is_absent(chunk[0], row[0]):
        return ABSENT
    cdef double value = raw_float(chunk[0], row[0]) if chunk[0].layout == FLOAT else 0
    return PRESENT if value == value else ABSENT


cdef inline bint read_whole(const Chunk* chunk, size_t row, Whole* whole) noexcept nogil:
    cdef double value
    if chunk.layout == FLOAT:
        value = raw_float(chunk, row)
        if value != floor(value) or not -2.0 ** 63 <= value < 2.0 ** 64:
            return False
        whole.negative = value < 0
        whole.bits = <u64><i64>value if whole.negative else <u64>value
        return True
    if chunk.layout > FLOAT:
        return False
    whole.bits = raw_bits(chunk, row)
    whole.negative = chunk.layout == SIGNED and <i64>whole.bits < 0
    return True


cdef inline double exact_floats(const Chunk* chunk) noexcept nogil:
    return 2.0 ** 53 if chunk.width == 8 else 2.0 ** 24


cdef inline bint read_integer_key(const Chunk* chunk, size_t row, Whole* whole) noexcept nogil:
    if chunk.layout == FLOAT and fabs(raw_float(chunk, row)) >= exact_floats(chunk):
        return False
    return read_whole(chunk, row, whole)


cdef inline const u8* read_text(const Chunk* chunk, size_t row, size_t* size) noexcept nogil:
    cdef const u8* value = chunk.values + row * chunk.width
    cdef size_t start
    if chunk.layout == OFFSETS:
        start = read32(value) if chunk.width == 4 else read64(value)
        size[0] = (read32(value + 4) if chunk.width == 4 else read64(value + 8)) - start
        return chunk.text[0] + start
    if chunk.layout == VIEWS:
        size[0] = read32(value)
        return value + 4 if size[0] <= 12 else chunk.text[read32(value + 8)] + read32(value + 12)
    size[0] = chunk.width
    return value


cdef inline void read_plain_text(Chunk chunk, size_t row, Event* events, size_t n, u64 seed) noexcept nogil:
    cdef const u8* data
    cdef size_t i = 0, size
    while i < n:
        data = read_text(&chunk, row + i, &size)
        while is_usual(size) and i < n - 1:
            set_usual_text(&events[i].key, data, size, seed)
            i += 1
            data = read_text(&chunk, row + i, &size)
        set_text(&events[i].key, data, size, seed)
        i += 1


cdef void read_any_plain_text(const Chunk* source, size_t row, Event* events, size_t n, u64 seed) noexcept nogil:
    cdef Chunk chunk = source[0]
    if chunk.layout == OFFSETS and chunk.width == 4:  # the same call: here the compiler knows the layout
        read_plain_text(chunk, row, events, n, seed)
    else:
        read_plain_text(chunk, row, events, n, seed)


cdef inline bint hash_plain_text(Chunk chunk, size_t row, u64* hashes, size_t n, u64 seed) noexcept nogil:
    """Users' ids mostly have one length, so unlike `set_text` this branches on it, and works out only one hash."""
    cdef const u8* data
    cdef size_t i, size
    for i in range(n):
        data = read_text(&chunk, row + i, &size)
        if 8 < size <= SHORT:
            hashes[i] = hash_9_to_16(read64(data), read64(data + size - 8), size, seed)
        elif size > SHORT:
            hashes[i] = hash_long(data, size, seed)
        elif size >= 4:
            hashes[i] = hash_4_to_8(read32(data), read32(data + size - 4) << 32, size, seed)
        else:
            return False
        hashes[i] += hashes[i] == 0
    return True


cdef void read_plain_words(const Chunk* source, size_t row, Event* events, size_t n, u64 seed) noexcept nogil:
    cdef Chunk chunk = source[0]
    cdef u64 bits
    cdef size_t i
    for i in range(n):
        bits = read64(chunk.values + <Py_ssize_t>(row + i) * chunk.stride)
        set_integer(&events[i].key, bits, chunk.layout == SIGNED and <i64>bits < 0, seed)


cdef inline bint is_plain(const Chunk* chunk) noexcept nogil:
    return chunk.validity == NULL and chunk.dictionary == NULL and not chunk.swapped


cdef inline bint is_plain_int64(const Chunk* chunk) noexcept nogil:
    return is_plain(chunk) and chunk.layout == SIGNED and chunk.width == 8


cdef void read_plain_counts(const Chunk* source, size_t row, Event* events, size_t n) noexcept nogil:
    cdef Chunk chunk = source[0]
    cdef size_t i
    for i in range(n):
        events[i].count = <i64>read64(chunk.values + <Py_ssize_t>(row + i) * chunk.stride)


cdef size_t read_plain_times(const Chunk* source, size_t row, Event* events, size_t n, i64 tick) noexcept nogil:
    """Times in units of `tick` nanoseconds, up to the first before 1970 or past the calendar. Return how many."""
    cdef Chunk chunk = source[0]
    cdef u64 value, scale = tick // 1000
    cdef u64 latest = <u64>(LATEST_SECOND * MICROSECONDS) // scale if scale else <u64>-1 >> 1
    cdef size_t i
    for i in range(n):
        value = read64(chunk.values + <Py_ssize_t>(row + i) * chunk.stride)
        if value > latest:
            return i
        events[i].time = value * scale if scale else value // 1000
    return n


cdef inline bint tally_codes(Chunk chunk, i64* tallies) noexcept nogil:
    """Count the rows of each entry of a chunk's dictionary. False if some row points outside it."""
    cdef size_t row, code, entries = chunk.dictionary.length
    for row in range(chunk.length):
        if not is_absent(&chunk, row):
            code = raw_bits(&chunk, row)
            if code >= entries:
                return False
            tallies[code] += 1
    return True


cdef class Chunked(Column):
    """Subclasses describe the chunks and keep their memory alive."""

    def __cinit__(self):
        self.batched = self.nullable = True
        for i in range(ZONE_CACHE):
            self.quarter_hours[i] = NO_TIME

    def __dealloc__(self):
        free(self.chunks)

    def __len__(self):
        return sum([self.chunks[i].length for i in range(self.count)])

    def added_up(self):
        cdef size_t i, entries = 0
        cdef bint sound = True
        for i in range(self.count):
            if self.chunks[i].dictionary == NULL or self.chunks[i].dictionary.layout <= FLOAT:
                return None
            entries += self.chunks[i].dictionary.length
        if not 0 < 2 * entries <= <size_t>len(self):
            return None
        cdef Numbers tallies = Numbers.repeat(0, entries)
        cdef i64* next_tallies = tallies.values
        with nogil:
            for i in range(self.count):
                sound &= tally_codes(self.chunks[i], next_tallies)
                next_tallies += self.chunks[i].dictionary.length
        return (DictionaryEntries(self), tallies.as_counts()) if sound else None

    cdef size_t available(self) noexcept nogil:
        while self.current < self.count and self.row == self.chunks[self.current].length:
            self.current += 1
            self.row = 0
        return self.chunks[self.current].length - self.row if self.current < self.count else 0

    cdef void advance(self, size_t n) noexcept nogil:
        self.row += n

    cdef size_t read_keys(self, Event* events, size_t n, Kind kind, u64 seed) noexcept nogil:
        cdef const Chunk* chunk = &self.chunks[self.current]
        cdef const u8* data
        cdef size_t i, row, size
        cdef Whole whole
        cdef Row state
        if self.tick:
            return 0
        self.met_null = False
        if is_plain(chunk):
            if kind == TEXT and chunk.layout > FLOAT:
                read_any_plain_text(chunk, self.row, events, n, seed)
                return n
            if kind == INTEGER and chunk.layout in (SIGNED, UNSIGNED) and chunk.width == 8:
                read_plain_words(chunk, self.row, events, n, seed)
                return n
        for i in range(n):
            chunk, row = &self.chunks[self.current], self.row + i
            state = resolve(&chunk, &row)
            if state == ABSENT:
                events[i].key.size = NULL_SIZE
                self.met_null = True
            elif state == PRESENT and kind == TEXT and chunk.layout > FLOAT:
                data = read_text(chunk, row, &size)
                set_text(&events[i].key, data, size, seed)
            elif state == PRESENT and kind == INTEGER and read_integer_key(chunk, row, &whole):
                set_integer(&events[i].key, whole.bits, whole.negative, seed)
            else:
                return i
        return n

    cdef bint read_hashes(self, u64* hashes, size_t n, u64 seed) noexcept nogil:
        cdef Chunk chunk = self.chunks[self.current]
        if self.tick or not is_plain(&chunk) or chunk.layout <= FLOAT:
            return False
        if chunk.layout == OFFSETS and chunk.width == 4:  # the same call: here the compiler knows the layout
            return hash_plain_text(chunk, self.row, hashes, n, seed)
        return hash_plain_text(chunk, self.row, hashes, n, seed)

    cdef size_t read_counts(self, Event* events, size_t n) noexcept nogil:
        cdef const Chunk* chunk
        cdef size_t i, row
        cdef Whole whole
        cdef Row state
        if is_plain_int64(&self.chunks[self.current]) and not self.tick:
            read_plain_counts(&self.chunks[self.current], self.row, events, n)
            return n
        for i in range(n):
            chunk, row = &self.chunks[self.current], self.row + i
            state = resolve(&chunk, &row)
            if state == ABSENT:
                events[i].count = 0
            elif state == ODD or self.tick or not read_whole(chunk, row, &whole):
                return i
            elif whole.negative != (<i64>whole.bits < 0):
                return i
            else:
                events[i].count = whole.bits
        return n

    cdef size_t read_times(self, Event* events, size_t n) noexcept nogil:
        cdef const Chunk* chunk = &self.chunks[self.current]
        cdef size_t i, row, plain = 0
        cdef Row state
        if is_plain_int64(chunk) and not self.is_local:
            plain = read_plain_times(chunk, self.row, events, n, self.tick or 1000 * MICROSECONDS)
        for i in range(plain, n):
            chunk, row = &self.chunks[self.current], self.row + i
            state = resolve(&chunk, &row)
            if state == ABSENT:
                events[i].time = NO_TIME
            elif state == ODD or not self.read_time(chunk, row, &events[i].time):
                return i
        return n

    cdef bint read_time(self, const Chunk* chunk, size_t row, i64* time) noexcept nogil:
        cdef Whole whole
        cdef i128 exact
        if chunk.layout == FLOAT:
            return seconds_to_time(raw_float(chunk, row), time)
        if not read_whole(chunk, row, &whole):
            return False
        exact = <i128><i64>whole.bits if whole.negative else <i128>whole.bits
        if self.tick and <i64>whole.bits == NO_TIME:  # NumPy's "not a time"
            time[0] = NO_TIME
            return True
        if self.tick == 1:
            exact = floor_divide(<i64>exact, 1000)
        else:
            exact *= self.tick // 1000 if self.tick else MICROSECONDS
        if exact < EARLIEST_SECOND * MICROSECONDS or (exact > LATEST_SECOND * MICROSECONDS and not self.tick):
            return False
        time[0] = <i64>min(exact, <i128>(LATEST_SECOND * MICROSECONDS))
        if self.is_local:
            time[0] = self.from_local(time[0])
        return True

    cdef i64 from_local(self, i64 time) noexcept nogil:
        """Ask `datetime` for the zone's offset once for each quarter of an hour: zones change on those."""
        cdef i64 quarter = floor_divide(time, QUARTER_HOUR)
        cdef size_t place = <u64>quarter % ZONE_CACHE
        if self.quarter_hours[place] != quarter:
            with gil:
                seconds = (EPOCH + timedelta(minutes=15 * quarter)).replace(tzinfo=self.zone).timestamp()
                self.zone_offsets[place] = <i64>seconds * MICROSECONDS - quarter * QUARTER_HOUR
            self.quarter_hours[place] = quarter
        return time + self.zone_offsets[place]

    cdef object pop(self, object end):
        if not self.available():
            return end
        cdef const Chunk* chunk = &self.chunks[self.current]
        cdef size_t size, row = self.row
        cdef Row state = resolve(&chunk, &row)
        cdef const u8* data
        cdef i64 time
        self.row += 1
        if state == ODD:
            raise ValueError(f"a dictionary column points to entry {<i64>row} of its {chunk.length}")
        if state == ABSENT:
            return None
        if self.tick:
            if not self.read_time(chunk, row, &time):
                return datetime.min.replace(tzinfo=UTC)
            return None if time == NO_TIME else EPOCH.replace(tzinfo=UTC) + timedelta(microseconds=time)
        if chunk.layout > FLOAT:
            data = read_text(chunk, row, &size)
            return (<const char*>data)[:size].decode("utf-8", "surrogateescape")
        if chunk.layout == FLOAT:
            self.exact_floats = exact_floats(chunk)
            return raw_float(chunk, row)
        if chunk.layout == SIGNED:
            return <i64>raw_bits(chunk, row)
        return raw_bits(chunk, row)


@cython.final
@cython.internal
cdef class DictionaryEntries(Chunked):
    """The entries of another column's dictionaries, one dictionary after another."""

    cdef Chunked owner

    def __cinit__(self, Chunked owner not None):
        self.owner = owner
        self.chunks = <Chunk*>allocate_or_raise(owner.count * sizeof(Chunk))
        self.count = owner.count
        for i in range(owner.count):
            self.chunks[i] = owner.chunks[i].dictionary[0]
