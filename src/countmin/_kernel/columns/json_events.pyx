"""Writes columns as the JSON Lines that the service takes, in the plain shape that it reads fastest."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy

from ..core.native cimport i64, magnitude, u8, u64, unlikely
from ..core.values cimport is_null
from .column cimport Column
from .numbers cimport Numbers, new_numbers
from .texts cimport Span, Texts

cdef enum:
    MICROSECONDS = 1000000
    LONGEST_ESCAPE = 6  # \u001f
    AROUND_TEXT = 128  # more than the names, the marks and the two numbers of one event take

cpdef enum:
    BEFORE_GROUP = 0xFF  # no text has this byte

cdef const char* HEX = "0123456789abcdef"


cdef bint is_text(Span text) noexcept nogil:
    cdef size_t i = 0, j, following
    cdef u8 lead, least, most
    while i < text.size:
        lead = text.data[i]
        i += 1
        if 0 < lead < 0x80:
            continue
        following = 1 + (lead >= 0xE0) + (lead >= 0xF0)
        if not 0xC2 <= lead <= 0xF4 or text.size - i < following:
            return False
        least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80  # below it, a shorter form exists
        most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF  # above it: surrogates, and past U+10FFFF
        for j in range(i, i + following):
            if not least <= text.data[j] <= most:
                return False
            least, most = 0x80, 0xBF
        i += following
    return True


def unfit_texts(Texts texts not None, size_t longest):
    """The positions of the values that are over `longest` bytes, are not UTF-8, or hold a NUL as UTF-16 does."""
    cdef Numbers rows = new_numbers(texts.size)
    cdef size_t i, found = 0
    with nogil:
        for i in range(texts.size):
            rows.values[found] = i
            found += texts.spans[i].size > longest or not is_text(texts.spans[i])
    rows.size = found
    return rows


# Each of these writes at `out`, and returns where it stopped.

cdef inline u8* put(u8* out, const char* text, size_t size) noexcept nogil:
    memcpy(out, text, size)
    return out + size


cdef inline u8* put_text(u8* out, Span text) noexcept nogil:
    cdef size_t i
    cdef u8 byte
    for i in range(text.size):
        byte = text.data[i]
        if unlikely(byte < 32):
            out = put(out, b"\\u00", 4)
            out[0], byte = HEX[byte >> 4], HEX[byte & 15]
            out += 1
        elif unlikely(byte == b'"' or byte == b"\\"):
            out = put(out, b"\\", 1)
        out[0] = byte
        out += 1
    return out


cdef inline u8* put_digits(u8* out, u64 number) noexcept nogil:
    cdef u8[20] digits
    cdef size_t first = 20
    while number or first == 20:
        first -= 1
        digits[first], number = 48 + number % 10, number // 10
    return put(out, <const char*>&digits[first], 20 - first)


cdef inline u8* put_seconds(u8* out, i64 time) noexcept nogil:
    cdef u64 size = magnitude(time)
    cdef u8* point = put_digits(put(out, b"-", time < 0), size // MICROSECONDS)
    if not size % MICROSECONDS:
        return point
    out = put_digits(point, MICROSECONDS + size % MICROSECONDS)  # its leading 1 keeps the place of the point
    point[0] = b"."
    while (out - 1)[0] == b"0":
        out -= 1
    return out


cdef inline u8* put_user_and_group(u8* out, Span both) noexcept nogil:
    cdef const u8* mark = <const u8*>memchr(both.data, BEFORE_GROUP, both.size)
    cdef size_t size = both.size if mark == NULL else <size_t>(mark - both.data)
    if size:
        out = put_text(put(out, b'","user":"', 10), Span(both.data, size))
    if size + 1 < both.size:
        out = put_text(put(out, b'","group":"', 11), Span(mark + 1, both.size - size - 1))
    return out


def encode_events(
    Numbers times not None, Texts keys not None, Numbers counts, Texts users, size_t start, size_t size
):
    """The rows from `start` on, until they take `size` bytes or more, and the position after the last of them.

    Times are microseconds, counts are not negative, and no text is unfit. `counts` and `users` may be None. A user may
    be followed by BEFORE_GROUP and a group.
    """
    cdef size_t n = keys.size, row, longest = 0
    cdef bint counted = counts is not None, with_users = users is not None
    if times.size != n or (counted and counts.size != n) or (with_users and users.size != n):
        raise ValueError("the columns differ in length")
    for row in range(start, n):
        longest = max(longest, keys.spans[row].size + (users.spans[row].size if with_users else 0))
    cdef u8* lines = <u8*>malloc(size + LONGEST_ESCAPE * longest + AROUND_TEXT)
    cdef u8* out = lines
    if lines == NULL:
        raise MemoryError
    row = start
    with nogil:
        while row < n and <size_t>(out - lines) < size:
            out = put_text(put(out, b'{"key":"', 8), keys.spans[row])
            if with_users and users.spans[row].size:
                out = put_user_and_group(out, users.spans[row])
            out = put_seconds(put(out, b'","time":', 9), times.values[row])
            if counted and counts.values[row] != 1:
                out = put_digits(put(out, b',"count":', 9), counts.values[row])
            out = put(out, b"}\n", 2)
            row += 1
    try:
        return PyBytes_FromStringAndSize(<char*>lines, out - lines), row
    finally:
        free(lines)


def values_of(Column column not None, null):
    """Each of the column's rows as a Python object, or `null` for a row that has no value."""
    end = object()
    while (value := column.pop_key(end)) is not end:
        yield null if column.nullable and is_null(value) else value
