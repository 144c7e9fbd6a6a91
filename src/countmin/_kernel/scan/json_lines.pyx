"""Validates JSON Lines, and takes the values at dotted paths.

A line is a chain of single values (strings, numbers and words) with frames between them, such as `}, "user": {"id": `.
The rows of a log have few frames. So each is parsed once, and kept as a step from the place of one value to that of
the next; from then on it is only compared. A place stands for all the containers that are open around a value, so a
frame that was valid after a place is valid there again. The items of a list share one place, unless a path names them.

A line is odd if it is not JSON, if it reaches a part of a wanted path twice, or if a wanted value is a list, an
object or `-0`, all of which the library spells anew.
"""

cimport cython
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memset

from ..columns.texts cimport Span, Texts
from ..core.native cimport likely, read32, read64, u8, u64, unlikely
from .escapes cimport string_end, take_string, unescape
from .picker cimport ODD, Picker, Strip, TakeLine, clear_row, quotes_and_controls, skip_digits, take_each
from .vectors cimport Vector, bits, either, equal, load

cdef enum:
    CAPACITY = 4096  # places, and steps
    SLOTS = 2 * CAPACITY
    CHOICES = 16  # steps from one place
    DEEPEST = 64
    NOWHERE = -1

cdef enum Value:
    STRING, WANTED_STRING, NUMBER, WORD, LINE_END


cdef struct Step:
    u64 head[2]  # the frame's first 16 bytes
    u64 mask[2]
    const u8* frame
    size_t size
    Value value  # that follows the frame
    int column  # that takes the value, or NOWHERE
    u64 reaches  # a bit for each prefix
    Place* to
    Step* other  # from the same place


cdef struct Place:
    Step* first
    Place* container
    u64 name  # a hash, which only keeps apart the steps that follow different members
    int index  # in a list, or NOWHERE in an object
    int prefix  # that the way here spells, or NOWHERE
    int depth


cdef inline size_t skip_blanks(const u8* text, size_t at) noexcept nogil:
    while text[at] == b" " or text[at] == b"\t" or text[at] == b"\r":
        at += 1
    return at


cdef inline size_t number_end(const u8* text, size_t at) noexcept nogil:
    if unlikely(text[at] == b"-"):
        at += 1
    cdef size_t end = skip_digits(text, at)
    if unlikely((end == at) | ((text[at] == b"0") & (end > at + 1))):
        return ODD
    if text[end] == b".":
        at, end = end + 1, skip_digits(text, end + 1)
    if unlikely(text[end] | 32 == b"e") and end > at:
        at = end + 1 + (text[end + 1] == b"+" or text[end + 1] == b"-")
        end = skip_digits(text, at)
    return end if likely(end > at) else ODD


cdef inline size_t word_end(const u8* text, size_t at) noexcept nogil:
    cdef u64 four = read32(text + at)
    cdef bint false = (four == read32(b"fals")) & (text[at + 4] == b"e")
    if likely(false | (four == read32(b"true")) | (four == read32(b"null"))):
        return at + 4 + false
    return at + 3 if not memcmp(text + at, b"NaN", 3) else ODD


cdef inline bint has_frame(const Step* step, const u8* text) noexcept nogil:
    if unlikely((read64(text) ^ step.head[0]) & step.mask[0] | (read64(text + 8) ^ step.head[1]) & step.mask[1] != 0):
        return False
    if likely(step.size <= 16):
        return True
    cdef const u8* frame = step.frame
    cdef size_t i = 16, last = step.size - 16
    while i < last:
        if (read64(text + i) ^ read64(frame + i)) | (read64(text + i + 8) ^ read64(frame + i + 8)):
            return False
        i += 16
    return not (read64(text + last) ^ read64(frame + last)) | (read64(text + last + 8) ^ read64(frame + last + 8))


@cython.final
cdef class JsonPicker(Picker):
    """`paths` differ from each other. With `as_written`, only strings are taken, and they keep their escapes."""

    cdef bint as_written
    cdef Texts prefixes  # each with a dot at its end: first the paths, then what they start with, last the empty one
    cdef int last_index  # that a path names
    cdef size_t places_used, steps_used
    cdef Step* steps
    cdef Place* places  # the first is that of the whole line
    cdef unsigned short[SLOTS] slots

    def __cinit__(self, paths, bint as_written=False):
        self.as_written = as_written
        names = [path.split(b".") for path in paths]
        starts = [b".".join(parts[:depth]) for parts in names for depth in range(1, len(parts))]
        self.prefixes = Texts.of([*[prefix + b"." for prefix in dict.fromkeys([*paths, *starts])], b""])
        self.width = len(paths)
        self.last_index = max([0] + [int(name) for parts in names for name in parts if name.isdigit() and not name[9:]])
        self.steps, self.places = <Step*>malloc(CAPACITY * sizeof(Step)), <Place*>malloc(CAPACITY * sizeof(Place))
        if self.steps == NULL or self.places == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.steps)
        free(self.places)

    def pick(self, data, line_feeds):
        self.forget()  # steps point into the block
        return Picker.pick(self, data, line_feeds)

    cdef void forget(self) noexcept nogil:
        memset(self.slots, 0, sizeof(self.slots))
        self.places[0] = Place(NULL, NULL, 0, NOWHERE, self.prefixes.size - 1, 0)
        self.places_used, self.steps_used = 1, 0

    cdef void mark(self, const u8* text, size_t words, u64* marks) noexcept nogil:
        cdef Vector part
        cdef size_t i
        for i in range(words):
            part = load(text + 64 * i)
            marks[i] = bits(either(quotes_and_controls(part), equal(part, b"\\")))

    cdef size_t take(self, Strip* strip, size_t at) noexcept nogil:
        return take_each(self, <TakeLine>self.take_line, strip, at)

    cdef inline size_t take_line(self, Strip* strip, size_t at) noexcept nogil:
        if unlikely((self.places_used | self.steps_used) >= CAPACITY // 2):
            self.forget()
        cdef const u8* text = strip.text
        cdef const u8* marks = strip.marks
        cdef Place* place = self.places
        cdef Step* step = place.first
        cdef size_t start, end
        cdef u64 reached = 0
        clear_row(strip, self.width)
        while True:
            if unlikely(step == NULL):
                step = self.learn(strip, at, place)
                if step == NULL:
                    return ODD
            if unlikely(not has_frame(step, text + at)):
                step = step.other
                continue
            start = at + step.size
            if likely(step.value == STRING):
                end = string_end(text, marks, start, True)
                if unlikely(end == ODD):
                    return ODD
                at = end + 1
            elif step.value == WANTED_STRING:
                if unlikely(self.as_written):
                    end = string_end(text, marks, start, True)
                    strip.columns[step.column][strip.row] = Span(text + start, end - start)
                else:
                    end = take_string(strip, start, True, &strip.columns[step.column][strip.row])
                if unlikely(end == ODD):
                    return ODD
                at = end + 1
            elif step.value == LINE_END:
                return ODD if reached & step.reaches else start
            else:
                end = number_end(text, start) if step.value == NUMBER else word_end(text, start)
                if unlikely(end == ODD):
                    step = step.other
                    continue
                if step.column != NOWHERE and not self.as_written:
                    if unlikely(text[start] == b"-") and end == start + 2 and text[start + 1] == b"0":
                        return ODD
                    strip.columns[step.column][strip.row] = Span(text + start, (end - start) * (text[start] != b"n"))
                at = end
            if unlikely(reached & step.reaches != 0):
                return ODD
            reached |= step.reaches
            place = step.to
            step = place.first

    cdef Step* learn(self, Strip* strip, size_t start, Place* origin) noexcept nogil:
        """Parse the frame at `start`, which follows a value at `origin`, and keep it. NULL if the line is odd."""
        cdef const u8* text = strip.text
        cdef Place* place = origin
        cdef bint after_value = origin != self.places, in_list
        cdef size_t at = skip_blanks(text, start)
        cdef Step step
        step.reaches, step.column = 0, NOWHERE
        if not after_value and text[at] != b"{":
            return NULL
        while True:
            at = skip_blanks(text, at)
            if after_value and place == self.places:
                if text[at] != b"\n":
                    return NULL
                step.value, at = LINE_END, at + 1
                break
            if after_value:
                in_list, at = place.index != NOWHERE, at + 1
                if text[at - 1] == b",":
                    place, after_value = self.enter(strip, &at, place.container, place.index + in_list), False
                elif text[at - 1] == (c"]" if in_list else c"}"):
                    place = place.container
                else:
                    return NULL
            else:
                if place.prefix != NOWHERE and place != self.places:
                    if step.reaches >> (place.prefix & 63) & 1:
                        return NULL
                    step.reaches |= <u64>1 << (place.prefix & 63)
                    step.column = place.prefix if <size_t>place.prefix < self.width else NOWHERE
                if text[at] == b'"':
                    step.value, at = STRING if step.column == NOWHERE else WANTED_STRING, at + 1
                    break
                if text[at] != b"{" and text[at] != b"[":
                    step.value = NUMBER if number_end(text, at) != ODD else WORD
                    if step.value == WORD and word_end(text, at) == ODD:
                        return NULL
                    break
                if step.column != NOWHERE or place.depth == DEEPEST:
                    return NULL
                in_list, at = text[at] == b"[", skip_blanks(text, at + 1)
                if text[at] == (c"]" if in_list else c"}"):
                    after_value, at = True, at + 1
                else:
                    place = self.enter(strip, &at, place, 0 if in_list else NOWHERE)
            if place == NULL:
                return NULL
        step.frame, step.size, step.to, step.other = text + start, at - start, place, NULL
        return self.keep(origin, &step)

    cdef Step* keep(self, Place* origin, Step* step) noexcept nogil:
        """Put a step last among those from a place. Where there are too many, it replaces the last."""
        cdef Step** link = &origin.first
        cdef size_t choices = 1
        step.head[0], step.head[1] = read64(step.frame), read64(step.frame + 8)
        step.mask[0] = step.mask[1] = 0
        memset(step.mask, 0xFF, min(step.size, <size_t>16))
        while link[0] != NULL and choices < CHOICES:
            link, choices = &link[0].other, choices + 1
        if link[0] == NULL:
            if self.steps_used == CAPACITY:
                return NULL
            link[0] = &self.steps[self.steps_used]
            self.steps_used += 1
        link[0][0] = step[0]
        return link[0]

    cdef Place* enter(self, Strip* strip, size_t* at, Place* container, int index) noexcept nogil:
        """The place of a list's item, or of the member whose name is next, which `at` then passes. NULL if odd."""
        cdef const u8* text = strip.text
        cdef u8[10] digits
        cdef Span name = Span(&digits[0] + 10, 0)
        cdef size_t end, i
        cdef u64 hash = 0
        cdef int rest
        if index == NOWHERE:
            end = skip_blanks(text, at[0])
            end = unescape(strip, end + 1, True, &name) if text[end] == b'"' else ODD
            if end == ODD:
                return NULL
            end = skip_blanks(text, end + 1)
            if text[end] != b":":
                return NULL
            at[0] = end + 1
            for i in range(name.size):
                hash = 31 * hash + name.data[i]
        elif container.prefix == NOWHERE:
            index = 0
        elif index > self.last_index:
            return self.place_of(container, 0, self.last_index + 1, NOWHERE)
        else:
            rest = index
            while rest or not name.size:
                name = Span(name.data - 1, name.size + 1)
                digits[10 - name.size], rest = 48 + rest % 10, rest // 10
        return self.place_of(container, hash, index, self.prefix_of(container.prefix, name))

    cdef int prefix_of(self, int outer, Span name) noexcept nogil:
        """The prefix that is another one followed by a name, or NOWHERE."""
        if outer == NOWHERE:
            return NOWHERE
        cdef Span start = self.prefixes.spans[outer], prefix
        cdef size_t i
        for i in range(self.prefixes.size):
            prefix = self.prefixes.spans[i]
            if prefix.size == start.size + name.size + 1 and not memcmp(prefix.data, start.data, start.size):
                if not memcmp(prefix.data + start.size, name.data, name.size):
                    return i
        return NOWHERE

    cdef Place* place_of(self, Place* container, u64 name, int index, int prefix) noexcept nogil:
        cdef u64 mixed = (name + <u64>index + (<u64>(container - self.places) << 32)) * 0x9E3779B97F4A7C15ULL
        cdef size_t slot = (mixed >> 40) % SLOTS
        cdef Place* place
        while self.slots[slot]:
            place = &self.places[self.slots[slot]]
            if place.container == container and place.name == name and place.index == index and place.prefix == prefix:
                return place
            slot = (slot + 1) % SLOTS
        if self.places_used == CAPACITY:
            return NULL
        self.slots[slot], place = self.places_used, &self.places[self.places_used]
        place[0] = Place(NULL, container, name, index, prefix, container.depth + 1)
        self.places_used += 1
        return place
