"""Picks the service's JSON events into columns, for as long as they have a plain shape. msgspec reads any other.

A plain event has a key, and may have a count, a time, a user and a group, each once. Its strings fit on a line, and its
key is not empty. Its numbers have no sign or exponent. A time in text is RFC 3339 with its offset from UTC. One without
is not plain: it is in the board's zone, whose offset may change within a day.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport NAN, isnan
from libc.string cimport memcmp, memcpy

from ..core.native cimport i64, read64, trailing_zeros, u8, u64

ctypedef const u8* Text

cdef enum:
    KEY = 1  # each field has a bit in `Row.fields`
    COUNT = 2
    TIME = 4
    USER = 8
    GROUP = 16
    DATE = 10  # bytes in 2030-01-02
    ZONE = 6  # and in +08:00
    STRETCH = 16  # bytes of a string that are copied at once; a column is never longer than the text behind it
    SHORTEST_EVENT = 9  # {"key":1}

cdef struct Day:  # the date and the offset of the last time in text, which the next nearly always shares
    u8[DATE + ZONE] text
    size_t zone_size
    double start  # in epoch seconds

cdef struct Row:
    u8* key  # for each of these three, where it is to be written, and afterwards where it ends
    u8* user
    u8* group
    i64 count
    double time
    int fields  # those that have been read


# Each of these reads from `at`, and returns where it stopped, or NULL if the text is not plain. None passes `end`.

cdef inline Text skip_space(Text at, Text end) noexcept nogil:
    while at < end and (at[0] == b" " or at[0] == b"\n" or at[0] == b"\r" or at[0] == b"\t"):
        at += 1
    return at


cdef inline Text expect(Text at, Text end, u8 mark) noexcept nogil:
    """Read this mark, and the space around it."""
    at = skip_space(at, end)
    return skip_space(at + 1, end) if at < end and at[0] == mark else NULL


cdef inline Text read_digits(Text at, Text end, size_t most, i64* value) noexcept nogil:
    cdef Text start = at
    value[0] = 0
    while at < end and b"0" <= at[0] <= b"9":
        if <size_t>(at - start) == most:
            return NULL
        value[0] = value[0] * 10 + at[0] - 48
        at += 1
    return at if at > start else NULL


cdef inline Text read_whole(Text at, Text end, size_t most, i64* value) noexcept nogil:
    """Read a whole number of up to `most` digits. JSON allows it no leading zero."""
    cdef Text stop = read_digits(at, end, most, value)
    return <Text>NULL if stop and at[0] == b"0" and stop > at + 1 else stop


cdef inline Text add_fraction(Text at, Text end, double* value) noexcept nogil:
    cdef i64 digits, scale = 1
    if at == end or at[0] != b".":
        return at
    cdef Text stop = read_digits(at + 1, end, 9, &digits)
    if stop:
        for _ in range(stop - at - 1):
            scale *= 10
        value[0] += <double>digits / scale
    return stop


cdef Text read_escape(Text at, Text end, u8** out) noexcept nogil:
    """Copy what follows a backslash as UTF-8, unless it is a control character or half a surrogate pair."""
    cdef int code = 0, digit, i
    if at < end and (at[0] == b'"' or at[0] == b"\\" or at[0] == b"/"):
        code, at = at[0], at + 1
    elif end - at >= 5 and at[0] == b"u":
        for i in range(1, 5):
            digit = at[i] - 48 if b"0" <= at[i] <= b"9" else (at[i] | 32) - 87 if b"a" <= (at[i] | 32) <= b"f" else -1
            if digit < 0:
                return NULL
            code = code << 4 | digit
        at += 5
    if code < 32 or 0xD800 <= code < 0xE000:
        return NULL
    cdef int following = (code >= 0x80) + (code >= 0x800)
    out[0][0] = (0 if following == 0 else 0xC0 if following == 1 else 0xE0) | code >> 6 * following
    for i in range(1, following + 1):
        out[0][i] = 0x80 | (code >> 6 * (following - i) & 0x3F)
    out[0] += following + 1
    return at


cdef inline u64 stops_in(u64 word) noexcept nogil:
    """Return bits of which the lowest is in the first byte that is a quote, a backslash or a control character."""
    cdef u64 ones = 0x0101_0101_0101_0101, quotes = word ^ ones * c'"', backslashes = word ^ ones * c"\\"
    return ((word - ones * 32) | (quotes - ones) | (backslashes - ones)) & ~word & ones * 0x80


cdef inline size_t plain_bytes(Text at) noexcept nogil:
    """Return how many of the next STRETCH bytes are in front of any such byte."""
    cdef u64 first = stops_in(read64(at)), second = stops_in(read64(at + 8))
    cdef u64 last_byte = <u64>1 << 63
    cdef size_t in_second = trailing_zeros(second | last_byte) // 8 + (not second)
    return trailing_zeros(first | last_byte) // 8 + ((1 + in_second) & -<size_t>(not first))


cdef inline Text read_text(Text at, Text end, size_t longest, u8** place) noexcept nogil:
    """Copy a string, or the digits of an integer, to `place`, and move `place` past it."""
    cdef u8* out = place[0]
    cdef u8* escaped
    cdef Text stop
    cdef i64 unused
    cdef size_t plain
    if at < end and at[0] != b'"':
        stop = read_whole(at, end, 18, &unused)
        if stop:
            memcpy(out, at, stop - at)
            place[0] += stop - at
        return stop
    at += at < end
    if end - at >= STRETCH:  # most strings end within these, and a loop over their bytes would mispredict where
        memcpy(out, at, STRETCH)
        plain = plain_bytes(at)
        at, out = at + plain, out + plain
    while at and at < end and at[0] >= 32:
        if at[0] == b'"':
            if <size_t>(out - place[0]) > longest:
                return NULL
            place[0] = out
            return at + 1
        if at[0] == b"\\":
            escaped = out
            at = read_escape(at + 1, end, &escaped)
            out = escaped
        else:
            out[0] = at[0]
            at, out = at + 1, out + 1
    return NULL


cdef Text read_calendar(Text at, Text end, Day* day, object start_of_day, double* time) noexcept:
    """Read a time such as "2030-01-02T15:04:05Z" as epoch seconds, from its opening quote on."""
    cdef Text date = at + 1, clock = date + DATE + 1
    cdef i64 hour, minute, second
    cdef size_t size = 0
    if end - at < 22 or date[DATE] != b"T" or clock[2] != b":" or clock[5] != b":":
        return NULL
    if read_digits(clock, end, 2, &hour) != clock + 2 or read_digits(clock + 3, end, 2, &minute) != clock + 5:
        return NULL
    if read_digits(clock + 6, end, 2, &second) != clock + 8 or hour > 23 or minute > 59 or second > 59:
        return NULL
    time[0] = (hour * 60 + minute) * 60 + second
    at = add_fraction(clock + 8, end, time)
    if at and at < end:
        size = 1 if at[0] == b"Z" else ZONE if at[0] == b"+" or at[0] == b"-" else 0
    if not size or <size_t>(end - at) <= size or at[size] != b'"':
        return NULL
    if size != day.zone_size or memcmp(day.text, date, DATE) or size == ZONE and memcmp(day.text + DATE, at, ZONE):
        memcpy(day.text, date, DATE)
        memcpy(day.text + DATE, at, size)
        day.zone_size = size
        day.start = NAN
        day.start = start_of_day(date[:DATE] + b"T00:00:00" + at[:size])
    time[0] += day.start
    return <Text>NULL if isnan(day.start) else at + size + 1


cdef inline Text read_name(Text at, Text end, int* field) noexcept nogil:
    if end - at < 7:
        return NULL
    if not memcmp(at, b'"key"', 5):
        field[0], at = KEY, at + 5
    elif not memcmp(at, b'"time"', 6):
        field[0], at = TIME, at + 6
    elif not memcmp(at, b'"user"', 6):
        field[0], at = USER, at + 6
    elif not memcmp(at, b'"count"', 7):
        field[0], at = COUNT, at + 7
    elif not memcmp(at, b'"group"', 7):
        field[0], at = GROUP, at + 7
    else:
        return NULL
    return expect(at, end, b":")


cdef inline Text read_event(Text at, Text end, Row* row, size_t longest, Day* day, object start_of_day) noexcept:
    cdef int field = 0
    cdef i64 whole = 0
    at = expect(at, end, b"{")
    while at:
        at = read_name(at, end, &field)
        if not at or row.fields & field:
            return NULL
        row.fields |= field
        if field != KEY and field != COUNT and end - at >= 4 and not memcmp(at, b"null", 4):
            at += 4
        elif field == KEY or field == USER:
            at = read_text(at, end, longest, &row.key if field == KEY else &row.user)
        elif field == GROUP:
            at = read_text(at, end, longest, &row.group)
        elif field == COUNT:
            at = read_whole(at, end, 12, &row.count)
        elif at < end and at[0] == b'"':
            at = read_calendar(at, end, day, start_of_day, &row.time)
        else:
            at = read_whole(at, end, 15, &whole)
            row.time = whole
            at = add_fraction(at, end, &row.time) if at else NULL
        if not at:
            return NULL
        at = skip_space(at, end)
        if at < end and at[0] == b"}":
            return at + 1
        at = expect(at, end, b",")
    return NULL


def pick_events(const u8[::1] data not None, bytes lead, size_t longest, double now, start_of_day):
    """Return (bytes read, events, keys, counts, times, users, groups, earliest, latest) of the plain events in front.

    In an array, `lead` is the mark before the first event; between lines it is empty. Texts are lines of up to
    `longest` bytes, which may not be UTF-8. Counts are int64 and times float64. A column of defaults is None.
    `start_of_day` gives the epoch seconds of a midnight in RFC 3339, or NaN.
    """
    cdef size_t size = data.shape[0], most = size // SHORTEST_EVENT + 1, n = 0
    keys, users = PyBytes_FromStringAndSize(NULL, size), PyBytes_FromStringAndSize(NULL, size)
    groups = PyBytes_FromStringAndSize(NULL, size)
    counts, times = PyBytes_FromStringAndSize(NULL, 8 * most), PyBytes_FromStringAndSize(NULL, 8 * most)
    cdef u8* key_end = <u8*>PyBytes_AS_STRING(keys)
    cdef u8* user_end = <u8*>PyBytes_AS_STRING(users)
    cdef u8* group_end = <u8*>PyBytes_AS_STRING(groups)
    cdef Text start = &data[0] if size else <Text>b""
    cdef Text done = start, at, end = start + size
    cdef u8 mark = lead[0] if lead else 0
    cdef bint weighted = False, timed = False
    cdef double earliest = now, latest = now
    cdef Row row
    cdef Day day
    day.zone_size = 0
    while True:
        row = Row(key_end, user_end, group_end, 1, now, 0)
        at = expect(done, end, mark) if mark else done
        at = read_event(at, end, &row, longest, &day, start_of_day) if at else NULL
        if not at or row.key == key_end or (row.count != 1 and row.user > user_end):
            break
        row.key[0] = row.user[0] = row.group[0] = b"\n"
        key_end, user_end, group_end, done = row.key + 1, row.user + 1, row.group + 1, at
        memcpy(PyBytes_AS_STRING(counts) + 8 * n, &row.count, 8)
        memcpy(PyBytes_AS_STRING(times) + 8 * n, &row.time, 8)
        weighted, timed = weighted or row.count != 1, timed or row.time != now
        earliest, latest = min(earliest, row.time), max(latest, row.time)
        n += 1
        if mark:
            mark = b","
    cdef size_t user_bytes = user_end - <u8*>PyBytes_AS_STRING(users)
    cdef size_t group_bytes = group_end - <u8*>PyBytes_AS_STRING(groups)
    return (
        done - start,
        n,
        keys[: key_end - <u8*>PyBytes_AS_STRING(keys)],
        counts[: 8 * n] if weighted else None,
        times[: 8 * n] if timed else None,
        users[:user_bytes] if user_bytes > n else None,
        groups[:group_bytes] if group_bytes > n else None,
        earliest,
        latest,
    )
