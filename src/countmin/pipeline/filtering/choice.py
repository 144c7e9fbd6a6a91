"""Which rows of a batch are written, and which lines are taken out of them."""

from typing import NamedTuple

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.scan.fields import whole_lines
from countmin.readers.batch import Batch, Role
from countmin.readers.faults import Fault
from countmin.readers.options import Options

NONE = Numbers.of([])


class Filtered(NamedTuple):
    """What `filter_rows` did.

    It wrote `kept` rows, and left out `dropped` rows for their counts or by the input's filters. It also left out the
    `unread` ones, which are malformed or lack a value that is needed. With `lines`, the rows that it wrote have lost
    `dropped_lines`, and `uncut` of them are as they were, since they have no text or no weight to go by.
    """

    kept: int = 0
    dropped: int = 0
    unread: int = 0
    dropped_lines: int = 0
    uncut: int = 0


class Choice(NamedTuple):
    """Rows are given by how far past their batch's origin they start, in order."""

    rows: Numbers  # to write
    figures: Filtered
    cut_rows: Numbers = NONE  # for each line to take out, its row
    cut_numbers: Numbers = NONE  # and its number in the row's text


def splits_field(options: Options) -> bool:
    """Whether lines are taken out of a field. A line of plain text is a whole row."""
    return options.lines and (options.format != "lines" or bool(options.key))


def choose(batch: Batch, flags: Numbers, options: Options) -> Choice:
    """Decide on a batch, each of whose keys has the flag 1 if its count is in the range."""
    if not options.lines:
        rows = batch.line_numbers.take(flags.other_than(0))
        return Choice(rows, Filtered(len(rows), batch.size - len(rows) + batch.filtered, _unread(batch)))
    whole = batch.before_keys
    assert whole is not None
    outside = flags.between(0, 0)
    cut_rows = batch.line_numbers.take(outside)
    if splits_field(options):
        figures = Filtered(whole.size, whole.filtered, _unread(whole), len(outside), _unread(batch) - _unread(whole))
        return Choice(whole.line_numbers, figures, cut_rows, batch.numbers(Role.LINE).take(outside))
    assert batch.block is not None
    lines = whole_lines(batch.block.data, batch.block.line_feeds)
    stays = Numbers.repeat(0, len(lines))
    for rows, flag in ((lines.absent(), 1), (whole.line_numbers, 1), (cut_rows, 0)):
        stays = stays.replace(rows, Numbers.repeat(flag, len(rows)))
    rows = stays.other_than(0)
    return Choice(rows, Filtered(len(rows), whole.filtered + len(outside), _unread(whole)))


def _unread(batch: Batch) -> int:
    return sum(skip.count for skip in batch.skips if skip.fault is not Fault.BLANK)
