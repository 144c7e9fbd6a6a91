"""Answers as TSV, CSV or JSON on standard output, and remarks on standard error."""

from __future__ import annotations

import csv
import sys
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import chain

import click

from countmin.text import report
from countmin.text.escape import for_csv, for_terminal, for_tsv
from countmin.text.messages import Message

Cell = str | int | float | bool | Decimal


def with_flags(said: str | Exception) -> str:
    """What the library says, with its options named as flags."""
    if isinstance(said, Exception):
        said = said.args[0] if said.args and isinstance(said.args[0], Message) else str(said)
    return Message(said).with_flags


def note(*remarks: str) -> None:
    for remark in remarks:
        click.echo(f"countmin: {for_terminal(with_flags(remark))}", err=True)


def print_json(value: object) -> None:
    print(report.dumps(value), flush=True)


class RowWriter:
    """Rows as CSV under one header, or as TSV with none."""

    def __init__(self, form: str) -> None:
        self._is_csv = form == "csv"
        self._needs_header = self._is_csv

    def write(self, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
        escape = for_csv if self._is_csv else for_tsv
        lines = chain([header], rows) if self._needs_header else rows
        cells = ([escape(cell) if isinstance(cell, str) else _number(cell) for cell in row] for row in lines)
        if self._is_csv:
            csv.writer(sys.stdout, lineterminator="\n").writerows(cells)
        else:
            sys.stdout.writelines("\t".join(row) + "\n" for row in cells)
        sys.stdout.flush()
        self._needs_header = False


def grouped(number: int | float | Decimal) -> str:
    """For people, with commas between thousands."""
    return f"{number:,f}" if isinstance(number, Decimal) else f"{number:,}"


def _number(cell: Cell) -> str:
    return f"{cell:f}" if isinstance(cell, Decimal) else str(cell).lower()
