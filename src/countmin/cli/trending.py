"""`countmin trending`: the hot list of a sliding window."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

import click

import countmin
from countmin.cli import output, values
from countmin.cli.hot_lists import Leaders, Risers
from countmin.cli.options import limit_option
from countmin.cli.progress import Display, terminal_lines
from countmin.cli.windows import Run, window_options
from countmin.text.units import format_duration

if TYPE_CHECKING:
    from rich.console import RenderableType

SILENCE = 3  # seconds after which an open pipe that shows nothing says why


@click.command()
@limit_option
@click.option("--every", type=values.DURATION, help="Print the list at each multiple of this time, not only the last.")
@click.option("--rising", is_flag=True, help="List the keys that are gaining most, instead of the biggest.")
@click.option(
    "--last",
    type=values.DURATION,
    help="The part of the window that --rising compares with the rest.  [default: a twelfth, 5m of 1h]",
)
@window_options
def trending(
    limit: int, every: float | None, rising: bool, last: float | None, grace: float, form: str, **given: Any
) -> None:
    """List the keys that lead a sliding window of time.

    Files are merged and replayed by --time, which access logs do not need, and the last window is shown. An open pipe
    is redrawn live on a terminal, and Ctrl-C prints the last answer; without --time, its rows are dated as they
    arrive. A FILE may be a saved window, of which --since and --until choose a part.

    \b
    Examples:
      tail -F search.log | countmin trending
      countmin trending --window 15m access.log*
      countmin trending --key query --time when --every 1h searches.csv.gz
      countmin trending --rising --key query --user ip --time when searches.csv
      tail -F search.log | countmin trending --every 10s --output json
    """
    if last is not None and not rising:
        raise click.UsageError("--last is the part of the window that --rising judges; add that, or shorten --window")
    run = Run(**given)
    if last is not None and last > run.window.window:
        raise ValueError(f"--last is longer than the window of {format_duration(run.window.window)}; shorten it")
    if rising:
        run.window.rising(1, last, allow_fewer=True)  # refuses a part that leaves no rest, before any input is read
    writer, remarks_on_list = output.RowWriter(form), []
    hint_at = math.inf if every else time.monotonic() + SILENCE

    def hot_list(n: int) -> Leaders | Risers:
        return Risers(run, n, last) if rising else Leaders(run, n)

    def so_far() -> RenderableType:
        return hot_list(min(limit, max(1, terminal_lines() - 6))).table(live=True)

    def on_progress() -> None:
        nonlocal hint_at
        remarks = run.warnings()
        if run.rows.caught_up and not display.shows_answer and time.monotonic() > hint_at:
            hint_at = math.inf
            remarks.append("the list is printed when the input ends, or on Ctrl-C; to follow it, give --every 10s")
        if remarks:
            display.clear()
            output.note(*remarks)
        display.refresh()

    with Display(run.rows, "replaying", so_far if form == "table" else None) as display:
        run.rows.on_progress = on_progress
        for _ in countmin.replay(run.rows, run.window, every, grace=grace) if run.rows.sources else [run.window]:
            display.clear()
            if every is None:
                run.save()  # first, since whoever reads the list may have gone
            listed = hot_list(limit)
            listed.print(form, writer, dated=every is not None)
            remarks_on_list = listed.remarks(form)
    if every is not None:
        run.save()
    run.finish(*remarks_on_list)
