"""UTF-8 text to n-grams of words. The caller says what each character is, when it is first met.

The words are written once, with a space between them, and each n-gram is a span of that text.
"""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport free
from libc.string cimport memcpy

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport allocate_or_raise, i64, read64, trailing_zeros, u8, u32, u64
from .utf8 cimport CODE_POINTS, decode

cpdef enum Kind:
    LETTER = 1
    MARK = 2  # continues a word, but starts none
    HAN = 3  # a word by itself
    SPACE = 4
    STOP = 5  # no n-gram crosses it
    PAUSE = 6  # a STOP beside a Han character, and otherwise a SPACE
    APOSTROPHE = 7  # part of a word if a LETTER of it follows. Otherwise it is a SPACE in ASCII, and a PAUSE outside.

cdef enum:
    LONGEST = 16

LONGEST_NGRAM = LONGEST

cdef u64 ONES = 0x0101010101010101ULL, HIGHS = 0x8080808080808080ULL

cdef struct State:
    size_t[<int>LONGEST] starts  # of the latest words in the text, by their numbers modulo LONGEST
    size_t words  # since the last stop
    size_t size  # of the text
    bint in_word, after_han, paused, after_apostrophe

cdef struct Output:
    u8* text
    Span* ngrams
    i64* rows
    size_t count, n, longest
    i64 row


@cython.final
cdef class Kinds:
    """What `classify` has said of each character. ASCII letters and digits must be LETTERs. Threads may share it."""

    cdef object classify
    cdef u8* known  # by code point; 0 until it has been asked

    def __cinit__(self, classify):
        self.classify, self.known = classify, <u8*>allocate_or_raise(CODE_POINTS)

    def __dealloc__(self):
        free(self.known)

    cdef int learn(self, u32 code) except 0 with gil:
        self.known[code] = self.classify(chr(code))
        return self.known[code]


cdef inline size_t ascii_letters(u64 word) noexcept nogil:
    """How many of eight bytes are ASCII letters before the first that is not."""
    cdef u64 low = word & ~HIGHS | 32 * ONES
    cdef u64 others = (word | ~(low + (128 - 97) * ONES) | (low + (128 - 123) * ONES)) & HIGHS
    return trailing_zeros(others) >> 3 if others else 8


cdef inline void start_word(State* state, Output* out, bint han) noexcept nogil:
    if state.paused and (han or state.after_han):
        state.words = 0
    out.text[state.size] = b" "
    state.size += not (han and state.after_han)
    state.starts[state.words % LONGEST] = state.size
    state.words += 1
    state.in_word, state.after_han, state.paused = True, han, False


cdef inline void end_word(State* state, Output* out) noexcept nogil:
    cdef size_t start = state.starts[(state.words - out.n) % LONGEST]
    if state.in_word and state.words >= out.n:
        out.ngrams[out.count], out.rows[out.count] = Span(out.text + start, state.size - start), out.row
        out.longest = max(out.longest, state.size - start)
        out.count += 1
    state.in_word = state.after_apostrophe = False


cdef inline int scan(Kinds kinds, Span text, State* state, Output* out) except -1 nogil:
    cdef size_t length, at = 0
    cdef u32 code
    cdef u64 word
    cdef int kind
    while at < text.size:
        if at + 8 <= text.size and not state.after_apostrophe:
            word = read64(text.data + at)
            length = ascii_letters(word)
            if length:
                if not state.in_word:
                    start_word(state, out, False)
                memcpy(out.text + state.size, &word, 8)
                state.size += length
                at += length
                if length == 8:
                    continue
        length = decode(text.data + at, text.size - at, &code)
        kind = kinds.known[code] or kinds.learn(code)
        if kind == SPACE:
            end_word(state, out)
            at += length
            continue
        if state.after_apostrophe and kind == LETTER:
            out.text[state.size], state.after_apostrophe, state.paused = b"'", False, False
            state.size += 1
        elif state.in_word and kind == APOSTROPHE and not state.after_apostrophe:
            state.after_apostrophe = True
        elif state.after_apostrophe or not (state.in_word and (kind == LETTER or kind == MARK)):
            end_word(state, out)
            if kind == LETTER or kind == HAN:
                start_word(state, out, kind == HAN)
            elif kind == STOP:
                state.words = 0
        state.paused |= kind == PAUSE or kind == APOSTROPHE and length > 1
        if state.in_word and not state.after_apostrophe:
            memcpy(out.text + state.size, text.data + at, length)
            state.size += length
            if kind == HAN:
                end_word(state, out)
        at += length
    return 0


@cython.final
cdef class Ngrams:
    """Runs of `n` words, joined by a space, or by nothing between two Han characters. It never changes."""

    cdef Kinds kinds
    cdef size_t n, limit
    cdef State state
    cdef bytes words  # the end of the text so far

    def __cinit__(self, size_t n, Kinds kinds not None, size_t limit):
        if not 1 <= n <= LONGEST:
            raise ValueError(f"cannot make n-grams of {n} words; use 1 to {LONGEST_NGRAM}")
        self.n, self.kinds, self.limit, self.words = n, kinds, limit, b""

    def split(self, Texts texts not None, bint final):
        """Return (ngrams, rows, rest): the n-grams of each text, and the row of each.

        Unless `final`, the last text goes on in what `rest` splits. An n-gram over `limit` bytes raises OverflowError.
        """
        cdef size_t i, total = 0, most = 1
        for i in range(texts.size):
            total += texts.spans[i].size
            most += texts.spans[i].size // 2 + 1
        cdef Texts ngrams = new_texts(most, PyBytes_FromStringAndSize(NULL, len(self.words) + 2 * total + 16))
        cdef Numbers rows = new_numbers(most)
        cdef Output out = Output(<u8*>PyBytes_AS_STRING(ngrams.owner), ngrams.spans, rows.values, 0, self.n, 0, 0)
        cdef State state = self.state
        memcpy(out.text, PyBytes_AS_STRING(self.words), state.size)
        with nogil:
            for i in range(texts.size):
                out.row = i
                scan(self.kinds, texts.spans[i], &state, &out)
                if final or i + 1 < texts.size:
                    end_word(&state, &out)
                    state.words = 0
        ngrams.size, rows.size, ngrams.none_missing = out.count, out.count, True
        cdef Ngrams rest = self.after(state, out.text)
        if max(out.longest, rest.state.size) > self.limit:
            raise OverflowError(f"an n-gram is longer than {self.limit} bytes")
        return ngrams, rows, rest

    cdef Ngrams after(self, State state, const u8* text):
        cdef Ngrams rest = Ngrams(self.n, self.kinds, self.limit)
        cdef size_t i, start = state.starts[(state.words - min(state.words, self.n)) % LONGEST]
        if not state.words:
            start = state.size
        rest.words, rest.state = text[start:state.size], state
        rest.state.size -= start
        for i in range(<size_t>LONGEST):
            rest.state.starts[i] -= start
        return rest
