"""Writes columns as the JSON Lines that the service takes, in the plain shape that it reads fastest."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport free, malloc
from libc.string cimport memchr, memcpy

from ..core.key cimport BATCH, INTEGER, TEXT, Event, integer_bits, is_negative, key_bytes
from ..core.native cimport i64, magnitude, u8, u64, unlikely
from .column cimport NULL_SIZE, Column
from .numbers cimport Numbers, new_numbers
from .texts cimport Span, Texts

cdef enum:
    MICROSECONDS = 1000000
    LONGEST_ESCAPE = 6  # \u001f
    AROUND_TEXT = 128  # more than the names, the marks and the two numbers of one event take
    ENOUGH = 256 << 10  # bytes of lines, after which no further row is taken, so that they fit in a post
    SPELLED = 24  # room for a short key, or for an integer's digits

cpdef enum:
    BEFORE_GROUP = 0xFF  # no text has this byte

cdef const char* HEX = "0123456789abcdef"

cdef struct Line:
    Span key, user, group  # an empty user or group is left out
    i64 time, count
    bint is_local  # whether the time is a clock's reading, which is written as the client's ClockTime

cdef struct Limits:  # the most that a plain row has
    size_t key_size, group_size
    i64 count, time

cdef struct Spans:  # some rows of a column as text
    Span[BATCH] spans
    u8[BATCH][SPELLED] spelled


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


cdef inline u8* put_line(u8* out, const Line* line) noexcept nogil:
    out = put_text(put(out, b'{"key":"', 8), line.key)
    if line.user.size:
        out = put_text(put(out, b'","user":"', 10), line.user)
    if line.group.size:
        out = put_text(put(out, b'","group":"', 11), line.group)
    out = put(out, b'","time":', 9)
    if line.is_local:
        out = put(put_seconds(put(out, b"[", 1), line.time), b",0]", 3)
    else:
        out = put_seconds(out, line.time)
    if line.count != 1:
        out = put_digits(put(out, b',"count":', 9), line.count)
    return put(out, b"}\n", 2)


cdef inline void set_user_and_group(Line* line, Span both) noexcept nogil:
    cdef const u8* mark = <const u8*>memchr(both.data, BEFORE_GROUP, both.size) if both.size else NULL
    if mark == NULL:
        line.user, line.group = both, Span(NULL, 0)
    else:
        line.user = Span(both.data, mark - both.data)
        line.group = Span(mark + 1, both.size - line.user.size - 1)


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
    cdef Line line = Line(Span(NULL, 0), Span(NULL, 0), Span(NULL, 0), 0, 1, False)
    if lines == NULL:
        raise MemoryError
    row = start
    with nogil:
        while row < n and <size_t>(out - lines) < size:
            line.key, line.time = keys.spans[row], times.values[row]
            if counted:
                line.count = counts.values[row]
            if with_users:
                set_user_and_group(&line, users.spans[row])
            out = put_line(out, &line)
            row += 1
    try:
        return PyBytes_FromStringAndSize(<char*>lines, out - lines), row
    finally:
        free(lines)


cdef size_t read_spans(Column column, Spans* texts, size_t n, size_t longest) noexcept:
    """Read up to `n` rows as text, up to the first that is unfit, and return how many. A null is empty."""
    cdef Event[BATCH] rows
    cdef size_t i, found = 0
    cdef u8* spelled
    cdef u64 bits
    if column is None:
        for i in range(n):
            texts.spans[i] = Span(NULL, 0)
        return n
    n = min(n, column.available())
    if n:
        found = column.read_keys(rows, n, TEXT, 0)
    cdef size_t integers = column.read_keys(rows, n, INTEGER, 0) if found < n else 0  # either takes leading nulls
    for i in range(max(found, integers)):
        spelled = texts.spelled[i]
        if rows[i].key.size == NULL_SIZE:
            texts.spans[i] = Span(NULL, 0)
        elif integers > found:
            bits = -integer_bits(&rows[i].key) if is_negative(&rows[i].key) else integer_bits(&rows[i].key)
            texts.spans[i] = Span(spelled, put_digits(put(spelled, b"-", is_negative(&rows[i].key)), bits) - spelled)
        else:
            texts.spans[i] = Span(key_bytes(&rows[i].key, spelled), rows[i].key.size)
            if texts.spans[i].size > longest or not is_text(texts.spans[i]):
                return i
    return max(found, integers)


def encode_plain_rows(
    Column keys not None, Column counts, Column times not None, Column users, Column groups, Limits limits
):
    """Take some rows from a program's columns, up to the first that is not plain. Return their lines and their number.

    A plain row has a key, a time from 1970 on, and a count above 0, which is 1 if it has a user.
    """
    cdef Event[BATCH] events
    cdef Spans key_texts, user_texts, group_texts
    cdef size_t i, size = 0, n = min(<size_t>BATCH, times.available())
    n = times.read_times(events, n) if n else 0  # first: it may run Python, and the texts borrow from Python objects
    if counts is not None:
        n = min(n, counts.available())
        n = counts.read_counts(events, n) if n else 0
    n = read_spans(keys, &key_texts, n, limits.key_size)
    n = read_spans(users, &user_texts, n, limits.key_size)
    n = read_spans(groups, &group_texts, n, limits.group_size)

    cdef Line[BATCH] lines
    cdef Line* line
    for i in range(n):
        line = lines + i
        line.key, line.user, line.group = key_texts.spans[i], user_texts.spans[i], group_texts.spans[i]
        line.time, line.is_local = events[i].time, times.is_local
        line.count = 1 if counts is None else events[i].count
        if size > ENOUGH or not is_plain(line, &limits):
            n = i
            break
        size += LONGEST_ESCAPE * (line.key.size + line.user.size + line.group.size) + AROUND_TEXT

    cdef bytes room = PyBytes_FromStringAndSize(NULL, size)
    cdef u8* out = room
    for i in range(n):
        out = put_line(out, lines + i)
    for column in keys, counts, times, users, groups:
        if column is not None:
            (<Column>column).advance(n)
    return room[:out - <u8*>room], n


cdef inline bint is_plain(const Line* line, const Limits* limits) noexcept:
    cdef i64 most = 1 if line.user.size else limits.count
    return line.key.size and 0 <= line.time <= limits.time and 0 < line.count <= most
