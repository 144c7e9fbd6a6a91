"""The kernel's columns as pyarrow's, and back."""

import pyarrow as pa

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts

MISSING = -(2**63)  # as `Numbers` stores it


def to_strings(texts: Texts) -> pa.Array:
    """A missing value is the empty string. Stray bytes stay, although Arrow's strings are meant to have none."""
    return pa.Array.from_buffers(pa.string(), len(texts), [None, *map(pa.py_buffer, texts.pack())])


def to_texts(array: pa.Array) -> Texts:
    """From `string` or `binary`, without a copy. A null is missing."""
    array = array.view(pa.binary()).fill_null(b"") if array.null_count else array
    _, offsets, data = array.buffers()
    ends = memoryview(offsets or b"").cast("B")[4 * array.offset :][: 4 * len(array) + 4]
    return Texts.unpack(ends.cast("i"), memoryview(data or b"").cast("B"))


def dictionary_to_texts(array: pa.DictionaryArray, entries: Texts) -> Texts:
    """From a dictionary array without nulls, whose dictionary has been converted to `entries`."""
    codes = array.indices if array.indices.type == pa.int32() else array.indices.cast(pa.int32())
    data = memoryview(codes.buffers()[1]).cast("B")[4 * codes.offset :][: 4 * len(codes)]
    try:
        return Texts.from_codes(entries, data.cast("i"))
    except IndexError as error:
        raise pa.ArrowIndexError(str(error)) from None


def to_integers(numbers: Numbers) -> pa.Array:
    """No value may be missing."""
    return pa.Array.from_buffers(pa.int64(), len(numbers), [None, pa.py_buffer(numbers.to_bytes())])


def to_numbers(array: pa.Array) -> Numbers:
    """From `int64`. A null is missing."""
    array = array.fill_null(MISSING) if array.null_count else array
    return Numbers.from_bytes(memoryview(array.buffers()[1] or b"").cast("B")[8 * array.offset :][: 8 * len(array)])
