"""Lists of leading keys. Each kind gives its JSON, its rows and its table."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from countmin import Ranking
from countmin.cli import output
from countmin.cli.output import Cell
from countmin.cli.spelling import Interval, Spelling
from countmin.text.escape import for_terminal, for_tsv

if TYPE_CHECKING:
    from rich.console import RenderableType

    from countmin import Dated, DistinctRanking

BULK = 512  # rows of TSV that are written at once
LONG_TABLE = 1000  # rows


@dataclass(frozen=True)
class KeyList:
    entries: Ranking
    total: int
    spelling: Spelling

    def json(self) -> dict[str, Any]:
        from countmin.timeline.questions import top

        return {"total": self.spelling.json_amount(self.total)} | top.form.to_json(self.entries, self.spelling)

    @staticmethod
    def header(spelling: Spelling, form: str) -> list[str]:
        """TSV has only the key and the count, so that it drops into a pipeline."""
        return [*spelling.columns, "count", *(() if form == "tsv" else ("lower", "certain"))]

    def rows(self, form: str) -> Iterator[list[Cell]]:
        parts, amount = self.spelling.parts, self.spelling.amount
        if form == "tsv":
            return ([*parts(entry.key), amount(entry.count)] for entry in self.entries)
        return ([*parts(key), amount(count), amount(lower), certain] for key, count, lower, certain in self.entries)

    def print_as_tsv(self) -> None:
        """Print what `rows` gives. A list may have millions, so keys that need no escape go out in bulk."""
        is_plain = len(self.spelling.columns) == 1 and not self.spelling.rules.decimals
        for start in range(0, len(self.entries), BULK):
            part = self.entries[start : start + BULK]
            keys = "".join([str(entry.key) for entry in part])
            if is_plain and for_tsv(keys) == keys:
                sys.stdout.write("".join([f"{key}\t{count}\n" for key, count, _, _ in part]))
            else:
                output.RowWriter("tsv").write((), replace(self, entries=Ranking(part)).rows("tsv"))
        sys.stdout.flush()

    def print_long_table(self) -> None:
        """Print exact counts and their keys in two plain columns. Drawing so many rows with bars would take minutes."""
        amount, parts = self.spelling.amount, self.spelling.parts
        width = max(len(output.grouped(amount(entry.count))) for entry in (self.entries[0], self.entries[-1]))
        for key, count, _, _ in self.entries:
            print(output.grouped(amount(count)).rjust(width), *map(for_terminal, parts(key)), sep="  ")
        print(f"{output.grouped(amount(self.total))} in all", flush=True)

    def table(self, one_line: bool = False) -> RenderableType:
        from countmin.cli.tables import ranking_table

        return ranking_table(self.entries, self.total, self.spelling, one_line=one_line)


@dataclass(frozen=True)
class DistinctList:
    """The `total` may be an estimate although a second pass has made the entries exact."""

    entries: DistinctRanking
    total: int
    spelling: Spelling
    total_is_exact: bool

    def json(self) -> dict[str, Any]:
        entries = [entry._asdict() | {"key": self.spelling.json_key(entry.key)} for entry in self.entries]
        return {
            "total": self.total,
            "exact": self.entries.exact,
            "total_exact": self.total_is_exact,
            "entries": entries,
        }

    @staticmethod
    def header(spelling: Spelling, form: str) -> list[str]:
        return [*spelling.columns, "count", *(() if form == "tsv" else ("lower", "upper"))]

    def rows(self, form: str) -> list[list[Cell]]:
        return [[*self.spelling.parts(key), *numbers[: 1 if form == "tsv" else 3]] for key, *numbers in self.entries]

    def table(self, one_line: bool = False) -> RenderableType:
        from countmin.cli.tables import distinct_table

        return distinct_table(self.entries, self.total, self.total_is_exact, self.spelling, one_line)


def print_list(found: KeyList | DistinctList, form: str, interval: Interval | None) -> None:
    if form == "json":
        answer = found.json()
        output.print_json({"total": answer["total"]} | found.spelling.json_interval(interval) | answer)
    elif form == "table":
        from countmin.cli import tables

        tables.print_interval(interval, found.spelling)
        if isinstance(found, KeyList) and len(found.entries) > LONG_TABLE and found.entries.proven:
            found.print_long_table()
        else:
            tables.console().print(found.table())
    elif form == "tsv" and isinstance(found, KeyList):
        found.print_as_tsv()
    else:
        output.RowWriter(form).write(found.header(found.spelling, form), found.rows(form))


def print_groups(
    lists: Sequence[tuple[str, KeyList | DistinctList]],
    header: list[str],
    spelling: Spelling,
    form: str,
    interval: Interval | None,
) -> None:
    """Each list comes after its group's name."""
    if form == "json":
        total = spelling.json_amount(sum(found.total for _, found in lists))
        groups = [{"group": name, **found.json()} for name, found in lists]
        output.print_json({"total": total, **spelling.json_interval(interval), "groups": groups})
    elif form == "table":
        from countmin.cli import tables

        console = tables.console()
        tables.print_interval(interval, spelling)
        for place, (name, found) in enumerate(lists):
            if place:
                console.print()
            heading = tables.text(name, "bold cyan") if name else tables.text("(empty)", "italic cyan")
            console.print(heading, found.table(), sep="\n")
        if not lists:
            console.print(tables.text("0 in all", "dim"))
    else:
        rows = ([name, *row] for name, found in lists for row in found.rows(form))
        output.RowWriter(form).write(["group", *header], rows)


def interval_of(found: Dated[Any]) -> Interval | None:
    return None if found.start is None or found.end is None else (found.start, found.end)


def print_dated_lists(lists: Sequence[KeyList], spelling: Spelling, form: str) -> None:
    """Each has its interval: as a heading, in its line of JSON, or at the end of its rows."""
    if form in ("tsv", "csv"):
        dated = ((found, spelling.json_interval(interval_of(found.entries)).values()) for found in lists)
        rows = ([*row, *interval] for found, interval in dated for row in found.rows(form))
        output.RowWriter(form).write([*KeyList.header(spelling, form), "start", "end"], rows)
        return
    for place, found in enumerate(lists):
        if place and form == "table":
            print()
        print_list(found, form, interval_of(found.entries))
