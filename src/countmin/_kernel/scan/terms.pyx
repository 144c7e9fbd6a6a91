"""Which keys hold any of some terms, in time that does not depend on the number of terms (Aho and Corasick).

A text is read as symbols: its characters, a BREAK wherever a word may begin or end, and an EDGE at each end. So one
search finds a term anywhere, as a word, or as the whole key. A text with spaces or punctuation between two Han
characters is read twice: with them, and without.
"""

cimport cython
from libc.stdlib cimport free

from ..columns.texts cimport Span, Texts
from ..core.native cimport allocate_or_raise, high_product, u8, u32, u64
from .utf8 cimport CODE_POINTS, STRAY, decode

cpdef enum CharacterKind:
    OTHER = 1
    IN_WORD = 2
    HAN = 3  # a word by itself
    SEPARATOR = 4

cpdef enum Reach:  # how many symbols at each end of a term need not match
    WHOLE_KEY = 0
    WORD = 1
    ANYWHERE = 2

cdef enum:
    BREAK = CODE_POINTS
    EDGE = CODE_POINTS + 1

cdef struct State:
    u32 parent, symbol
    u32 fallback  # the longest other state that this one ends with
    bint found


@cython.final
cdef class Alphabet:
    """`kind_of(character)` gives its CharacterKind, and is asked once."""

    cdef u8* kinds
    cdef object kind_of

    def __cinit__(self, kind_of):
        self.kinds, self.kind_of = <u8*>allocate_or_raise(CODE_POINTS), kind_of

    def __dealloc__(self):
        free(self.kinds)

    cdef Py_ssize_t spell(self, Span text, bint joined, u32* out, bint* has_gap) except -1:
        """Write up to 2 * size + 3 symbols, and return how many. `has_gap` is set if joining makes a difference."""
        cdef size_t at = 0, n = 1, after_han = 0
        cdef u8 kind, before = OTHER
        cdef u32 code
        out[0] = EDGE
        while at < text.size:
            at += decode(text.data + at, text.size - at, &code)
            if code == STRAY:
                code = 0xDC00 + text.data[at - 1]
            if not self.kinds[code]:
                self.kinds[code] = self.kind_of(chr(code))
            kind = self.kinds[code]
            if kind == HAN and 0 < after_han < n:
                has_gap[0], n = True, after_han if joined else n
            out[n] = BREAK
            n += not kind == before == IN_WORD
            out[n], n, before = code, n + 1, kind
            after_han = n if kind == HAN else after_han if kind == SEPARATOR else 0
        out[n], out[n + 1] = BREAK, EDGE
        return n + 2

    cdef list patterns(self, bytes term, Reach reach):
        cdef bytearray room = bytearray((2 * len(term) + 3) * sizeof(u32))
        cdef bint has_gap = False
        cdef Py_ssize_t n
        found = []
        for joined in (True, False):
            if joined or has_gap:
                n = self.spell(Span(<const u8*>term, len(term)), joined, <u32*><char*>room, &has_gap)
                found.append(bytes(room[reach * sizeof(u32) : (n - reach) * sizeof(u32)]))
        return found


@cython.final
cdef class TermSearch:
    """Each of `terms` is its text and its Reach. An empty one must be a WHOLE_KEY."""

    cdef Alphabet alphabet
    cdef State* states  # 0 is the start
    cdef u32* slots  # a hash table of the other states, by parent and symbol
    cdef size_t count, size

    def __cinit__(self, Alphabet alphabet not None, terms):
        cdef list patterns = [each for term, reach in terms for each in alphabet.patterns(term, reach)]
        patterns.sort(key=len, reverse=True)
        cdef size_t most = sum([len(each) for each in patterns]) // sizeof(u32) + 1, depth = 0, i
        cdef list reached = [0] * len(patterns)
        cdef bytes pattern
        self.alphabet, self.count, self.size = alphabet, 1, 2 * most + 1024
        self.states = <State*>allocate_or_raise(most * sizeof(State))
        self.slots = <u32*>allocate_or_raise(self.size * sizeof(u32))
        while patterns:  # level by level, since a state falls back to a shorter one
            for i in range(<size_t>len(patterns)):
                pattern = patterns[i]
                reached[i] = self.extend(reached[i], (<const u32*><const char*>pattern)[depth])
            depth += 1
            while patterns and <size_t>len(patterns[len(patterns) - 1]) == depth * sizeof(u32):
                patterns.pop()
                self.states[<u32>reached.pop()].found = True

    def __dealloc__(self):
        free(self.states)
        free(self.slots)

    cdef inline u32* slot_of(self, u32 state, u32 symbol) noexcept nogil:
        cdef size_t slot = high_product((<u64>state << 32 | symbol) * <u64>0x9E3779B97F4A7C15, self.size)
        cdef u32 child = self.slots[slot]
        while child and (self.states[child].parent != state or self.states[child].symbol != symbol):
            slot = slot + 1 if slot + 1 < self.size else 0
            child = self.slots[slot]
        return self.slots + slot

    cdef inline u32 step(self, u32 state, u32 symbol) noexcept nogil:
        cdef u32 child = self.slot_of(state, symbol)[0]
        while state and not child:
            state = self.states[state].fallback
            child = self.slot_of(state, symbol)[0]
        return child

    cdef u32 extend(self, u32 state, u32 symbol) noexcept:
        cdef u32* slot = self.slot_of(state, symbol)
        cdef u32 fallback
        if not slot[0]:
            fallback = self.step(self.states[state].fallback, symbol) if state else 0
            self.states[self.count] = State(state, symbol, fallback, self.states[fallback].found)
            slot[0], self.count = self.count, self.count + 1
        return slot[0]

    cdef bint finds(self, const u32* symbols, size_t n) noexcept nogil:
        cdef u32 state = 0
        cdef size_t i
        for i in range(n):
            state = self.step(state, symbols[i])
            if self.states[state].found:
                return True
        return False

    def marks(self, Texts texts not None):
        """A byte for each text: 1 if it holds a term."""
        cdef size_t i, longest = 0
        for i in range(texts.size):
            longest = max(longest, texts.spans[i].size)
        cdef bytearray room = bytearray((2 * longest + 3) * sizeof(u32)), marks = bytearray(texts.size)
        cdef u32* symbols = <u32*><char*>room
        cdef u8* marked = marks
        cdef bint has_gap
        for i in range(texts.size):
            has_gap = False
            marked[i] = self.finds(symbols, self.alphabet.spell(texts.spans[i], True, symbols, &has_gap))
            if has_gap and not marked[i]:
                marked[i] = self.finds(symbols, self.alphabet.spell(texts.spans[i], False, symbols, &has_gap))
        return bytes(marks)
