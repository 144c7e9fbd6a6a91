"""The lists that `countmin trending` prints: a window's leaders, or what is rising in it.

A long list of a window with many buckets has millions of counts, so only one key's counts are held at a time.
"""

from __future__ import annotations

import functools
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from countmin.cli import doubts, output
from countmin.cli.lists import KeyList
from countmin.cli.spelling import Interval, Spelling
from countmin.cli.windows import Run
from countmin.text import report

if TYPE_CHECKING:
    from rich.console import RenderableType

    from countmin import Riser, Surge


def figures_json(found: Riser | Surge, spelling: Spelling) -> dict[str, float]:
    """A count and what was expected of it, with their decimals, and its score."""
    expected = round(spelling.json_amount(found.expected), 2 + spelling.rules.decimals)
    return {"count": spelling.json_amount(found.count), "expected": expected, "score": round(found.score, 2)}


class _HotList(ABC):
    """A window's list. Print it before the window changes."""

    def __init__(self, run: Run, found: Any) -> None:
        start, end = found.start, found.end
        self._window, self._spelling, self._rows_read = run.window, run.spelling, run.rows
        self._period: dict[str, Any] = run.period
        self._span: Interval | None = None if start is None or end is None else (start, end)
        self._interval = self._spelling.json_interval(self._span)
        self._note = {"note": found.note} if found.note else {}
        self._forgetting = {} if found.once_per is None else {"once_per": found.once_per}

    def print(self, form: str, writer: output.RowWriter, dated: bool) -> None:
        """CSV always has the interval in each row, and TSV where it is `dated`."""
        if form == "table":
            from countmin.cli.tables import console

            console().print(self.table(live=False))
            if dated:
                console().print()
        elif form == "json":
            self._print_json()
        else:
            header, rows = self._rows(form)
            interval = list(self._interval.values()) if dated or form == "csv" else []
            writer.write([*header, "start", "end"], [[*row, *interval] for row in rows])

    def table(self, live: bool) -> RenderableType:
        from rich.console import Group

        from countmin.cli.tables import text

        title = self._spelling.interval(*self._span) if self._span else ("no events yet" if live else "no events")
        tallies = {
            "skipped": self._rows_read.skipped.count,
            "late": self._window.late,
            "repeated": self._window.repeats,
        }
        parts = [text(title, "bold"), self._table(live)]
        if live and (lost := [f"{n:,} {what}" for what, n in tallies.items() if n]):
            parts.append(text(", ".join(lost), "yellow"))
        return Group(*parts)

    @abstractmethod
    def remarks(self, form: str) -> list[str]:
        """What the list in this form does not say itself."""

    @abstractmethod
    def _print_json(self) -> None: ...

    @abstractmethod
    def _rows(self, form: str) -> tuple[list[str], list[list[output.Cell]]]: ...

    @abstractmethod
    def _table(self, live: bool) -> RenderableType: ...


class Leaders(_HotList):
    def __init__(self, run: Run, limit: int) -> None:
        period: dict[str, Any] = run.period
        self._limit, self._entries = limit, run.window.top(limit, allow_fewer=True, **period)
        super().__init__(run, self._entries)
        self._list = KeyList(self._entries, self._entries.total or 0, self._spelling)

    def remarks(self, form: str) -> list[str]:
        short = [] if self._note else doubts.on_length([self._entries], self._limit)
        return short + doubts.on_period(self._entries, form) + doubts.on_bounds([self._entries], self._spelling, form)

    @functools.cached_property
    def _rising(self) -> set[str | int]:
        with suppress(ValueError):  # nothing in the window is earlier than the part that would be judged
            risers = self._window.rising(sys.maxsize, until=self._period.get("until"), allow_fewer=True)
            return {riser.key for riser in risers}
        return set()

    def _series(self, key: str | int) -> list[int]:
        return self._window.bounds_by_bucket(key, **self._period)[1]

    def _print_json(self) -> None:
        answer = self._list.json()
        sys.stdout.write(report.dumps(answer | {"entries": []}).removesuffix("]}"))
        for place, (entry, fields) in enumerate(zip(self._entries, answer["entries"], strict=True)):
            counts = self._series(entry.key)
            series = list(map(self._spelling.json_amount, counts)) if self._spelling.rules.decimals else counts
            text = report.dumps(fields | {"rising": entry.key in self._rising, "series": series})
            sys.stdout.write(f", {text}" if place else text)
        print("]}", flush=True)

    def _rows(self, form: str) -> tuple[list[str], list[list[output.Cell]]]:
        header, rows = self._list.header(self._spelling, form), list(self._list.rows(form))
        if form == "tsv":
            return header, rows
        marks = (entry.key in self._rising for entry in self._entries)
        return [*header, "rising"], [[*row, rising] for row, rising in zip(rows, marks, strict=True)]

    def _table(self, live: bool) -> RenderableType:
        from rich.text import Text

        from countmin.cli.tables import ranking_table, sparkline

        trends = [
            Text.assemble((sparkline(self._series(key)), "cyan"), (" ▲" if key in self._rising else "", "bold red"))
            for key, *_ in self._entries
        ]
        return ranking_table(self._entries, self._list.total, self._spelling, trends, one_line=live)


class Risers(_HotList):
    def __init__(self, run: Run, limit: int, last: float | None) -> None:
        period: dict[str, Any] = run.period
        self._risers = run.window.rising(limit, last, allow_fewer=True, **period)
        super().__init__(run, self._risers)

    def remarks(self, form: str) -> list[str]:
        if not self._span or self._window.total_of(until=self._span[0]):
            return []
        return ["nothing can rise yet, since no row is older than the part that is judged; give a shorter --last"]

    def _entries(self) -> list[dict[str, Any]]:
        spelling = self._spelling
        return [{"key": spelling.json_key(riser.key)} | figures_json(riser, spelling) for riser in self._risers]

    def _print_json(self) -> None:
        output.print_json(self._interval | self._note | self._forgetting | {"entries": self._entries()})

    def _rows(self, form: str) -> tuple[list[str], list[list[output.Cell]]]:
        spelling = self._spelling
        return [*spelling.columns, "count", "expected", "score"], [
            [*spelling.parts(riser.key), spelling.amount(riser.count), entry["expected"], entry["score"]]
            for riser, entry in zip(self._risers, self._entries(), strict=True)
        ]

    def _table(self, live: bool) -> RenderableType:
        from countmin.cli.tables import key_cells, keys_table, sparkline, text

        spelling = self._spelling
        table = keys_table(spelling, ["count", "expected", "score"], one_line=live)
        table.add_column("trend", style="cyan", no_wrap=True)
        for place, (key, count, expected, score) in enumerate(self._risers, 1):
            figures = output.grouped(spelling.amount(count)), f"{spelling.json_amount(expected):,.1f}", f"{score:,.1f}"
            trend = sparkline(self._window.bounds_by_bucket(key)[1])
            table.add_row(str(place), *key_cells(key, spelling, live), *figures, trend)
        return table if self._risers else text("nothing is rising", "dim")
