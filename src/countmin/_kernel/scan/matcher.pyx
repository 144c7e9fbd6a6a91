"""Runs the program of a plain regular expression over a column. `readers/plain_patterns.py` makes the programs.

It backtracks, and so finds the match that RE2 and Python do. Each row has a budget of steps in proportion to its
length. A row that uses it up is odd, and left to the library. So is a row with a control character, a stray byte, or
one of the four letters outside ASCII whose other case is within it.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from ..columns.numbers cimport Numbers, new_numbers
from ..columns.texts cimport Span, Texts, new_texts
from ..core.native cimport allocate_or_raise, i64, read32, read64, trailing_zeros, u8, u32, u64, unlikely
from .utf8 cimport STRAY, decode
from .vectors cimport Vector, bits, either, equal, load, load_padded

cpdef enum Instruction:
    TEXT, GREEDY, LAZY, POSSESSIVE, SPLIT, JUMP, SAVE, BEGIN, END, BOUNDARY, MATCH

cdef enum Outcome:
    FAILED, FOUND, ODD

cdef enum:
    GROUPS = 32
    DEPTH = 256  # choices that may be open at once
    STEPS_A_BYTE = 16
    LONGEST_TEXT = 32

MOST_GROUPS, MOST_TEXT = GROUPS, LONGEST_TEXT

cdef u64 ONES = 0x0101010101010101ULL, HIGHS = 0x8080808080808080ULL

cdef struct Step:
    Instruction instruction
    size_t least, most  # of a run, its characters. SPLIT and JUMP keep their targets here, and SAVE its slot.
    size_t size  # of `text`
    bint takes_all
    u8[<int>LONGEST_TEXT] text
    const u8* takes_wide  # by code point, or NULL if a run takes all characters outside ASCII or none
    u8[256] takes  # whether a run takes a character with this byte
    u8[256] begins  # whether a match of this step and the rest may begin with this byte

cdef struct Choice:
    const Step* step
    size_t at, limit


cdef inline bint is_visible_ascii(Span span) noexcept nogil:
    cdef u64 word, unusual = 0
    cdef size_t at
    if span.size >= 8:
        for at in range(0, span.size - 8, 8):
            word = read64(span.data + at)
            unusual |= word | (word - 32 * ONES)
        word = read64(span.data + span.size - 8)
    elif span.size >= 4:
        word = read32(span.data) | read32(span.data + span.size - 4) << 32
    else:
        return span.size == 0
    return not (unusual | word | (word - 32 * ONES)) & HIGHS


cdef bint is_plain(Span span, u32 highest) noexcept nogil:
    cdef size_t at = 0
    cdef u32 code
    while at < span.size:
        at += decode(span.data + at, span.size - at, &code)
        if code < 32 and code != 9 or code > highest or code in (STRAY, 0x130, 0x131, 0x17F, 0x212A):
            return False
    return True


cdef inline bint is_word(Span span, size_t at) noexcept nogil:
    cdef u8 byte = span.data[at] if at < span.size else 0
    return <u8>((byte | 32) - 97) < 26 or <u8>(byte - 48) < 10 or byte == b"_"


cdef inline size_t skip(const Step* run, Span span, size_t at, size_t characters, size_t* taken) noexcept nogil:
    """Past as many of these characters as the run takes."""
    cdef u32 code
    cdef size_t length
    taken[0] = 0
    while taken[0] < characters and at < span.size and run.takes[span.data[at]]:
        length = decode(span.data + at, span.size - at, &code)
        if unlikely(length > 1) and run.takes_wide != NULL and not run.takes_wide[code]:
            break
        at += length
        taken[0] += 1
    return at


cdef inline bint may_begin(const Step* step, Span span, size_t at) noexcept nogil:
    return at == span.size or step.begins[span.data[at]]


cdef inline Outcome match_at(const Step* steps, Span span, size_t at, size_t* saved, i64* budget) noexcept nogil:
    """After a failure, `saved` is as it was."""
    cdef Choice[<int>DEPTH] choices
    cdef Choice* choice
    cdef const Step* step = steps
    cdef size_t i, taken, start, depth = 0
    cdef bint goes_on
    while True:
        budget[0] -= 1
        if unlikely(budget[0] < 0 or depth == DEPTH):
            return ODD
        goes_on = True
        if step.instruction == TEXT:
            goes_on, i = step.size <= span.size - at, 0
            while goes_on and i < step.size:
                goes_on = span.data[at + i] == step.text[i]
                i += 1
            at += step.size
        elif step.instruction <= POSSESSIVE:
            start = at
            at = skip(step, span, at, step.least, &taken)
            goes_on, i = taken == step.least, at
            if goes_on and step.least < step.most:
                if step.instruction == LAZY:
                    choices[depth] = Choice(step, at, step.most - step.least)
                    depth += 1
                elif step.most != <size_t>-1 or step.takes_wide != NULL:
                    at = skip(step, span, at, step.most - step.least, &taken)
                elif step.takes_all:
                    at = span.size
                else:
                    while at < span.size and step.takes[span.data[at]]:
                        at += 1
                if step.instruction == GREEDY and at > i:
                    choices[depth] = Choice(step, at, i)
                    depth += 1
            budget[0] -= at - start
        elif step.instruction == SAVE:
            choices[depth], saved[step.least] = Choice(step, saved[step.least], 0), at
            depth += 1
        elif step.instruction == MATCH:
            return FOUND
        elif step.instruction == SPLIT or step.instruction == JUMP:
            if step.instruction == SPLIT:
                choices[depth] = Choice(step, at, 0)
                depth += 1
            step = steps + step.least
            continue
        elif step.instruction == BOUNDARY:
            goes_on = is_word(span, at - 1) != is_word(span, at)
        else:
            goes_on = at == (0 if step.instruction == BEGIN else span.size)
        step += 1

        while not goes_on:
            if not depth:
                return FAILED
            choice = choices + depth - 1
            step, at = choice.step, choice.at
            if step.instruction == SAVE:
                saved[step.least] = at
            elif step.instruction == SPLIT:
                step, goes_on = steps + step.most, True
                depth -= 1
                continue
            elif step.instruction == GREEDY:
                while at > choice.limit and not goes_on:
                    at -= 1
                    goes_on = step[1].begins[span.data[at]]
            else:
                taken = 1
                while choice.limit and taken and not goes_on:
                    at = skip(step, span, at, 1, &taken)
                    choice.limit -= 1
                    goes_on = taken != 0 and may_begin(step + 1, span, at)
            if step.instruction != SAVE:
                budget[0] -= at - choice.at if step.instruction == LAZY else choice.at - at
            choice.at = at
            step += 1
            depth -= not goes_on


@cython.final
cdef class Matcher:
    """A step is (instruction, least, most, text, takes, takes_wide, begins). Threads may share a matcher.

    `signs` is None, or (bytes, distance, bytes): a match begins with one of two bytes, and has one of the other two at
    that distance. A row with a code point above `highest` is odd, and `takes_wide` is empty or reaches that far.
    """

    cdef Step* steps
    cdef size_t groups, distance
    cdef list program  # which owns the wide tables
    cdef u32 highest
    cdef bint is_anchored, has_signs
    cdef u8[4] signs

    def __cinit__(self, list steps not None, size_t groups, signs, bint is_anchored, u32 highest):
        cdef Step* step
        cdef bytes text, takes, takes_wide, begins
        if groups > GROUPS:
            raise ValueError(f"a matcher has up to {MOST_GROUPS} groups")
        self.steps = step = <Step*>allocate_or_raise(len(steps) * sizeof(Step))
        self.groups, self.is_anchored, self.highest, self.has_signs = groups, is_anchored, highest, bool(signs)
        self.program = list(steps)
        for instruction, least, most, text, takes, takes_wide, begins in steps:
            if len(text) > LONGEST_TEXT or len(takes) != 256 or len(begins) != 256 or 0 < len(takes_wide) <= highest:
                raise ValueError("a step's text or tables have the wrong size")
            step.instruction, step.least, step.most = instruction, least, <size_t>-1 if most is None else most
            step.size, step.takes_all = len(text), all(takes[32:]) and takes[9]
            step.takes_wide = <const u8*>takes_wide if takes_wide else NULL
            memcpy(step.text, <const char*>text, len(text))
            memcpy(step.takes, <const char*>takes, 256)
            memcpy(step.begins, <const char*>begins, 256)
            step += 1
        if signs:
            first, self.distance, second = signs
            self.signs[:] = [first[0], first[len(first) - 1], second[0], second[len(second) - 1]]

    def __dealloc__(self):
        free(self.steps)

    cdef inline u64 starts_in(self, Span span, size_t base) noexcept nogil:
        """Bit i is set where a match may begin at `base` + i."""
        cdef size_t left = span.size - base, back = 64 - left if left < 64 <= span.size else 0
        cdef Vector text = load(span.data + base - back) if span.size >= 64 else load_padded(span.data, left, 0)
        cdef u64 first = bits(either(equal(text, self.signs[0]), equal(text, self.signs[1])))
        cdef u64 second = bits(either(equal(text, self.signs[2]), equal(text, self.signs[3])))
        cdef u64 unseen = ~(<u64>-1 >> self.distance) if left > 64 else 0
        return (first & (second >> self.distance | unseen)) >> back

    cdef inline Outcome search(self, Span span, size_t* saved) noexcept nogil:
        cdef i64 budget = STEPS_A_BYTE * span.size + 256
        cdef Outcome outcome = FAILED
        cdef size_t at = 0, base = 0
        cdef u64 starts = 0
        if not (is_visible_ascii(span) or is_plain(span, self.highest)):
            return ODD
        while outcome == FAILED:
            if self.has_signs:
                while not starts:
                    if base >= span.size:
                        return FAILED
                    starts = self.starts_in(span, base)
                    base += 64
                at, starts = base - 64 + trailing_zeros(starts), starts & starts - 1
            else:
                while not (may_begin(self.steps, span, min(at, span.size)) or self.is_anchored):
                    at += 1
                if at > (0 if self.is_anchored else span.size) or not may_begin(self.steps, span, at):
                    return FAILED
            outcome = match_at(self.steps, span, at, saved, &budget)
            at += 1
        return outcome

    def match(self, Texts texts not None):
        """Return (found, groups, odd): 1 or 0 for each row, a column for each group of the first match, and rows."""
        cdef Numbers found = new_numbers(texts.size), odd = new_numbers(texts.size)
        cdef list columns = [new_texts(texts.size, texts.owner) for _ in range(self.groups)]
        cdef (Span*)[<int>GROUPS] spans
        cdef size_t[2 * <int>GROUPS] saved
        cdef size_t row, group, odd_rows = 0
        cdef Outcome outcome
        cdef Span span
        for group in range(self.groups):
            spans[group] = (<Texts>columns[group]).spans
        with nogil:
            for row in range(texts.size):
                span = texts.spans[row]
                for group in range(self.groups):
                    saved[2 * group] = saved[2 * group + 1] = 0
                outcome = self.search(span, saved)
                found.values[row], odd.values[odd_rows] = outcome == FOUND, row
                odd_rows += outcome == ODD
                for group in range(self.groups):
                    spans[group][row].size = saved[2 * group + 1] - saved[2 * group] if outcome == FOUND else 0
                    spans[group][row].data = span.data + saved[2 * group] if spans[group][row].size else NULL
        odd.size = odd_rows
        return found, columns, odd
