"""Changes as a table for people, with falls as bars to the left and rises as bars to the right."""

import math

from rich.console import RenderableType
from rich.text import Text

from countmin import Changes
from countmin.cli.output import grouped
from countmin.cli.spelling import Spelling
from countmin.cli.tables import key_cells, keys_table, with_footer

SIDE = 10  # cells


def bars(change: float, largest: float) -> Text:
    """In half cells, which is as fine as a bar can end on its left.

    >>> [bars(change, 20).plain for change in (-7, 0.1, 20)]
    ['      ▐███│', '          │▌', '          │██████████']
    """
    whole, half = divmod(max(1, round(2 * SIDE * abs(change) / largest)), 2)
    if change < 0:
        return Text.assemble((("▐" * half + "█" * whole).rjust(SIDE), "red"), ("│", "dim"))
    return Text.assemble(" " * SIDE, ("│", "dim"), ("█" * whole + "▌" * half, "green"))


def change_table(found: Changes, share: bool, spelling: Spelling) -> RenderableType:
    """Bounds appear only where they differ. With `share`, a change is in percentage points."""

    # Enough decimals for two digits of the smallest change.
    decimals = max(1, 1 - math.floor(math.log10(100 * abs(found[-1].change)))) if found else 1

    def amount(number: float) -> str:
        return f"{number:.{decimals}%}" if share else grouped(spelling.amount(int(number)))

    def signed(number: float) -> str:
        return f"+{amount(number)}" if number > 0 else amount(number)

    inexact = any(change.lower != change.upper for change in found)
    table = keys_table(spelling, ["before", "after", "change", *(("from", "to") if inexact else ())])
    table.add_column(no_wrap=True)
    for rank, (key, before, after, change, lower, upper) in enumerate(found, 1):
        bounds = [Text("" if lower == upper else signed(end), "yellow") for end in (lower, upper)] if inexact else []
        table.add_row(
            str(rank),
            *key_cells(key, spelling),
            amount(before),
            amount(after),
            signed(change),
            *bounds,
            bars(change, abs(found[0].change)),
        )
    old, new = (grouped(spelling.amount(total)) for total in found.totals)
    footer = f"{old} in all before, and {new} after" + ("" if found or not found.exact else "; no key changed")
    return with_footer(table, footer)
