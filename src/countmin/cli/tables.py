"""Answers as tables for people. Rich is slow to import, so this module is imported only when one is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

from rich.bar import Bar
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from countmin import Entry
from countmin.cli.output import Cell, grouped
from countmin.cli.spelling import Interval, Spelling
from countmin.text.escape import for_terminal
from countmin.text.messages import number_of

if TYPE_CHECKING:
    from countmin import DistinctRanking

BAR = 20  # cells
LEVELS = "▁▂▃▄▅▆▇█"
PIPE_WIDTH = 1 << 24


def console() -> Console:
    """Standard output. In a pipe, lines are as long as they need to be."""
    found = _Console(highlight=False)
    return found if found.is_terminal else _Console(highlight=False, width=PIPE_WIDTH)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def text(value: str, style: str = "") -> Text:
    """Text that is neither markup nor control codes."""
    return Text(for_terminal(value), style)


def print_interval(interval: Interval | None, spelling: Spelling) -> None:
    """The heading of an answer that covers an interval of time."""
    if interval is not None:
        console().print(text(spelling.interval(*interval), "bold"))


def _table() -> Table:
    return Table(box=None, pad_edge=False, header_style="bold")


def with_footer(table: Table, footer: str) -> RenderableType:
    """A table without rows is left out."""
    return Group(table, Text(footer, "dim")) if table.rows else Text(footer, "dim")


def plain_table(header: Sequence[str], rows: Sequence[Sequence[Cell]], show_header: bool = True) -> Table:
    table = _table()
    table.show_header = show_header
    for column, name in enumerate(header):
        is_text = any(isinstance(row[column], str) and row[column] for row in rows)
        table.add_column(text(name), justify="left" if is_text else "right", overflow="fold", no_wrap=not is_text)
    for row in rows:
        table.add_row(*(text(cell if isinstance(cell, str) else grouped(cell)) for cell in row))
    return table


def keys_table(spelling: Spelling, numbers: Sequence[str], one_line: bool = False) -> Table:
    """With columns for a rank, for the parts of a key, and for these numbers."""
    table = _table()
    table.add_column("#", justify="right", style="dim", no_wrap=True)
    for name in spelling.columns:
        table.add_column(text(name), overflow="ellipsis" if one_line else "fold")
    for name in numbers:
        table.add_column(name, justify="right", no_wrap=True)
    return table


def sparkline(counts: Sequence[int]) -> str:
    """Counts as at most BAR bars from zero to their peak, the newest last. A net loss has no bar.

    >>> sparkline([0, 1, 4, 8])
    ' ▁▄█'
    """
    step = ceil(len(counts) / BAR) or 1
    groups = [counts[max(0, end - step) : end] for end in range(len(counts), 0, -step)][::-1]
    means = [max(sum(group), 0) / len(group) for group in groups]
    return "".join(LEVELS[ceil(mean / max(means) * len(LEVELS)) - 1] if mean else " " for mean in means)


def key_cells(key: str | int, spelling: Spelling, one_line: bool = False) -> list[Text]:
    return [Text(for_terminal(part), no_wrap=one_line) for part in spelling.parts(key)]


def ranking_table(
    entries: Sequence[Entry],
    total: int,
    spelling: Spelling,
    trends: Sequence[Text] | None = None,
    one_line: bool = False,
) -> RenderableType:
    """Ranks, keys, counts, shares and bars, or `trends` for the bars. Bounds appear only where they differ."""
    inexact = any(entry.lower != entry.count for entry in entries)
    unsure = not all(entry.certain for entry in entries)
    table = keys_table(spelling, ["count", "at least", "share"] if inexact else ["count", "share"], one_line)
    table.add_column("" if trends is None else "trend", no_wrap=True)
    largest = max((entry.count for entry in entries), default=0)
    for index, entry in enumerate(entries):
        figures = [Text(grouped(spelling.amount(entry.count)))]
        if inexact:
            figures.append(Text("" if entry.lower == entry.count else grouped(spelling.amount(entry.lower)), "yellow"))
        table.add_row(
            f"{'' if entry.certain else '?'}{index + 1}",
            *key_cells(entry.key, spelling, one_line),
            *figures,
            f"{entry.count / total:.1%}" if total > 0 else "",
            Bar(max(1, largest), 0, max(0, entry.count), width=BAR, color="cyan") if trends is None else trends[index],
        )
    footer = f"{grouped(spelling.amount(total))} in all" + (
        "; ? marks a key that may not belong on the list" if unsure else ""
    )
    return with_footer(table, footer)


def distinct_table(
    entries: DistinctRanking, total: int, total_is_exact: bool, spelling: Spelling, one_line: bool
) -> RenderableType:
    """Ranks, keys, distinct counts and bars. Estimates have their intervals beside them."""
    table = keys_table(spelling, ["distinct"] if entries.exact else ["distinct", "from", "to"], one_line)
    table.add_column(no_wrap=True)
    for rank, entry in enumerate(entries, 1):
        interval = [] if entries.exact else [Text(grouped(end), "yellow") for end in (entry.lower, entry.upper)]
        bar = Bar(entries[0].count, 0, entry.count, width=BAR, color="cyan")
        table.add_row(str(rank), *key_cells(entry.key, spelling, one_line), grouped(entry.count), *interval, bar)
    kind = "exact" if entries.exact else "estimates, with 99% intervals"
    pairs = number_of(total, "distinct pair")
    footer = f"{'' if total_is_exact else 'about '}{pairs} in all; the counts are {kind}"
    return with_footer(table, footer)
