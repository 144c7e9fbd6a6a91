"""Each row's weight, as a whole number of units. With several columns, it is their product."""

import math
import re
from decimal import Decimal
from fractions import Fraction

from countmin._kernel.scan.keys import join
from countmin._kernel.scan.numerals import read_units
from countmin.errors import InputError
from countmin.keys.compound import split_key
from countmin.readers.batch import Batch, Role
from countmin.readers.faults import AmbiguousValueError, Fault
from countmin.readers.numerals import may_be_grouped, read_number
from countmin.readers.options import DASH_IS_EMPTY, Options
from countmin.readers.stages.values import fill_numbers, without_thousands
from countmin.text.messages import number_of, option, quote

LARGEST = 2**62 - 1
ADVISED_PLACES = 6  # the most decimals that a message suggests; with more, few totals would fit


def read_weights(batch: Batch, options: Options) -> Batch:
    if not options.weight:
        return batch
    if Role.COUNT in batch.columns:
        counts = batch.numbers(Role.COUNT)
        if (span := counts.extremes()) and max(map(abs, span)) > LARGEST:
            worst = max(span, key=abs)
            raise InputError(f"{batch.place(counts.between(worst, worst)[0])}: {_too_large(str(worst))}")
        return batch.skip_missing(counts, Fault.NO_WEIGHT, lambda row: "the weight is null")
    for name in options.weight:
        batch = batch.skip_empty(batch.texts(name), Fault.NO_WEIGHT, "weight", [name])
    return _read_texts(batch, options)


def _read_texts(batch: Batch, options: Options) -> Batch:
    """The kernel reads the plain numbers, and `_product` the others."""
    factors = tuple(batch.texts(name) for name in options.weight)
    plain = tuple(without_thousands(texts, options.thousands) for texts in factors)
    counts, has_rounded = read_units(plain, options.decimals, options.rounds)

    def units_of(value: str) -> int | None:
        nonlocal has_rounded
        values = split_key(value) if len(factors) > 1 else [value]
        if (product := _product(values, options)) is None:
            return None
        units = product * 10**options.decimals
        has_rounded |= units.denominator > 1
        return _whole(units, _as_written(values), options)

    if counts.missing():
        counts = fill_numbers(batch, counts, join(factors, ord("\t")) if len(factors) > 1 else factors[0], units_of)
    if has_rounded:
        remark = f"some weights were rounded to {number_of(options.decimals, 'decimal')}"
        batch = batch._replace(remarks=(*batch.remarks, remark))

    def cause(row: int) -> str:
        values = [texts[row].decode(errors="surrogateescape") for texts in factors]
        return f"the weight {quote(_as_written(values))} is no number"

    return batch.with_column(Role.COUNT, counts).skip_missing(counts, Fault.MALFORMED, cause)


def refuse_negative(batch: Batch, options: Options, reason: str) -> Batch:
    """Stop at the first negative weight, for a caller that has this `reason` to count none."""
    if Role.COUNT in batch.columns and (negative := batch.numbers(Role.COUNT).between(most=-1)):
        way_out = " ".join(option("where", f"{name}>=0") for name in options.weight)
        raise InputError(
            f"{batch.place(negative[0])}: the weight is negative, and {reason}; leave such rows out with {way_out}"
        )
    return batch


def _as_written(values: list[str]) -> str:
    return " * ".join(map(str.strip, values))


def _product(values: list[str], options: Options) -> Fraction | None:
    """Return the exact product of some values, or None if one is no number."""
    numbers = [_number(value.strip(), options) for value in values]
    known = [Fraction(number) for number in numbers if number is not None]
    return math.prod(known, start=Fraction(1)) if len(known) == len(numbers) else None


def _number(text: str, options: Options) -> Decimal | None:
    if text == "-" and options.format in DASH_IS_EMPTY:
        return Decimal(0)
    if not (options.thousands or options.decimals) and re.fullmatch(r"[+-]?[1-9][0-9]{0,2}\.000", text):
        raise may_be_grouped(text, "weight")
    return read_number(text, options.thousands, "weight")


def _whole(units: Fraction, text: str, options: Options) -> int:
    """Round to a whole number of units, and a half to the even one. Without `options.rounds`, refuse to."""
    if units.denominator > 1 and not options.rounds:
        places = next((n for n in range(2, ADVISED_PLACES) if (units * 10**n).denominator == 1), ADVISED_PLACES)
        raise AmbiguousValueError(
            f"the weight {quote(text)} is not a whole number; "
            f"say how many decimals to keep, as in {option('decimals', places)}"
        )
    if abs(units) > LARGEST:
        raise AmbiguousValueError(_too_large(text))
    return round(units)


def _too_large(text: str) -> str:
    return f"the weight {quote(text)} is past 2^62 - 1 units; scale it to a larger unit"
