"""IP addresses in their usual spellings, with or without a port, cut to their networks."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.string cimport memchr, memcmp

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport u8, u32, u64
from .numerals cimport hex_digit, is_digit

cdef enum:
    GROUPS = 8  # of an IPv6 address
    LONGEST_NETWORK = 5 * GROUPS + 4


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


cdef inline bint read_ipv6(Span span, u32* groups) noexcept nogil:
    """False also for an IPv4 address within it, in either spelling."""
    cdef int i, count = 0, gap = GROUPS + 1  # how many groups come before the ::
    cdef size_t start, at = 0
    if span.size >= 2 and not memcmp(span.data, b"::", 2):
        at, gap = 2, 0
    while at < span.size:
        if count == GROUPS:
            return False
        start, groups[count] = at, 0
        while at < span.size and at - start < 4 and hex_digit(span.data[at]) >= 0:
            groups[count] = groups[count] << 4 | hex_digit(span.data[at])
            at += 1
        count += 1
        if at == start or at < span.size and (span.data[at] != b":" or at + 1 == span.size):
            return False
        at += 1
        if at < span.size and span.data[at] == b":" and gap > GROUPS:
            at, gap = at + 1, count
    if (count == GROUPS) != (gap > GROUPS):
        return False
    for i in range(GROUPS - 1, gap - 1, -1):
        groups[i] = groups[i + count - GROUPS] if i + count >= gap + GROUPS else 0
    return groups[0] | groups[1] | groups[2] | groups[3] | groups[4] | groups[5] ^ 0xFFFF != 0


cdef inline u8* write_ipv4(u8* out, u32 address, int bits) noexcept nogil:
    cdef int part
    address &= <u32>-1 << (32 - bits) if bits else 0
    for part in range(4):
        out = write_byte(out, address >> (24 - 8 * part))
        out[0] = b"." if part < 3 else b"/"
        out += 1
    return write_byte(out, bits)


cdef inline u8* write_ipv6(u8* out, u32* groups, int bits) noexcept nogil:
    """As RFC 5952 has it: the first of the longest runs of two or more zero groups is left out."""
    cdef const char* digits = b"0123456789abcdef"
    cdef int i, shift, zeros = 0, longest = 1, gap = GROUPS
    for i in range(<int>GROUPS):
        groups[i] &= <u32>0xFFFF << (16 - min(16, max(0, bits - 16 * i)))
        zeros = 0 if groups[i] else zeros + 1
        if zeros > longest:
            longest, gap = zeros, i + 1 - zeros
    for i in range(<int>GROUPS):
        if i == gap or i and not gap < i < gap + longest:
            out[0] = b":"
            out += 1
        if not gap <= i < gap + longest:
            for shift in range(12, -4, -4):
                out[0] = digits[groups[i] >> shift & 15]
                out += (groups[i] >> shift != 0) | (shift == 0)
    if gap + longest == GROUPS:
        out[0] = b":"
        out += 1
    out[0] = b"/"
    return write_byte(out + 1, bits)


cdef inline Span without_port(Span span, u8 mark) noexcept nogil:
    """The text before a last mark and digits, or all of it."""
    cdef size_t end = span.size
    while end and is_digit(span.data[end - 1]):
        end -= 1
    return Span(span.data, end - 1) if 0 < end < span.size and span.data[end - 1] == mark else span


cdef inline int read_address(Span span, u32* address, u32* groups) noexcept nogil:
    """Fill `address` and return 4, or fill `groups` and return 6. Return 0 for no address in a usual spelling."""
    if read_ipv4(span, address) or read_ipv4(without_port(span, b":"), address):
        return 4
    if span.size and span.data[0] == b"[":
        span = without_port(span, b":")
        if span.size < 2 or span.data[span.size - 1] != b"]":
            return 0
        return read_bare_ipv6(Span(span.data + 1, span.size - 2), address, groups)
    return read_bare_ipv6(span, address, groups) or read_with_dotted_port(span, address, groups)


cdef inline int read_bare_ipv6(Span span, u32* address, u32* groups) noexcept nogil:
    if span.size > 7 and not memcmp(span.data, b"::ffff:", 7):
        return 4 * read_ipv4(Span(span.data + 7, span.size - 7), address)
    return 6 * read_ipv6(span, groups)


cdef inline int read_with_dotted_port(Span span, u32* address, u32* groups) noexcept nogil:
    """As tcpdump writes it: a dot before the port, and perhaps a colon after it."""
    if span.size and span.data[span.size - 1] == b":":
        span.size -= 1
    cdef Span bare = without_port(span, b".")
    if bare.size == span.size:
        return 0
    return 4 if read_ipv4(bare, address) else read_bare_ipv6(bare, address, groups)


cdef inline u8* write_network(u8* out, Span span, int ipv4_bits, int ipv6_bits) noexcept nogil:
    """Nothing is written for a text that is no address in a usual spelling."""
    cdef u32 address = 0
    cdef u32[<int>GROUPS] groups
    cdef int version = read_address(span, &address, groups)
    if version == 4:
        return write_ipv4(out, address, ipv4_bits)
    return write_ipv6(out, groups, ipv6_bits) if version else out


cdef bint read_number(const u8* text, size_t size, int version, u64* number) noexcept nogil:
    """Read an address of this version: all 32 bits of IPv4, or the first 64 of IPv6."""
    cdef u32 address = 0
    cdef u32[<int>GROUPS] groups
    if read_address(Span(text, size), &address, groups) != version:
        return False
    number[0] = address if version == 4 else <u64>(groups[0] << 16 | groups[1]) << 32 | groups[2] << 16 | groups[3]
    return True


def networks(Texts texts not None, int ipv4_bits, int ipv6_bits):
    """Return (networks, odd). A network is missing for any other text, and odd if that may be an address after all."""
    if not (0 <= ipv4_bits <= 32 and 0 <= ipv6_bits <= 128):
        raise ValueError(f"addresses have no {ipv4_bits} and {ipv6_bits} bits")
    cdef Texts found = new_texts(texts.size, PyBytes_FromStringAndSize(NULL, LONGEST_NETWORK * texts.size + 2))
    cdef Numbers odd = new_numbers(texts.size)
    cdef u8* out = <u8*>PyBytes_AS_STRING(found.owner)
    cdef size_t i, odd_rows = 0
    cdef Span span
    with nogil:
        for i in range(texts.size):
            span = texts.spans[i]
            found.spans[i] = Span(out, write_network(out, span, ipv4_bits, ipv6_bits) - out)
            out += found.spans[i].size
            odd.values[odd_rows] = i
            if span.size and not found.spans[i].size:
                odd_rows += <u8>((span.data[0] | 32) - 97) >= 26 or memchr(span.data, b":", span.size) != NULL
    odd.size = odd_rows
    return found, odd
