"""A column of weights as whole numbers."""

from __future__ import annotations

import re
from decimal import Decimal

import pyarrow as pa

from countmin.readers.arrays import AmbiguousValueError, as_bytes, map_distinct, text_bytes, try_cast
from countmin.readers.batch import Column
from countmin.readers.faults import quote

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
GROUPED = re.compile(r"[+-]?([1-9]\d{0,2}\.\d{3}|\d+([,.'’_\s]\d+)+)")
LARGEST = 2**62 - 1


def parse_weights(column: Column, dash_is_zero: bool = False) -> Column:
    """Weights as int64; null for what is no number. An access log writes `-` for no bytes."""
    misleads_arrow = pa.types.is_temporal(column.type)
    if column.type == pa.binary():
        text = text_bytes(column)
        misleads_arrow = b"x" in text or b"X" in text  # it would take 0x10
    if not misleads_arrow and (weights := try_cast(column, pa.int64())) is not None:
        return weights
    return map_distinct(as_bytes(column), lambda cell: 0 if dash_is_zero and cell == "-" else _parse(cell), pa.int64())


def _parse(value: str) -> int | None:
    text = value.strip().replace("\N{MINUS SIGN}", "-")
    is_number = NUMBER.fullmatch(text)
    if GROUPED.fullmatch(text) and (not is_number or re.fullmatch(r"[+-]?[1-9]\d{0,2}\.000", text)):
        raise AmbiguousValueError(
            value,
            f"the weight {quote(text)} may hold a decimal mark or a thousands separator; write weights as plain digits",
        )
    if not is_number:
        if re.search(r"\d", text) and re.fullmatch(r"[(+-]*[$€£¥]?[\d\s,.+-]+[$€£¥%)]?", text):
            raise AmbiguousValueError(value, f"the weight {quote(text)} is not a plain number; write it as -12 or 12")
        return None
    number = Decimal(text)
    if number != number.to_integral_value():
        raise AmbiguousValueError(
            value,
            f"the weight {quote(text)} is not a whole number; "
            "round the column, or scale it to a smaller unit such as cents, before giving it to --weight",
        )
    if abs(number) > LARGEST:
        raise AmbiguousValueError(value, f"the weight {quote(text)} is past 2^62 - 1; scale it to a larger unit")
    return int(number)
