"""`countmin spikes`: an alarm for each key that surges."""

from __future__ import annotations

from typing import Any

import click

import countmin
from countmin import Alarms, Surge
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
    The table and JSON also give the surge's peak and total, as far as they are known when it is printed.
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
            found: Any = countmin.replay_surges(run.rows, run.window, threshold, lift, total=total, grace=grace)
        else:
            surges = run.window.surges(total=total, threshold=threshold, lift=lift, **run.period)
            wanted = (surge for surge in surges if run.period or surge.end is None)
            found = sorted(wanted, key=lambda surge: surge.start)
        for surge in found:
            display.clear()
            printer.print(surge, run.spelling)
    run.save()
    printer.write_rows([], run.spelling)  # the header, if there was no alarm
    run.finish(*(["no spikes"] if form == "table" and not printer.alarms else []))


class AlarmPrinter:
    """One line an alarm, written as it is raised. All traffic has the key null in JSON, and an empty one in rows."""

    def __init__(self, form: str) -> None:
        self.alarms = 0
        self._form, self._writer = form, output.RowWriter(form)

    def print(self, surge: Surge, spelling: Spelling) -> None:
        start, figures = spelling.time(surge.start), figures_json(surge, spelling)
        if self._form == "json":
            key = None if surge.key is None else spelling.json_key(surge.key)
            end = None if surge.end is None else spelling.time(surge.end)
            peak, total = map(spelling.json_amount, _size_of(surge))
            output.print_json({"key": key, "start": start} | figures | {"end": end, "peak": peak, "total": total})
        elif self._form == "table":
            self._print_line(surge, spelling)
        parts = spelling.parts("" if surge.key is None else surge.key)
        self.write_rows(
            [[*parts, start, spelling.amount(surge.count), figures["expected"], figures["score"]]], spelling
        )
        self.alarms += 1

    def write_rows(self, rows: list[list[output.Cell]], spelling: Spelling) -> None:
        if self._form in ("tsv", "csv"):
            self._writer.write([*spelling.columns, "start", "count", "expected", "score"], rows)

    def _print_line(self, surge: Surge, spelling: Spelling) -> None:
        from countmin.cli.tables import console, text

        start = spelling.time(surge.start).replace("T", " ")
        if not self.alarms:
            heading = (
                f"{'start':{len(start)}}  {'count':>11}  {'expected':>11}  {'score':>9}  {'peak':>11}  {'total':>11}  "
            )
            console().print(text(heading + "  ".join(spelling.columns), "bold"), soft_wrap=True)
        count, expected = output.grouped(spelling.amount(surge.count)), spelling.json_amount(surge.expected)
        peak, total = (output.grouped(spelling.amount(units)) for units in _size_of(surge))
        line = text(f"{start}  {count:>11}  {expected:11,.1f}  {surge.score:9,.0f}  {peak:>11}  {total:>11}  ")
        if surge.key is None:
            console().print(line + text("(all traffic)", "bold yellow"), soft_wrap=True)
        else:
            console().print(line + text("  ".join(spelling.parts(surge.key)), "bold red"), soft_wrap=True)


def _size_of(surge: Surge) -> tuple[int, int]:
    return surge.peak or surge.count, surge.total or surge.count
