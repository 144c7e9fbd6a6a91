from ..columns.texts cimport Span
from ..core.native cimport u8, u64


cdef enum:
    MOST_DIGITS = 19  # before the point
    PLACES = 18

cdef struct Numeral:
    bint negative
    u64 whole
    u64 fraction  # in units of 10**-places
    int digits, places


cdef inline bint is_digit(u8 byte) noexcept nogil:
    return <u8>(byte - 48) < 10


cdef inline int hex_digit(u8 byte) noexcept nogil:
    return byte - 48 if is_digit(byte) else (byte | 32) - 87 if <u8>((byte | 32) - 97) < 6 else -1


cdef inline u64 power_of_ten(int exponent) noexcept nogil:
    cdef u64 power = 1
    cdef int _
    for _ in range(exponent):
        power *= 10
    return power


cdef inline bint read_numeral(Span span, Numeral* numeral) noexcept nogil:
    """Whether the text is plain digits, with perhaps a minus before them and a point among them."""
    if not span.size:
        return False
    cdef const u8* end = span.data + span.size
    cdef const u8* start = span.data + (span.data[0] == b"-")
    cdef const u8* at = start
    numeral[0] = Numeral(start > span.data, 0, 0, 0, 0)
    while at < end and is_digit(at[0]):
        numeral.whole = numeral.whole * 10 + (at[0] - 48)
        at += 1
    numeral.digits = at - start
    if at + 1 < end and at[0] == b".":
        start = at = at + 1
        while at < end and is_digit(at[0]):
            numeral.fraction = numeral.fraction * 10 + (at[0] - 48)
            at += 1
        numeral.places = at - start
    return at == end and 0 < numeral.digits <= MOST_DIGITS and numeral.places <= PLACES
