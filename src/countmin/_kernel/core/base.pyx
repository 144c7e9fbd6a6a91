"""The base of every public sketch: it checks events and queries under the lock, and hands them to a Sink."""

cimport cython
from cpython.bytearray cimport PyByteArray_Resize
from cpython.exc cimport PyErr_CheckSignals
from cpython.object cimport PyObject

from ..columns.texts cimport Texts, take_texts
from .items cimport NO_ITEM, hash_item
from .key cimport TEXT, UNKNOWN, Event
from .native cimport u8, u64, unlikely
from .pending cimport drain_for, enqueue, forget
from ..tables.parallel cimport WORTHWHILE, finish_parallel, start_parallel
from .rows cimport count_rows, estimate_rows
from .values cimport NO_TIME, Scratch, borrow_key, from_key, is_null, to_borrowable, to_count, to_time

from reprlib import repr as brief

from countmin.errors import FormatError, TooManyGroupsError

cdef enum:
    SLICE = 1 << 20  # rows counted between chances for Ctrl-C and for other threads
    TRIAL = 1 << 14  # plain rows that a batch must show before it gets whole slices, and a second core
    AFTER_ODD = 64  # rows taken one by one after a slice could take none
    QUERY_SLICE = 1 << 15
    KEY_SCRATCH = 1024
    PART_ROWS = 1 << 13  # the most keys that go through a sketch's rules at once, and their bytes
    PART_BYTES = 1 << 18

cdef object ONE = 1, END = object()
cdef tuple KEY_TYPES = (None, str, int), REFUSALS = (TypeError, OverflowError, ValueError)


@cython.final
cdef class Guard(Lock):
    """`with` this, a sink holds every event added so far, and no other thread touches it."""

    def __enter__(self):
        self.acquire()
        drain_for(self.sink)

    def __exit__(self, kind, error, traceback):
        self.release()


class ShapedKey(bytes):
    """A text key as the sketch holds it, to which the sketch's rules are not applied again."""

    __slots__ = ()


def shaped(key):
    """The key, marked as one that the sketch holds in this form."""
    if isinstance(key, str):
        return ShapedKey(key, "utf-8", "surrogateescape")
    return ShapedKey(key) if isinstance(key, bytes) else key


cdef inline bint needs_shaping(SketchBase sketch, object key) except -1:
    return unlikely(sketch._shapes_keys) and isinstance(key, (str, bytes)) and not isinstance(key, ShapedKey)


@cython.final
cdef class HashedKey:
    """A checked and hashed key, for asking a sink about."""

    @property
    def hash(self):
        return self.key.hash

    @property
    def raw(self):
        """The key as bytes or an int."""
        return from_key(&self.key, self.kind)


cdef inline object convert(SketchBase sketch, object source, Key* key, Kind* kind, Scratch* scratch):
    """Fill `key` and `kind`, and return the object that a long key borrows its bytes from."""
    kind[0] = borrow_key(<PyObject*>source, key, scratch, sketch.checks.seed)
    if unlikely(kind[0] == UNKNOWN or sketch.checks.bounded):
        source = sketch._plain_key(source)
        if not isinstance(source, bytes):
            source = to_borrowable(source)
        kind[0] = borrow_key(<PyObject*>source, key, scratch, sketch.checks.seed)
    return source


cdef inline int check_kind(SketchBase sketch, Kind kind, object source) except -1:
    if unlikely(kind != sketch.checks.kind and sketch.checks.kind != UNKNOWN):
        held, given = ("integer", "text") if kind == TEXT else ("text", "an integer")
        raise TypeError(f"this sketch holds {held} keys, and {brief(source)} is {given}; convert the key")
    return 0


cdef inline bint skips(Column column, object value) except -1:
    return column is not None and column.nullable and is_null(value)


cdef inline bint needs_gil(Column column) noexcept:
    return column is not None and column.needs_gil


cdef inline bint is_batched(Column column) noexcept:
    return column is None or column.batched


cdef object at_position(error, size_t position):
    for kind in REFUSALS:
        if isinstance(error, kind):
            return kind(f"item at position {position}: {error}")


cdef Py_ssize_t count_slice(
    SketchBase sketch, Column keys, Column counts, Column times, Column items, size_t limit
) except -1:
    cdef size_t done
    cdef Sink parallel = None
    sketch._lock.wait_to_write()
    with sketch._lock:
        sketch.begin_slice(times is not None, items is not None)
        if limit == SLICE and counts is None and keys.available() >= WORTHWHILE:
            parallel = start_parallel(sketch.sink)
        sink = sketch.sink if parallel is None else parallel
        if needs_gil(keys) or needs_gil(counts) or needs_gil(times) or needs_gil(items):
            done = count_rows(sink, &sketch.checks, keys, counts, times, items, limit)
        else:
            with nogil:
                done = count_rows(sink, &sketch.checks, keys, counts, times, items, limit)
        if parallel is not None:
            finish_parallel(parallel)
        return done


cdef Py_ssize_t estimate_slice(SketchBase sketch, Column keys, i64* estimates) except -1:
    cdef size_t done
    with sketch._lock:
        if keys.needs_gil:
            return estimate_rows(sketch.sink, &sketch.checks, keys, estimates, QUERY_SLICE)
        with nogil:
            done = estimate_rows(sketch.sink, &sketch.checks, keys, estimates, QUERY_SLICE)
        return done


@cython.no_gc_clear
cdef class SketchBase:
    def __cinit__(self):
        self._lock = Guard()
        self._lock.sink = self.sink = Sink()

    def __dealloc__(self):
        forget(self.sink)

    def _attach(
        self, Sink sink not None, u64 seed, bint negative_counts=False, largest_key=None, bint optional_items=False
    ):
        cdef bint bounded = largest_key is not None
        with self._lock:
            self._lock.sink = self.sink = sink
            self.checks = Checks(seed, UNKNOWN, negative_counts, bounded, largest_key or 0, optional_items)

    def _plain_key(self, key):
        """A subclass with keys of its own turns them into str, bytes or int here, or refuses them."""
        return key

    def _placed(self, times, groups):
        """The one column that tells the sink where each row goes."""
        return times

    def _units(self, count):
        return self.units(count)

    @cython.final
    cdef i64 units(self, object count) except? -1:
        if unlikely(self._decimals) and type(count).__name__ == "Decimal":
            count = count.scaleb(self._decimals)
        return to_count(count)

    @cython.final
    cdef object asked(self, object source):
        return self._key_asked(source) if needs_shaping(self, source) else source

    def _meet_negative(self, count):
        """Refuse a negative count, or make room for it and set `_takes_negative`, as a signed store does."""
        self._refuse_negative(count)

    def _refuse_negative(self, count):
        raise ValueError(f"a count cannot be negative: {count}")

    @property
    def _takes_negative(self):
        return self.checks.negative_counts

    @_takes_negative.setter
    def _takes_negative(self, bint takes):
        self.checks.negative_counts = takes

    @property
    def _hash_seed(self):
        return self.checks.seed

    @property
    def _kind(self):
        return self.checks.kind

    @property
    def _key_type(self):
        return KEY_TYPES[self.checks.kind]

    @_key_type.setter
    def _key_type(self, key_type):
        self.checks.kind = <Kind><int>KEY_TYPES.index(key_type)

    def add(self, key, count=1):
        """Count `key`, a str, bytes or int, `count` times. A refused call changes nothing."""
        self.push(key, count, NO_TIME, NO_ITEM)

    cdef int add_row(self, object key, object count, object at, object item) except -1:
        """One row of a batch. A subclass that takes items or groups reads them here."""
        return self.push(key, count, NO_TIME if at is None else to_time(at), NO_ITEM)

    cdef int begin_slice(self, bint timed, bint paired) except -1:
        return 0

    @cython.final
    cdef int push(self, object source, object count, i64 time, u64 item) except -1:
        cdef u8[KEY_SCRATCH] text
        cdef Scratch scratch = Scratch(&text[0], &text[KEY_SCRATCH])
        cdef Event event
        cdef Kind kind
        event.time, event.item = time, item
        event.count = 1 if count is ONE else self.units(count)
        if event.count < 0 and not self.checks.negative_counts:
            self._meet_negative(count)
        if needs_shaping(self, source):
            for key in self._keys_counted(source):
                self.push(key, count, time, item)
            return 0
        _owner = convert(self, source, &event.key, &kind, &scratch)
        if self._lock.owner:
            self._lock.wait_to_write()
        # From here on no Python code runs, so no other thread does.
        check_kind(self, kind, source)
        if event.count:
            if not enqueue(self.sink, &event):
                raise OverflowError(f"a count of {count} would take the gross total past its limit of 2**62 - 1")
            self.checks.kind = kind
        return 0

    def __getitem__(self, source):
        cdef u8[KEY_SCRATCH] text
        cdef Scratch scratch = Scratch(&text[0], &text[KEY_SCRATCH])
        cdef Key key
        cdef Kind kind
        _owner = convert(self, self.asked(source), &key, &kind, &scratch)
        if self._lock.owner:
            self._lock.acquire()
            self._lock.release()
        check_kind(self, kind, source)
        drain_for(self.sink)
        return self.sink.estimate(&key)

    def _hashed(self, source):
        cdef Scratch no_room = Scratch(NULL, NULL)
        cdef HashedKey hashed = HashedKey()
        hashed.owner = convert(self, self.asked(source), &hashed.key, &hashed.kind, &no_room)
        check_kind(self, hashed.kind, source)
        return hashed

    def _feed(
        self, Column keys not None, Column counts, Column times, Column items, bint are_shaped, size_t position=0
    ):
        """Count rows until a column ends. Return the position that was reached, and whether `keys` ended there."""
        cdef bint batched = keys.batched and is_batched(counts) and is_batched(times) and is_batched(items)
        cdef size_t done, limit = TRIAL, next_slice = 0
        cdef Texts part
        shape = None
        if self._shapes_keys and not are_shaped:
            shape = self._shaper_for_counting(counts is None and times is None and items is None)
            batched &= shape is not None
        while True:
            PyErr_CheckSignals()
            if batched and self.checks.kind == TEXT and shape is not None:
                part = take_texts(keys, PART_ROWS, PART_BYTES)
                if part.size:
                    shaped_keys = shape(part).as_keys()
                    end, keys_ended = SketchBase._feed(self, shaped_keys, counts, times, items, True, position)
                    if not keys_ended:
                        return end, False
                    position += part.size
                    continue
            elif batched and self.checks.kind != UNKNOWN and position >= next_slice:
                done = count_slice(self, keys, counts, times, items, limit)
                position += done
                if done == SLICE:
                    with nogil:  # a turn for other threads
                        pass
                if done == limit:
                    limit = SLICE
                    continue
                limit, next_slice = TRIAL, position + AFTER_ODD * (done == 0)
            key = keys.pop_key(END)
            if key is END:
                return position, True
            count = ONE if counts is None else counts.pop(END)
            at = None if times is None else times.pop(END)
            item = None if items is None else items.pop_key(END)
            if count is END or at is END or item is END:
                return position, False
            if not (
                skips(keys, key) or skips(counts, count) or skips(times, at)
                or skips(items, item) and not self.checks.optional_items
            ):
                try:
                    self.add_row(shaped(key) if are_shaped and self._shapes_keys else key, count, at, item)
                except (FormatError, TooManyGroupsError):
                    raise
                except REFUSALS as error:
                    raise at_position(error, position) from None
            position += 1

    def _estimates(self, Column keys not None, size_t first_position=0):
        """Each row's estimate, as a view of 64-bit integers."""
        cdef bytearray estimates = bytearray()
        cdef size_t done = 0
        cdef i64* found
        cdef Texts part
        shape = self._shaper_for_asking() if self._shapes_keys else None
        while True:
            PyErr_CheckSignals()
            if <size_t>len(estimates) <= (done + QUERY_SLICE) * sizeof(i64):
                PyByteArray_Resize(estimates, (2 * done + QUERY_SLICE + 1) * sizeof(i64))
            found = <i64*><char*>estimates
            if keys.batched and self.checks.kind != UNKNOWN and not self._shapes_keys:
                done += estimate_slice(self, keys, found + done)
            elif keys.batched and self.checks.kind == TEXT and shape is not None:
                part = take_texts(keys, PART_ROWS, PART_BYTES)
                if part.size:
                    done += estimate_slice(self, shape(part).as_keys(), found + done)
                    continue
            key = keys.pop_key(END)
            if key is END:
                PyByteArray_Resize(estimates, done * sizeof(i64))
                return memoryview(estimates).cast("q")
            try:
                found[done] = 0 if skips(keys, key) else SketchBase.__getitem__(self, key)
            except REFUSALS as error:
                raise at_position(error, first_position + done) from None
            done += 1


cdef class PairBase(SketchBase):
    """A SketchBase whose every event is a key with an item."""

    def add(self, key, item):
        """Note that `key` came with `item`. Each is a str, bytes or int. A refused call changes nothing."""
        self.add_row(key, ONE, None, item)

    cdef int add_row(self, object key, object count, object at, object item) except -1:
        return self.push(key, count, NO_TIME, hash_item(item, self.checks.seed, False, "an item"))
