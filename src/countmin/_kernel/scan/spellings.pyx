"""Keys in one spelling, a character at a time. The caller says what each character becomes, when it is first met."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport free
from libc.string cimport memcpy

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport allocate_or_raise, read32, read64, u8, u32, u64, unlikely
from .utf8 cimport CODE_POINTS, STRAY, decode

cdef enum:
    LONGEST = 7  # bytes that a character may become; the eighth of its entry has their number, and these flags
    GROWTH = 4  # the most that they are, times the character's own
    LENGTH = 7
    KNOWN = 8
    ODD = 16
    SPACE = 32
    MARK = 64

cdef u64 ONES = 0x0101010101010101ULL, HIGHS = 0x8080808080808080ULL


cdef inline u64 lowered(u64 word) noexcept nogil:
    """Eight bytes of ASCII."""
    return word | ((word + (128 - 65) * ONES) & ~(word + (128 - 91) * ONES) & HIGHS) >> 2


cdef inline bint lower_ascii(Span span, u8* out, u8 least) noexcept nogil:
    """Write a text of four bytes or more in lower case. False if some byte is above `~`, or is below `least`."""
    cdef u64 word, unusual = 0, rise = (128 - least) * ONES
    cdef size_t at = 0, last = span.size - 8
    if span.size < 8:
        word = read32(span.data) | read32(span.data + span.size - 4) << 8 * (span.size - 4)
        unusual = (word | word + ONES | ~(word + rise)) << 8 * (8 - span.size)
        word = lowered(word)
        memcpy(out, &word, 8)
        return not unusual & HIGHS
    while True:
        word = read64(span.data + at)
        unusual |= word | word + ONES | ~(word + rise)
        word = lowered(word)
        memcpy(out + at, &word, 8)
        if at == last:
            return not unusual & HIGHS
        at = min(at + 8, last)


@cython.final
cdef class Speller:
    """`spell_alone(character)` gives its spelling, or None if that depends on its neighbours. Threads may share it.

    ASCII letters must become lower case, and other visible ASCII stay. With `single_spaces`, characters that become a
    space are trimmed and each run of them is made one. Two characters in a row for which `is_mark` holds are odd.
    """

    cdef u64* entries  # by code point; 0 until it has been asked
    cdef object spell_alone, is_mark
    cdef bint single_spaces

    def __cinit__(self, spell_alone, is_mark, bint single_spaces):
        self.entries = <u64*>allocate_or_raise(CODE_POINTS * sizeof(u64))
        self.entries[<size_t>STRAY] = <u64>(KNOWN | ODD) << 56
        self.spell_alone, self.is_mark, self.single_spaces = spell_alone, is_mark, single_spaces

    def __dealloc__(self):
        free(self.entries)

    cdef u64 learn(self, u32 code) except 0 with gil:
        character = chr(code)
        spelling = self.spell_alone(character)
        cdef bytes data = b"" if spelling is None else spelling.encode()
        cdef u64 flags = KNOWN
        if self.single_spaces and data == b" ":
            flags |= SPACE | 1
        elif spelling is None or len(data) > min(LONGEST, GROWTH * len(character.encode())):
            flags, data = KNOWN | ODD, b""
        elif self.single_spaces and b" " in data:
            flags, data = KNOWN | ODD, b""
        else:
            flags |= len(data) | (MARK if data and self.is_mark(character) else 0)
        self.entries[code] = flags << 56 | <u64>int.from_bytes(data, "little")
        return self.entries[code]

    cdef inline Py_ssize_t spell_one(self, Span span, u8* out) except -2 nogil:
        """The size of what was written, or -1 if the text is odd."""
        cdef size_t at = 0, size = 0
        cdef u32 code
        cdef u64 entry, flags, before = SPACE  # the flags of the last character that was written
        while at < span.size:
            at += decode(span.data + at, span.size - at, &code)
            entry = self.entries[code]
            flags = entry >> 56
            if unlikely(flags & ~<u64>LENGTH != KNOWN or flags == KNOWN):
                entry = entry or self.learn(code)
                flags = entry >> 56
                if flags & (ODD | before & MARK):
                    return -1
                if flags == KNOWN or flags & before & SPACE:
                    continue
            memcpy(out + size, &entry, 8)
            size += flags & LENGTH
            before = flags
        return size - 1 if size and before & SPACE else size

    def spell(self, Texts texts not None):
        """Return (texts, odd). The odd rows are missing, and left to the caller."""
        cdef size_t i, total = 0, found = 0
        for i in range(texts.size):
            total += texts.spans[i].size
        cdef Texts spelled = new_texts(texts.size, PyBytes_FromStringAndSize(NULL, GROWTH * total + 16))
        cdef u8* out = <u8*>PyBytes_AS_STRING(spelled.owner)
        cdef Numbers odd = new_numbers(texts.size)
        cdef u8 least = 33 if self.single_spaces else 0
        cdef Py_ssize_t size
        cdef Span span
        with nogil:
            for i in range(texts.size):
                span = texts.spans[i]
                if span.size >= 4 and span.data[0] < 0x80 and lower_ascii(span, out, least):
                    size = span.size
                else:
                    size = self.spell_one(span, out)
                    if unlikely(size < 0):
                        odd.values[found], size = i, 0
                        found += 1
                spelled.spans[i] = Span(out, size)
                out += size
        odd.size = found
        return spelled, odd
