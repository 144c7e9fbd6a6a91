"""Limits, and the checks of parameters against them."""

import math
import numbers
import operator
from typing import Any

from countmin._kernel.tables.table import DEPTH_LIMIT
from countmin.text.units import format_size, parse_size

MAX_TOTAL = 2**62 - 1
MAX_MEMORY = 64 << 30
WORD_BYTES = 8


def as_integer(value: Any) -> int | None:
    """Return the value as an int if it is an integer of any library, and otherwise None. A bool is not one."""
    try:
        return None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        return None


def _integer(name: str, value: Any) -> int:
    if (number := as_integer(value)) is None:
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return number


def whole(name: str, value: Any, least: int, most: int) -> int:
    number = _integer(name, value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}, not {value}")
    return number


def list_length(n: Any) -> int:
    length = _integer("n", n)
    if length < 0:
        raise ValueError(f"n cannot be negative: {n}")
    return min(length, MAX_TOTAL)


def fraction(name: str, value: Any, *, ends: bool = False) -> float:
    """A number between 0 and 1, which may be one of them only with `ends`."""
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not (0 <= number <= 1 if ends else 0 < number < 1):
        raise ValueError(f"{name} must be {'from 0 to 1' if ends else 'above 0 and below 1'}, not {value}")
    return number


def flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be True or False, not {value!r}")


def seed(value: Any) -> int:
    return whole("seed", value, 0, 2**64 - 1)


def depth(value: Any) -> int:
    return whole("depth", value, 1, DEPTH_LIMIT)


def memory(value: int | str, least: int) -> int:
    size = parse_size(value)
    if size < least:
        raise ValueError(f"memory={value!r} is too small: this sketch needs at least {least:,} bytes")
    if size > MAX_MEMORY:
        raise ValueError(f"memory={value!r} is past the limit of {format_size(MAX_MEMORY)}")
    return size


def lacks_unit(size: Any) -> bool:
    """Whether a size that was given by position is a bare number, which could mean keys or bytes."""
    return size is not None and (not isinstance(size, str) or size.strip().isdigit())


def table_bytes(width: Any, rows: Any) -> int:
    """The size of a table of this shape, which must be possible."""
    return WORD_BYTES * depth(rows) * whole("width", width, 1, MAX_MEMORY // WORD_BYTES // rows)


def at_most_one(**arguments: object) -> None:
    given = [name for name, value in arguments.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"{' and '.join(given)} set the same dimension; give one of them")


def error_bound(epsilon: Any, delta: Any) -> None:
    """Other libraries take a width and a depth where a table's first two arguments are `epsilon` and `delta`."""
    for name, value in (("epsilon", epsilon), ("delta", delta)):
        if isinstance(value, numbers.Real) and float(value) >= 1:
            raise ValueError(f"{name} must be above 0 and below 1, not {value}; name a size: width=, depth= or memory=")


def width_for(needed: float, rows: int, epsilon: float) -> int:
    """The width that an error bound asks for, rounded up."""
    if needed * rows * WORD_BYTES > MAX_MEMORY:
        raise ValueError(f"epsilon={epsilon} needs more than the limit of {format_size(MAX_MEMORY)}; size by memory=")
    return math.ceil(needed)


def width_within(budget: int | str, rows: int) -> int:
    return memory(budget, WORD_BYTES * rows) // (WORD_BYTES * rows)
