from ..core.native cimport u8, u32

cdef enum:
    STRAY = 0xDC80  # stands for every byte that is not UTF-8
    CODE_POINTS = 0x110000


cdef inline bint continues(u8 byte) noexcept nogil:
    return byte & 0xC0 == 0x80


cdef inline size_t decode(const u8* text, size_t size, u32* code) noexcept nogil:
    """Store the first character's code point and return its length."""
    cdef u32 value
    cdef u8 lead = text[0]
    if lead < 0x80:
        code[0] = lead
        return 1
    if lead & 0xF0 == 0xE0 and size >= 3 and continues(text[1]) & continues(text[2]):
        value = (lead & 0x0F) << 12 | (text[1] & 0x3F) << 6 | text[2] & 0x3F
        if value >= 0x800 and value >> 11 != 0x1B:  # the second are surrogates
            code[0] = value
            return 3
    elif 0xC2 <= lead < 0xE0 and size >= 2 and continues(text[1]):
        code[0] = (lead & 0x1F) << 6 | text[1] & 0x3F
        return 2
    elif lead & 0xF8 == 0xF0 and size >= 4 and continues(text[1]) & continues(text[2]) & continues(text[3]):
        value = (lead & 0x07) << 18 | (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | text[3] & 0x3F
        if 0x10000 <= value < CODE_POINTS:
            code[0] = value
            return 4
    code[0] = STRAY
    return 1
