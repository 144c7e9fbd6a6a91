"""Python for the values that the kernel leaves: once for each distinct one."""

from collections.abc import Callable
from typing import TypeVar

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.keys import compare_texts
from countmin._kernel.scan.numerals import may_be_numbers, ungrouped
from countmin.readers.batch import Batch
from countmin.readers.faults import AmbiguousRowsError, AmbiguousValueError

Value = TypeVar("Value")


def convert_distinct(
    batch: Batch, column: Texts, rows: Numbers, convert: Callable[[str], Value]
) -> tuple[list[Value], Numbers]:
    """The results for the distinct values in these rows of a column, and each row's position among them."""
    values, codes = column.take(rows).distinct()
    results: list[Value] = []
    causes: dict[int, str] = {}
    for code, value in enumerate(values):
        try:
            results.append(convert(value.decode(errors="surrogateescape")))
        except AmbiguousValueError as error:
            causes[code] = str(error)
    if causes:
        places = [batch.place(row) for row, code in zip(rows, codes, strict=True) if code in causes]
        refusal = AmbiguousRowsError(f"{places[0]}: {causes[min(causes)]}")
        refusal.lines, refusal.cause = [place.number for place in places], causes[min(causes)]
        raise refusal
    return results, codes


def without_dashes(texts: Texts) -> Texts:
    """Return the column with no value wherever it has only a dash."""
    dashes = compare_texts(texts, b"-").between(0, 0)
    return texts.replace(dashes, Texts.repeat(None, len(dashes))) if dashes else texts


def without_thousands(texts: Texts, thousands: str | None) -> Texts:
    return ungrouped(texts, ord(thousands)) if thousands else texts


def fill_numbers(batch: Batch, numbers: Numbers, column: Texts, convert: Callable[[str], int | None]) -> Numbers:
    """`numbers`, with what `convert` makes of the column's value wherever one is missing and may be a number."""
    if not numbers.missing():
        return numbers
    rows = may_be_numbers(column, numbers.absent())
    results, codes = convert_distinct(batch, column, rows, convert)
    return numbers.replace(rows, Numbers.of(results).take(codes))
