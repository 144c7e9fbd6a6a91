"""Rewrites JSON objects that follow one another as JSON Lines, a chunk at a time. It does not validate them.

An object ends with its closing brace, and the next may begin on the same line. An object goes on in the next line if
that is indented, or begins with a quote, a comma or a closing bracket. So a line that was cut short takes no whole one
with it. Text that is JSON Lines already is found so by a quick search, and is not copied.
"""

cimport cython
from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.string cimport memchr

from ..core.native cimport trailing_zeros, u8, u64
from .vectors cimport Vector, bits, either, equal, load, load_padded, where

cdef enum Place:
    LINE_START
    INSIDE  # an object
    AFTER  # an object, on its line
    BREAK  # at a line break inside an object, which is held back until the next line shows whether it goes on
    OTHER  # in a line that holds no object

cdef struct State:
    Place place
    size_t depth, held_breaks
    bint quoted, escaped, indented
    u8 last  # the last byte of the object that is not blank
    bint has_changed_lines
    u8* out  # NULL for a trial, which writes nothing


cdef inline bint is_blank(u8 byte) noexcept nogil:
    return byte == b" " or byte == b"\t" or byte == b"\r"


cdef inline bint cannot_begin(u8 byte) noexcept nogil:
    """Whether a line that begins so can only go on with an object."""
    return byte == b'"' or byte == b"," or byte == b"}" or byte == b"]"


cdef inline void write(State* state, u8 byte) noexcept nogil:
    if state.out != NULL:
        state.out[0] = byte
        state.out += 1


cdef inline void end_break(State* state, u8 byte) noexcept nogil:
    """Join the line that begins with this byte to the object, or else end the object where it broke off."""
    cdef bint wants_value = state.last == b":" or state.last == b"[" or state.last == b","
    if cannot_begin(byte) or (state.indented and (byte != b"{" or wants_value)):
        write(state, b" ")
        state.place, state.has_changed_lines, state.held_breaks = INSIDE, True, 0
        return
    while state.held_breaks:
        write(state, b"\n")
        state.held_breaks -= 1
    state.place = LINE_START


cdef inline void pass_inside(State* state, u8 byte) noexcept nogil:
    if state.quoted:
        state.quoted = state.escaped or byte != b'"'
        state.escaped = not state.escaped and byte == b"\\"
    elif not is_blank(byte):
        state.quoted, state.last = byte == b'"', byte
        state.depth += (byte == b"{") - (byte == b"}")
        if not state.depth:
            state.place = AFTER


cdef void rewrite(State* state, const u8* text, size_t size) noexcept nogil:
    cdef size_t at
    cdef u8 byte
    for at in range(size):
        byte = text[at]
        if byte == b"\n" and (state.place == BREAK or state.place == INSIDE and not state.quoted):
            state.place, state.indented = BREAK, False
            state.held_breaks += 1
            continue
        if state.place == BREAK:
            if is_blank(byte):
                state.indented |= byte != b"\r"
                continue
            end_break(state, byte)
        if byte == b"\n":
            state.place = LINE_START
        elif state.place == INSIDE:
            pass_inside(state, byte)
        elif byte == b"{" and state.place != OTHER:
            if state.place == AFTER:
                write(state, b"\n")
                state.has_changed_lines = True
            state.place, state.depth, state.last = INSIDE, 1, byte
            state.quoted = state.escaped = False
        elif not is_blank(byte):
            state.place = OTHER
        write(state, byte)


cdef inline bint runs_on_at(const u8* text, size_t at, size_t size) noexcept nogil:
    """Whether the line break here may lie inside an object, or the closing brace here before another on its line."""
    cdef size_t after = at + 1
    while after < size and is_blank(text[after]):
        after += 1
    if after == size:
        return False
    if text[at] == b"}":
        return text[after] == b"{"
    return text[after] != b"\n" and (after > at + 1 or cannot_begin(text[after]))


cdef bint may_run_on(const u8* text, size_t size) noexcept nogil:
    cdef Vector part, following
    cdef u64 opens, blanks, doubts
    cdef size_t start
    for start in range(0, size - 1, 64):
        if size - start > 64:
            part, following = load(text + start), load(text + start + 1)
        else:
            part = load_padded(text + start, size - start, 0)
            following = load_padded(text + start + 1, size - start - 1, 0)
        opens, blanks = where(following, b"{"), bits(either(equal(following, b" "), equal(following, b"\t")))
        doubts = where(part, b"\n") & ~opens | where(part, b"}") & (opens | blanks)
        while doubts:
            if runs_on_at(text, start + trailing_zeros(doubts), size):
                return True
            doubts &= doubts - 1
    return False


cdef bint passes_as_it_is(State* state, const u8* text, size_t size) noexcept nogil:
    """Whether rewriting would change nothing. If so, the state moves on, for which only two lines need reading."""
    cdef const u8* first_break = <const u8*>memchr(text, b"\n", size)
    if first_break == NULL or state.place == BREAK or may_run_on(text, size):
        return False
    cdef size_t head = first_break + 1 - text, tail = size
    while tail > head and (is_blank(text[tail - 1]) or text[tail - 1] == b"\n"):
        tail -= 1
    while tail > head and text[tail - 1] != b"\n":
        tail -= 1
    cdef State trial = state[0]
    trial.out, trial.has_changed_lines = NULL, False
    rewrite(&trial, text, head)
    if trial.place != LINE_START:
        return False
    rewrite(&trial, text + tail, size - tail)
    if trial.place == BREAK or trial.has_changed_lines:
        return False
    trial.has_changed_lines = state.has_changed_lines
    state[0] = trial
    return True


@cython.final
cdef class ObjectSplitter:
    cdef State state

    @property
    def has_changed_lines(self):
        """Whether it has joined or split a line yet."""
        return self.state.has_changed_lines

    @property
    def rest(self):
        """The line breaks that it holds back, for the end of the text."""
        return b"\n" * self.state.held_breaks

    def split(self, chunk):
        cdef const u8[::1] text = chunk
        cdef size_t size = text.shape[0]
        cdef bint is_plain = True
        if size:
            with nogil:
                is_plain = passes_as_it_is(&self.state, &text[0], size)
        if is_plain:
            return chunk
        lines = PyByteArray_FromStringAndSize(NULL, 2 * size + self.state.held_breaks)
        cdef u8* start = <u8*>PyByteArray_AS_STRING(lines)
        self.state.out = start
        with nogil:
            rewrite(&self.state, &text[0], size)
        del lines[self.state.out - start:]
        return lines
