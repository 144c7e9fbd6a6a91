"""The rules for keys, counts and times, applied to Python objects."""

from libc.math cimport floor, isfinite

from .key cimport INTEGER, SHORT, integer_bits, is_negative, key_bytes, set_integer
from .native cimport MAX_TOTAL, u32

import operator
from datetime import datetime
from reprlib import repr as brief


cdef extern from "Python.h" nogil:
    int PyUnicode_KIND(PyObject*)
    void* PyUnicode_DATA(PyObject*)
    u32 PyUnicode_READ(int kind, void* data, Py_ssize_t index)
    unsigned long long PyLong_AsUnsignedLongLongMask(PyObject*)
    size_t _PyLong_NumBits(PyObject*)


END_OF_TIME = LATEST_SECOND * MICROSECONDS


cdef Kind borrow_wide_text(PyObject* text, Key* key, Scratch* scratch, u64 seed) noexcept nogil:
    # CPython's own encoders allocate for every key, and PyUnicode_AsUTF8 leaves that copy in the caller's string.
    cdef Py_ssize_t i, length = PyUnicode_GET_LENGTH(text)
    if 4 * length > scratch.end - scratch.next:
        return UNKNOWN
    cdef int kind = PyUnicode_KIND(text)
    cdef void* characters = PyUnicode_DATA(text)
    cdef u8* out = scratch.next
    cdef u32 code
    for i in range(length):
        code = PyUnicode_READ(kind, characters, i)
        if code < 0x80:
            out[0] = code
            out += 1
        elif code < 0x800:
            out[0], out[1] = 0xC0 | code >> 6, 0x80 | code & 0x3F
            out += 2
        elif 0xD800 <= code < 0xE000:
            return UNKNOWN
        elif code < 0x10000:
            out[0], out[1], out[2] = 0xE0 | code >> 12, 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
            out += 3
        else:
            out[0], out[1] = 0xF0 | code >> 18, 0x80 | code >> 12 & 0x3F
            out[2], out[3] = 0x80 | code >> 6 & 0x3F, 0x80 | code & 0x3F
            out += 4
    set_text(key, scratch.next, out - scratch.next, seed)
    scratch.next = out
    return TEXT


cdef Kind borrow_integer(PyObject* value, Key* key, u64 seed) noexcept nogil:
    cdef int overflow
    cdef i64 whole = PyLong_AsLongLongAndOverflow(value, &overflow)
    if not overflow:
        set_integer(key, whole, whole < 0, seed)
    elif overflow > 0 and _PyLong_NumBits(value) == 64:
        set_integer(key, PyLong_AsUnsignedLongLongMask(value), False, seed)
    else:
        return UNKNOWN
    return INTEGER


cdef str digits(number):
    return brief(number) if number.bit_length() < 10_000 else f"of {number.bit_length():,} bits"  # repr has a limit


cdef int refuse_rounded(object value) except -1:
    """A column turns its whole floats into integers, except for those that are too large to be exact."""
    if isinstance(value, float) and value.is_integer() and abs(value) >= 2 ** 24:
        raise TypeError(
            f"the float {value!r} may be a rounded id; read its column as text or as integers, "
            "as pandas does with dtype='Int64'"
        )
    return 0


cdef object to_borrowable(object key):
    """The bytes or int that `borrow_key` takes in place of a key that it declined."""
    if isinstance(key, str):
        try:
            return str.encode(key, "utf-8", "surrogateescape")
        except UnicodeEncodeError:
            raise ValueError(f"the key {brief(key)} holds half a surrogate pair, which UTF-8 cannot encode") from None
    if getattr(key, "ndim", 0):
        raise TypeError(f"a key must be str, bytes or int, not a column; count {brief(key)} with update()")
    refuse_rounded(key)
    if isinstance(key, bool) or not hasattr(key, "__index__"):
        raise TypeError(f"a key must be str, bytes or int, not {type(key).__name__}: {brief(key)}")
    number = int(operator.index(key))
    if not -2 ** 63 <= number < 2 ** 64:
        raise OverflowError(f"an integer key must be from -2**63 to 2**64 - 1, not {digits(number)}; count it as text")
    return number


cdef object from_key(const Key* key, Kind kind):
    """The key as an int or as bytes."""
    cdef u8[SHORT] spare
    if kind == TEXT:
        return (<const char*>key_bytes(key, spare))[:key.size]
    if is_negative(key):
        return <i64>integer_bits(key)
    return integer_bits(key)


cdef i64 to_count(object count) except? -1:
    cdef i64 whole
    if borrow_whole(<PyObject*>count, &whole) and -MAX_TOTAL <= whole <= MAX_TOTAL:
        return whole
    if not (hasattr(count, "__index__") or hasattr(count, "as_integer_ratio")) or getattr(count, "ndim", 0):
        raise TypeError(f"a count must be a whole number, not {type(count).__name__}: {brief(count)}")
    if count != count or abs(count) == float("inf") or count != int(count):
        raise ValueError(f"a count must be a whole number, not {count}; scale it, as from dollars to cents")
    if abs(int(count)) > MAX_TOTAL:
        raise OverflowError(f"the count {digits(int(count))} is past the limit of 2**62 - 1")
    return int(count)


cdef bint seconds_to_time(double seconds, i64* time) noexcept nogil:
    """The nearest microsecond within the same second. False for a time outside the calendar."""
    if not EARLIEST_SECOND <= seconds <= LATEST_SECOND:
        return False
    cdef double whole = floor(seconds)
    time[0] = <i64>whole * MICROSECONDS + min(<i64>((seconds - whole) * MICROSECONDS + 0.5), MICROSECONDS - 1)
    return True


cdef bint is_numpy_non_number(object value) except -1:
    """Whether this is an array, or a scalar such as a duration, which NumPy would turn into a number all the same."""
    return getattr(value, "ndim", 0) or getattr(getattr(value, "dtype", None), "kind", "f") not in "iuf"


cdef i64 to_time(object at) except? -1:
    cdef i64 time
    moment = at
    if type(at).__name__ == "datetime64":
        moment = at.astype("datetime64[us]").item()
    if isinstance(moment, datetime) and not is_null(moment):
        moment = datetime.timestamp(moment)  # not the subclass's: pandas would read a time without a zone as UTC
        moment = min(moment, <double>LATEST_SECOND)
    if isinstance(moment, bool) or not hasattr(moment, "__float__") or is_numpy_non_number(moment):
        raise TypeError(f"a time must be epoch seconds or a datetime, not {type(at).__name__}: {brief(at)}")
    if seconds_to_time(moment, &time):
        return time
    if isfinite(moment) and moment > 0:
        raise ValueError(f"the time {brief(at)} is past the year 9999; give epoch seconds, not milliseconds")
    raise ValueError(f"a time must be finite and not before the year 1000, not {brief(at)}")


cdef bint is_null(object value) except -1:
    """Whether a column means "no value" by this."""
    name = type(value).__name__
    if value is None or name in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return (isinstance(value, float) or name in ("float32", "float16", "datetime64")) and value != value


def epoch_microseconds(at):
    """A time as `add` reads it."""
    return to_time(at)


def whole_count(count):
    """A count as `add` reads it."""
    return to_count(count)
