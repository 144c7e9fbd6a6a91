"""The parameters of URLs, and their percent escapes. `urllib.parse` defines both, and tests hold these equal to it."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memchr

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport u8
from .numerals cimport hex_digit


cdef inline const u8* first_of(const u8* at, const u8* end, u8 byte) noexcept nogil:
    """The first such byte from `at` on, or `end`."""
    cdef const u8* found = <const u8*>memchr(at, byte, end - at) if at < end else NULL
    return end if found == NULL else found


cdef inline size_t read_byte(const u8* at, const u8* end, u8* byte) noexcept nogil:
    """Decode one byte, and return how many it was written with."""
    cdef int high, low
    if at[0] == b"%" and end - at >= 3:
        high, low = hex_digit(at[1]), hex_digit(at[2])
        if high | low >= 0:
            byte[0] = high << 4 | low
            return 3
    byte[0] = 32 if at[0] == b"+" else at[0]
    return 1


cdef inline Span value_if_named(const u8* at, const u8* end, Span name) noexcept nogil:
    """The value of one `name=value`, which is empty if the decoded name is another."""
    cdef size_t i
    cdef u8 byte
    for i in range(name.size):
        if at == end or at[0] == b"=":
            return Span(NULL, 0)
        at += read_byte(at, end, &byte)
        if byte != name.data[i]:
            return Span(NULL, 0)
    return Span(at + 1, end - at - 1) if at < end and at[0] == b"=" else Span(NULL, 0)


cdef inline Span parameter_in(Span url, Span name) noexcept nogil:
    cdef const u8* end = first_of(url.data, url.data + url.size, b"#")
    cdef const u8* mark = first_of(url.data, end, b"?")  # before the next parameter
    cdef const u8* start
    cdef Span value = Span(NULL, 0)
    while mark < end and not value.size:
        start = mark + 1
        mark = first_of(start, end, b"&")
        value = value_if_named(start, mark, name)
    return value


def parameters(Texts urls not None, bytes name not None):
    """Each URL's first value of this parameter that is not empty, as it is written. It is missing if there is none."""
    cdef Texts values = new_texts(urls.size, urls)
    cdef Span wanted = Span(<const u8*>name, len(name))
    cdef size_t i
    with nogil:
        for i in range(urls.size):
            values.spans[i] = parameter_in(urls.spans[i], wanted)
    return values


def unquoted(Texts texts not None):
    """Return the texts with a space for each plus and a byte for each escape, and the rows that had an escape."""
    cdef size_t i, length, total = 0, found = 0
    for i in range(texts.size):
        total += texts.spans[i].size
    cdef Texts plain = new_texts(texts.size, PyBytes_FromStringAndSize(NULL, total + 16))
    cdef Numbers escaped = new_numbers(texts.size)
    cdef u8* out = <u8*>PyBytes_AS_STRING(plain.owner)
    cdef const u8* at
    cdef const u8* end
    with nogil:
        for i in range(texts.size):
            at, length = texts.spans[i].data, 0
            end = at + texts.spans[i].size
            while at < end:
                at += read_byte(at, end, out + length)
                length += 1
            plain.spans[i] = Span(out, length)
            out += length
            escaped.values[found] = i
            found += length < texts.spans[i].size
    escaped.size = found
    return plain, escaped
