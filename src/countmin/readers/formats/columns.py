"""Finds the chosen columns among those that a file has."""

from collections.abc import Sequence

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.fields import filled_lines, whole_lines
from countmin.errors import InputError
from countmin.keys.normalize import loose
from countmin.readers.batch import Batch, Role
from countmin.readers.blocks import Block
from countmin.readers.faults import Fault
from countmin.readers.options import Options, field_number
from countmin.text.messages import option, quote


def listing(names: Sequence[str], most: int = 60) -> str:
    shown = ", ".join(name.strip()[:60] or '""' for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def find_columns(file: str, names: Sequence[str], options: Options) -> dict[str | Role, int]:
    """The position in `names` of each of `options.columns`. The only column of a file is its default key."""
    if not options.key and len(names) != 1:
        raise InputError(f"{file} has several columns; choose one with {option('key')}: {listing(names)}")
    found: dict[str | Role, int] = {Role.KEY: 0} if not options.key else {}
    return found | {column: find_column(file, names, column) for column in options.columns}


def find_column(file: str, names: Sequence[str], column: str) -> int:
    """An exact name wins over one in another case, and any name over a number."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if loose(name) == loose(column)]
    if len(found) > 1:
        numbers = " or ".join(str(i + 1) for i in found)
        raise InputError(f"{file} has {len(found)} columns named {quote(column)}; choose one by number: {numbers}")
    if found:
        return found[0]
    if (number := field_number(column)) and number <= len(names):
        return number - 1
    way_out = f"if not, check {option('format')}"
    raise InputError(f"{file} has no column {quote(column)}; its columns are {listing(names)} ({way_out})")


def wrong_width(found: int, width: int) -> str:
    return f"it has {found} field{'' if found == 1 else 's'}, and the table has {width}"


def of_width(batch: Batch, widths: Numbers, width: int) -> Batch:
    """Return the rows that have `width` fields, of a batch that has a row for each line of its block."""
    columns, block = list(batch.columns.values()), batch.block
    assert block is not None
    if widths.extremes() == (width, width) and columns and not columns[0].missing():
        return batch
    filled = filled_lines(whole_lines(block.data, block.line_feeds))
    batch, widths = batch.take(filled)._replace(ignored=batch.size - len(filled)), widths.take(filled)
    return batch.skip(widths.other_than(width), Fault.MALFORMED, lambda row: wrong_width(widths[row], width))


def no_rows(block: Block, options: Options) -> Batch:
    """The batch of a block whose lines are all empty or comments."""
    names: list[str | Role] = [*options.columns] if options.key else [Role.KEY, *options.columns]
    lines = block.line_feeds + (bool(block.data) and not block.data.endswith(b"\n"))
    return Batch(dict.fromkeys(names, Texts.of([])), 0, block.origin, ignored=lines, block=block)
