"""Takes the variables of an nginx log_format from lines in which each ends at the first byte that can end it."""

cimport cython

from ..columns.numbers cimport Numbers
from ..columns.texts cimport Span, Texts
from ..core.native cimport i64, trailing_zeros, u8, u64, unlikely
from .picker cimport ODD, Picker, Strip, TakeLine, clear_row, next_line, skip_digits, take_each
from .vectors cimport Vector, bits, either, equal, load


cpdef enum Shape:
    TEXT
    QUOTED  # in which a backslash escapes the next byte
    STATUS  # three digits
    TWO_WORDS
    LIST  # that is odd when it has several items


cdef inline size_t find(const u8* text, size_t at, u8 stop, u8 other) noexcept nogil:
    """The first of two bytes, or else the line feed."""
    cdef Vector part
    cdef u64 found
    while True:
        part = load(text + at)
        found = bits(either(either(equal(part, stop), equal(part, other)), equal(part, b"\n")))
        if found:
            return at + trailing_zeros(found)
        at += 64


cdef inline bint starts_with(const u8* text, Span literal) noexcept nogil:
    cdef size_t i
    for i in range(literal.size):
        if text[i] != literal.data[i]:
            return False
    return True


@cython.final
cdef class LogFormatPicker(Picker):
    """A line is `literals` with a variable between each two. `columns` has each variable's column, or -1.

    Only the first and the last literal may be empty, and none holds a line break. A variable at the end of
    the line cannot hold the `separator`.
    """

    cdef Texts literals
    cdef Numbers shapes, columns
    cdef u8 separator

    def __cinit__(self, literals, shapes, columns, u8 separator):
        if not len(literals) - 1 == len(shapes) == len(columns) or any([b"\n" in literal for literal in literals]):
            raise ValueError("each variable needs a shape, a column and a literal on either side, all in one line")
        self.literals, self.shapes, self.columns = Texts.of(literals), Numbers.of(shapes), Numbers.of(columns)
        self.width, self.separator = max(columns, default=-1) + 1, separator

    cdef size_t take(self, Strip* strip, size_t at) noexcept nogil:
        return take_each(self, <TakeLine>self.take_line, strip, at)

    cdef inline size_t take_line(self, Strip* strip, size_t at) noexcept nogil:
        cdef const u8* text = strip.text
        cdef Span literal = self.literals.spans[0]
        cdef size_t i, end
        cdef i64 shape
        cdef u8 stop
        clear_row(strip, self.width)
        if text[at] <= b" " or not starts_with(text + at, literal):
            return ODD
        at += literal.size
        for i in range(self.shapes.size):
            literal, shape = self.literals.spans[i + 1], self.shapes.values[i]
            stop = literal.data[0] if literal.size else self.separator
            if shape == STATUS:
                end = skip_digits(text, at)
                if unlikely(end != at + 3):
                    return ODD
            elif shape == QUOTED:
                end = find(text, at, stop, b"\\")
                while unlikely(text[end] == b"\\") and text[end + 1] != b"\n":
                    end = find(text, end + 2, stop, b"\\")
            else:
                end = find(text, at, stop, b"\r")
                if shape == TWO_WORDS:
                    if text[end] != b" ":
                        return ODD
                    end = find(text, end + 1, stop, b"\r")
                elif shape == LIST and text[end] == b" " and (text[end - 1] == b"," or text[end + 1] == b":"):
                    return ODD
            if unlikely(not starts_with(text + end, literal)):
                return ODD
            if self.columns.values[i] >= 0:
                strip.columns[self.columns.values[i]][strip.row] = Span(text + at, end - at)
            at = end + literal.size
        return ODD if at and text[at - 1] == b" " else next_line(text, at)
