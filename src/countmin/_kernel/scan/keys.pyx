"""From columns of text to keys: compared, or joined."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcmp

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport u8


cdef size_t total_size(Texts texts) noexcept nogil:
    cdef size_t i, total = 0
    for i in range(texts.size):
        total += texts.spans[i].size
    return total


cdef Texts with_room(size_t rows, size_t size, u8** room):
    cdef Texts texts = new_texts(rows, PyBytes_FromStringAndSize(NULL, size + 2))  # shorter ones are shared
    room[0] = <u8*>PyBytes_AS_STRING(texts.owner)
    return texts


def compare_texts(Texts texts not None, bytes other):
    """-1, 0 or 1 where a value sorts before, as, or after `other`, byte by byte."""
    cdef Numbers signs = new_numbers(texts.size)
    cdef const char* data = other
    cdef size_t i, size = len(other), shared
    cdef int order
    with nogil:
        for i in range(texts.size):
            shared = min(size, texts.spans[i].size)
            order = memcmp(texts.spans[i].data, data, shared) if shared else 0
            order = order if order else (texts.spans[i].size > size) - (texts.spans[i].size < size)
            signs.values[i] = (order > 0) - (order < 0)
    return signs


def join(tuple parts not None, u8 separator):
    r"""Each row's parts as one text, missing if all are. Between tabs, their own are `\t` and backslashes `\\`."""
    cdef Texts part, joined
    cdef size_t rows = len(parts[0]), size = 0, width = len(parts), i, j, k
    cdef Numbers columns = new_numbers(width)
    for j, part in enumerate(parts):
        if part is None or part.size != rows:
            raise ValueError("the columns differ in length")
        size += 2 * total_size(part) + rows
        columns.values[j] = <size_t>part.spans
    cdef u8* out
    cdef u8* start
    cdef u8 byte
    cdef Span span
    joined = with_room(rows, size, &out)
    with nogil:
        for i in range(rows):
            start = out
            for j in range(width):
                span = (<Span*><size_t>columns.values[j])[i]
                for k in range(span.size):
                    byte = span.data[k]
                    if (byte == b"\t" or byte == b"\\") and separator == b"\t":
                        out[0], byte = b"\\", b"t" if byte == b"\t" else byte
                        out += 1
                    out[0] = byte
                    out += 1
                out[0] = separator
                out += 1
            joined.spans[i] = Span(start, out - start - 1 if <size_t>(out - start) > width else 0)
    return joined
