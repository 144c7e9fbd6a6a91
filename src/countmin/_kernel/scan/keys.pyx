"""From columns of text to keys: compared, joined, or cut to their network."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memcmp

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport u8, u32
from .numerals cimport is_digit

cdef enum:
    LONGEST_NETWORK = 18  # 255.255.255.255/32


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


cdef inline bint read_ipv4(Span span, u32* address) noexcept nogil:
    cdef size_t at = 0, start
    cdef u32 part, value
    for part in range(4):
        start, value = at, 0
        while at < span.size and at - start < 3 and is_digit(span.data[at]):
            value = value * 10 + span.data[at] - 48
            at += 1
        if at == start or value > 255 or (span.data[start] == b"0" and at - start > 1):
            return False
        if part < 3 and (at == span.size or span.data[at] != b"."):
            return False
        address[0] = address[0] << 8 | value
        at += 1
    return at == span.size + 1


cdef inline u8* write_byte(u8* out, u8 value) noexcept nogil:
    out[0] = 48 + value // 100
    out += value >= 100
    out[0] = 48 + value // 10 % 10
    out += value >= 10
    out[0] = 48 + value % 10
    return out + 1


def ipv4_networks(Texts texts not None, int bits):
    """The network of each plain IPv4 address, as in 192.0.2.0/24. It is missing for any other value."""
    if not 0 <= bits <= 32:
        raise ValueError(f"an address has no {bits} bits")
    cdef u8* out
    cdef u8* start
    cdef Texts networks = with_room(texts.size, LONGEST_NETWORK * texts.size, &out)
    cdef u32 address = 0, mask = <u32>-1 << (32 - bits) if bits else 0
    cdef size_t i
    cdef int part
    with nogil:
        for i in range(texts.size):
            start = out
            if read_ipv4(texts.spans[i], &address):
                for part in range(4):
                    out = write_byte(out, (address & mask) >> (24 - 8 * part))
                    out[0] = b"." if part < 3 else b"/"
                    out += 1
                out = write_byte(out, bits)
            networks.spans[i] = Span(start, out - start)
    return networks
