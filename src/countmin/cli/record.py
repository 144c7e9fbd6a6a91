"""`countmin record`: files and pipes into a history."""

from __future__ import annotations

import sys

import click

import countmin
from countmin import Rows
from countmin.cli import INTERRUPTED, output, values
from countmin.cli.options import input_options, threads_option
from countmin.cli.progress import Display
from countmin.storage.histories import is_history
from countmin.text.messages import number_of


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@input_options
@click.option("--user", metavar="COLUMN", help="Each row's user, who counts once for a key in an hour, and in a day.")
@click.option("--by", metavar="COLUMN", help="Keep the leading keys within each value of this column too.")
@click.option("--keep", type=values.DURATION, help="How long days are kept, back from the newest row.  [default: 400d]")
@click.option("--memory", type=values.SIZE, help="For the hour and the day being written.  [default: 32MiB]")
@click.option("--renamed", is_flag=True, help="The columns have other names than before, and mean the same.")
@threads_option
def record(folder: str, rows: Rows, keep: float | None, memory: int | None, renamed: bool) -> None:
    """Count rows by hour and by day in the history DIR, which `top`, `query`, `diff` and `info` then answer from.

    The first run makes DIR, with the days of --timezone. Each row counts once: a recorded file is known by its
    first rows and its last, also after it has grown, or been rotated, compressed, trimmed or joined. A run that fails
    adds nothing. A topic is stored every minute, and goes on from the offsets that were stored with its rows.

    \b
    Examples:
      countmin record searches --key query --time time --user user --by region logs/
      countmin record pages --key page --keep 90d /var/log/nginx/access.log*
      countmin top searches --since 2025-03-03 --until 2025-03-10 --group north
    """
    is_new = not is_history(folder) or countmin.History(folder).key_type is None
    zone = rows.options.timezone if is_new else None
    history = countmin.History(folder, timezone=zone, keep=keep, memory=memory, signed=bool(rows.options.weight))
    with Display(rows, "recording"):
        history.record(rows, renamed=renamed)
    history.close()  # not after a failure, since it stores --keep
    output.note(*rows.remarks)
    if sys.stderr.isatty():
        output.note(f"recorded {number_of(rows.counted - history.late, 'row')} in {folder}")
    if rows.stopped:
        raise click.exceptions.Exit(INTERRUPTED)
