"""A column of a Parquet file as the text that a CSV would hold for it, or as counts or times.

Text, 64-bit integers and times, unless in nanoseconds, need none of `pyarrow.compute`, which takes a while to load.
"""

from decimal import Decimal

import pyarrow as pa

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin.keys.arrow import dictionary_to_texts, to_numbers, to_strings, to_texts

MICROS_PER_UNIT = {"s": 10**6, "ms": 1000, "day": 86_400 * 10**6}
UUID = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"


def as_texts(array: pa.Array, kind: pa.DataType) -> Texts:
    """`kind` is what the values mean, which may be more than the array's type says. NaN is missing."""
    if kind == pa.uuid():
        return _uuids(array)
    if pa.types.is_dictionary(array.type):
        if array.null_count or len(array) <= 2 * len(array.dictionary):
            return as_texts(array.dictionary_decode(), array.type.value_type)
        return dictionary_to_texts(array, as_texts(array.dictionary, array.type.value_type))
    if array.type in (pa.string(), pa.binary()):
        return to_texts(array)
    if pa.types.is_floating(array.type):
        return _floats(array)
    if pa.types.is_decimal(array.type):
        return _decimals(array)
    if pa.types.is_primitive(array.type) or pa.types.is_null(array.type):
        return to_texts(array.view(kind).cast(pa.string()))
    return to_texts(array.cast(pa.binary()))


def is_numeric(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def as_numerals(array: pa.Array, decimal_mark: str) -> Texts:
    """Numbers as text in which nothing can be taken for a thousands separator."""
    import pyarrow.compute as pc

    text = pc.replace_substring_regex(to_strings(as_texts(array, array.type)), r"\.0+$", "")
    return to_texts(pc.replace_substring(text, ".", decimal_mark))


def as_counts(array: pa.Array) -> Numbers | None:
    """None unless every number is whole, and fits in 64 bits."""
    try:
        counts = to_numbers(array if array.type == pa.int64() else array.cast(pa.int64()))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None
    return counts if counts.missing() == array.null_count else None


def as_times(array: pa.Array) -> Numbers | None:
    """Microseconds since the epoch, for timestamps and dates. None for other types, or if a value is too far off."""
    if pa.types.is_date32(array.type):
        unit, ticks = "day", array.view(pa.int32()).cast(pa.int64())
    elif pa.types.is_timestamp(array.type):
        unit, ticks = array.type.unit, array.view(pa.int64())
    elif pa.types.is_date64(array.type):
        unit, ticks = "ms", array.view(pa.int64())
    else:
        return None
    if unit == "us":
        return to_numbers(ticks)
    if unit != "ns":
        return to_numbers(ticks).scaled(MICROS_PER_UNIT[unit])
    import pyarrow.compute as pc

    return to_numbers(pc.divide(ticks, 1000))


def _floats(array: pa.Array) -> Texts:
    """A whole number has no point and no exponent, as in a column of integers with gaps that pandas has saved."""
    import pyarrow.compute as pc

    array = array.cast(pa.float64()) if array.type == pa.float16() else array
    is_whole = pc.and_(pc.less(pc.abs(array), 2.0**63), pc.equal(pc.floor(array), array))
    whole = pc.if_else(is_whole, array, None).cast(pa.int64(), safe=False)
    others = pc.if_else(pc.or_(is_whole, pc.is_nan(array)), None, array)
    return to_texts(pc.coalesce(whole.cast(pa.string()), others.cast(pa.string())))


def _decimals(array: pa.Array) -> Texts:
    """With all the places of their scale. Arrow gives the small ones an exponent."""
    import pyarrow.compute as pc

    text = array.cast(pa.string())
    rows = to_numbers(pc.indices_nonzero(pc.match_substring(text, "E")).view(pa.int64()))
    texts = to_texts(text)
    values, codes = texts.take(rows).distinct()
    return texts.replace(rows, Texts.of(f"{Decimal(value.decode()):f}".encode() for value in values).take(codes))


def _uuids(array: pa.Array) -> Texts:
    digits = memoryview(array.buffers()[1] or b"")[16 * array.offset :][: 16 * len(array)].hex().encode()
    text = bytearray(b"-") * (len(UUID) * len(array))
    for digit, place in enumerate(place for place, character in enumerate(UUID) if character != "-"):
        text[place :: len(UUID)] = digits[digit::32]
    validity = array.is_valid().buffers()[1] if array.null_count else None
    return to_texts(
        pa.Array.from_buffers(pa.binary(len(UUID)), len(array), [validity, pa.py_buffer(text)]).cast(pa.binary())
    )
