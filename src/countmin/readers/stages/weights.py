"""Each row's weight, as a whole number of units."""

import re
from functools import partial

from countmin._kernel.scan.numerals import read_units
from countmin.errors import InputError
from countmin.readers.batch import Batch, Role
from countmin.readers.faults import AmbiguousValueError, Fault
from countmin.readers.numerals import may_be_grouped, read_number
from countmin.readers.options import DASH_IS_EMPTY, Options
from countmin.readers.stages.values import fill_numbers, without_thousands
from countmin.text.messages import option, quote

LARGEST = 2**62 - 1


def read_weights(batch: Batch, options: Options) -> Batch:
    if options.weight is None:
        return batch
    if Role.COUNT in batch.columns:
        counts = batch.numbers(Role.COUNT)
        if (span := counts.extremes()) and max(map(abs, span)) > LARGEST:
            worst = max(span, key=abs)
            raise InputError(f"{batch.place(counts.between(worst, worst)[0])}: {_too_large(str(worst))}")
        return batch.skip_missing(counts, Fault.NO_WEIGHT, lambda row: "the weight is null")
    batch = batch.skip_empty(batch.texts(options.weight), Fault.NO_WEIGHT, "weight", [options.weight])
    texts = batch.texts(options.weight)
    counts = read_units(without_thousands(texts, options.thousands), options.decimals)
    counts = fill_numbers(batch, counts, texts, partial(_units, options=options))
    return batch.with_column(Role.COUNT, counts).skip_missing(
        counts, Fault.MALFORMED, lambda row: f"the weight {quote(texts[row])} is no number"
    )


def refuse_negative(batch: Batch, options: Options, reason: str) -> Batch:
    """Stop at the first negative weight, for a caller that has this `reason` to count none."""
    if Role.COUNT in batch.columns and (negative := batch.numbers(Role.COUNT).between(most=-1)):
        way_out = option("where", f"{options.weight}>=0")
        raise InputError(
            f"{batch.place(negative[0])}: the weight is negative, and {reason}; leave such rows out with {way_out}"
        )
    return batch


def _units(value: str, options: Options) -> int | None:
    text = value.strip()
    if text == "-" and options.format in DASH_IS_EMPTY:
        return 0
    if not (options.thousands or options.decimals) and re.fullmatch(r"[+-]?[1-9][0-9]{0,2}\.000", text):
        raise may_be_grouped(text, "weight")
    if (number := read_number(text, options.thousands, "weight")) is None:
        return None
    numerator, denominator = number.as_integer_ratio()
    units, rest = divmod(numerator * 10**options.decimals, denominator)
    if rest:
        rule = f"has more than {options.decimals} decimals" if options.decimals else "is not a whole number"
        places = len(f"{number:f}".rstrip("0").partition(".")[2])
        raise AmbiguousValueError(
            f"the weight {quote(text)} {rule}; "
            f"say how many decimals to keep, as in {option('decimals', max(2, places))}"
        )
    if abs(units) > LARGEST:
        raise AmbiguousValueError(_too_large(text))
    return int(units)


def _too_large(text: str) -> str:
    return f"the weight {quote(text)} is past 2^62 - 1 units; scale it to a larger unit"
