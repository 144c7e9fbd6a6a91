"""`countmin spikes`: an alarm for each key that surges."""

from __future__ import annotations

from typing import Any

import click

import countmin
from countmin import Alarms, Spike
from countmin.cli import output
from countmin.cli.hot_lists import figures_json
from countmin.cli.progress import Display
from countmin.cli.spelling import Spelling
from countmin.cli.windows import Run, window_options


@click.command()
@click.option("--threshold", default=Alarms.THRESHOLD, show_default=True, help="A spike's score. Higher is quieter.")
@click.option("--lift", default=Alarms.LIFT, show_default=True, help="How many times its expected count it must be.")
@click.option("--total", is_flag=True, help="Also raise an alarm, without a key, when all traffic surges.")
@window_options
def spikes(threshold: float, lift: float, total: bool, grace: float, form: str, **given: Any) -> None:
    """Raise an alarm for each key that surges.

    A key spikes when its count in a bucket is far above its own past. It raises one alarm, for the bucket in which its
    surge begins. An open pipe alarms as soon as the score is reached. The first five buckets are only history.
    A saved window alone gives the surges that are running, or those of the time from --since to --until.

    \b
    Examples:
      tail -F search.log | countmin spikes
      countmin spikes --total --key ip access.log*
      countmin spikes -k ticker -w count -t timestamp --bucket 5m --window 5h -o json mentions.csv
    """
    run, printer = Run(**given), AlarmPrinter(form)

    def on_progress() -> None:
        if remarks := run.warnings():
            display.clear()
            output.note(*remarks)
        if run.rows.live:
            display.note_remarks()
        else:
            display.refresh()

    with Display(run.rows, "replaying") as display:
        run.rows.on_progress = on_progress
        if run.rows.sources:
            found: Any = countmin.replay_spikes(run.rows, run.window, threshold, lift, total=total, grace=grace)
        elif run.period:
            surges = run.window.surges(total=total, threshold=threshold, lift=lift, **run.period)
            found = sorted(surges, key=lambda surge: surge.start)
        else:
            found = Alarms(run.window, threshold, lift, total=total).fresh()
        for spike in found:
            display.clear()
            printer.print(spike, run.spelling)
    run.save()
    printer.write_rows([], run.spelling)  # the header, if there was no alarm
    run.finish(*(["no spikes"] if form == "table" and not printer.alarms else []))


class AlarmPrinter:
    """One line an alarm, written as it is raised. All traffic has the key null in JSON, and an empty one in rows."""

    def __init__(self, form: str) -> None:
        self.alarms = 0
        self._form, self._writer = form, output.RowWriter(form)

    def print(self, spike: Spike, spelling: Spelling) -> None:
        start, figures = spelling.time(spike.start), figures_json(spike, spelling)
        if self._form == "json":
            key = None if spike.key is None else spelling.json_key(spike.key)
            output.print_json({"key": key, "start": start} | figures)
        elif self._form == "table":
            self._print_line(spike, spelling)
        parts = spelling.parts("" if spike.key is None else spike.key)
        self.write_rows(
            [[*parts, start, spelling.amount(spike.count), figures["expected"], figures["score"]]], spelling
        )
        self.alarms += 1

    def write_rows(self, rows: list[list[output.Cell]], spelling: Spelling) -> None:
        if self._form in ("tsv", "csv"):
            self._writer.write([*spelling.columns, "start", "count", "expected", "score"], rows)

    def _print_line(self, spike: Spike, spelling: Spelling) -> None:
        from countmin.cli.tables import console, text

        start = spelling.time(spike.start).replace("T", " ")
        if not self.alarms:
            heading = f"{'start':{len(start)}}  {'count':>11}  {'expected':>11}  {'score':>9}  "
            console().print(text(heading + "  ".join(spelling.columns), "bold"), soft_wrap=True)
        count, expected = output.grouped(spelling.amount(spike.count)), spelling.json_amount(spike.expected)
        line = text(f"{start}  {count:>11}  {expected:11,.1f}  {spike.score:9,.0f}  ")
        if spike.key is None:
            console().print(line + text("(all traffic)", "bold yellow"), soft_wrap=True)
        else:
            console().print(line + text("  ".join(spelling.parts(spike.key)), "bold red"), soft_wrap=True)
