"""`countmin filter`: the rows whose keys' exact counts lie in a range."""

from __future__ import annotations

import io
import re
import sys
from decimal import Decimal
from typing import Any, BinaryIO, cast

import click

import countmin
from countmin import Rows
from countmin.cli import output, values
from countmin.cli.counting import rereadable
from countmin.cli.options import input_options, threads_option
from countmin.cli.progress import Display
from countmin.cli.signals import termination_interrupts
from countmin.text.escape import for_terminal
from countmin.text.messages import number_of


@click.command()
@click.option("--min-count", type=values.COUNT, metavar="N", help="Keep the rows whose key counts N or more.")
@click.option("--max-count", type=values.COUNT, metavar="N", help="Keep the rows whose key counts N or less.")
@click.option(
    "--into",
    type=click.Path(file_okay=False),
    metavar="DIR",
    help="Write a new file in this folder for each input, with its name and its compression.",
)
@input_options
@click.option("--memory", type=values.SIZE, help="What counting may take. Less only costs time.  [default: 96MiB]")
@threads_option
def filter(
    rows: Rows, min_count: Decimal | None, max_count: Decimal | None, into: str | None, memory: int | None
) -> None:
    """Print the rows whose key's exact count lies in a range.

    Rows keep their order and their bytes, under one header, and Parquet is written as Parquet. With --lines, every row
    is printed, without the lines of its text whose counts are outside the range. The input is read several times, so a
    pipe is first copied to TMPDIR.

    \b
    Examples:
      countmin filter --key user --min-count 5 ratings.csv > active.csv
      countmin filter --max-count 1 urls.txt
      countmin filter --key text --lines --max-count 6 --into clean/ corpus/
    """
    if min_count is None and max_count is None:
        raise click.UsageError("say which rows to keep, with --min-count, --max-count or both")
    with termination_interrupts(), rereadable(rows, "filter"), Display(rows, "filtering") as display:
        printed = cast(BinaryIO, _Terminal(display)) if sys.stdout.isatty() else sys.stdout.buffer
        target = printed if into is None else None
        done = countmin.filter_rows(rows, target, into=into, min_count=min_count, max_count=max_count, memory=memory)
        sys.stdout.flush()
    output.note(*rows.remarks, _summary(done))


def _summary(done: countmin.Filtered) -> str:
    clauses = [f"kept {number_of(done.kept, 'row')} and dropped {done.dropped:,}"]
    if done.dropped_lines:
        clauses.append(f"took {number_of(done.dropped_lines, 'line')} out of them")
    if done.uncut:
        clauses.append(f"kept {number_of(done.uncut, 'row')} unchanged, for lack of a text or a weight")
    if done.unread:
        clauses.append(f"left out {number_of(done.unread, 'row')} that could not be read")
    return "; ".join(clauses)


class _Terminal(io.RawIOBase):
    """Standard output, on which nothing in a row but its tabs and line ends can act."""

    def __init__(self, display: Display) -> None:
        self._display = display

    def isatty(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._display.clear()
        text = bytes(data).decode(errors="surrogateescape").replace("\r\n", "\n")
        sys.stdout.write(re.sub("[^\t\n]+", lambda found: for_terminal(found[0]), text))
        sys.stdout.flush()
        return len(data)
