"""Leaves out the rows that the user does not want."""

import re

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.keys import compare_texts
from countmin._kernel.scan.numerals import compare_numbers
from countmin.errors import OptionError
from countmin.keys.networks import networks_of
from countmin.readers.batch import Batch, Role
from countmin.readers.conditions import Condition
from countmin.readers.faults import AmbiguousValueError, NoEffect
from countmin.readers.numerals import read_number
from countmin.readers.options import Options
from countmin.readers.stages.values import fill_numbers, without_thousands
from countmin.text.messages import option, quote

# The signs of a comparison that each operator accepts. A value that is no number has none, and is only unequal.
SIGNS = {"=": (0, 0), "<": (-1, -1), "<=": (-1, 0), ">": (1, 1), ">=": (0, 1)}


def keep_where(batch: Batch, options: Options) -> Batch:
    """The rows that meet every condition, by their values as the file has them."""
    for column in {condition.column for condition in options.where}:
        if batch.texts(column).missing() == batch.size:
            message = f"the column {quote(column)} of {option('where')} is empty or absent in every row{batch.hint}"
            batch = batch._replace(no_effect=(*batch.no_effect, NoEffect(message, fatal=False)))
    for condition in options.where:
        batch = batch.keep(_meeting(batch, condition, options.thousands))
    return batch


def _meeting(batch: Batch, condition: Condition, thousands: str | None) -> Numbers:
    texts, operator, bound = batch.texts(condition.column), condition.operator, condition.number
    if operator.endswith("~"):
        from countmin.keys import regex

        return regex.found(texts, condition.value).other_than(operator == "!~")

    def sign(value: str) -> int | None:
        assert bound is not None
        try:
            number = read_number(value, thousands, "value")
        except AmbiguousValueError:
            if operator in ("=", "!="):  # as the version 1.2.3 is not 1.2
                return None
            raise
        return None if number is None else (number > bound) - (number < bound)

    if condition.network:
        signs = _compare_with_network(texts, condition.value, *condition.network)
    elif bound is None:
        signs = compare_texts(texts, condition.value.encode(errors="surrogateescape"))
    else:
        signs = compare_numbers(without_thousands(texts, thousands), f"{bound:f}".encode())
        signs = fill_numbers(batch, signs, texts, sign)
    return signs.other_than(0) if operator == "!=" else signs.between(*SIGNS[operator])


def _compare_with_network(texts: Texts, as_given: str, network: str, bits: int) -> Numbers:
    """Return 0 for each address in the network, and for the network's own name."""
    signs = compare_texts(networks_of(texts, (min(bits, 32), bits))[0], network.encode())
    as_it_is = compare_texts(texts, as_given.encode()).between(0, 0)
    return signs.replace(as_it_is, Numbers.repeat(0, len(as_it_is)))


def keep_period(batch: Batch, options: Options) -> Batch:
    """The rows from `since` on, and before `until`."""
    if options.since is None and options.until is None:
        return batch
    if batch.dateless:
        raise OptionError(
            f"{option('since')} and {option('until')} need dates, and the times of {batch.origin.name} have none; "
            f"compare them as text, as in {option('where', f'{options.time[-1]}>=14:00')}"
        )
    least = -(2**62) if options.since is None else options.since
    return batch.keep(batch.numbers(Role.TIME).between(least, 2**62 if options.until is None else options.until - 1))


def keep_matching(batch: Batch, pattern: re.Pattern[str] | None) -> Batch:
    """The rows in whose key a Python regular expression is found."""
    if pattern is None:
        return batch
    from countmin.keys import regex

    return batch.keep(regex.found_by_python(batch.texts(Role.KEY), pattern).other_than(0))
