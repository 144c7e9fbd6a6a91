"""`countmin diff`: the keys that rose and fell most between two files or saved sketches."""

from __future__ import annotations

from typing import Any

import click

import countmin
from countmin import Changes, InputError, OptionError, Rows
from countmin.cli import INTERRUPTED, doubts, output, saved, values
from countmin.cli.counting import count, new_sketch
from countmin.cli.lists import interval_of
from countmin.cli.options import INPUT, limit_option, output_option, read_files, stacked, take_keywords, threads_option
from countmin.cli.output import Cell, with_flags
from countmin.cli.past import history_options, past_among
from countmin.cli.spelling import Spelling
from countmin.timeline import questions

PATH = click.Path(allow_dash=True, readable=False)
NUMBERS = ("before", "after", "change", "lower", "upper")


@click.command()
@click.argument("before", type=PATH)
@click.argument("after", type=PATH, required=False)
@limit_option
@click.option("--share", is_flag=True, help="Compare each key's share of the total, for periods of unlike traffic.")
@stacked(*INPUT)
@click.option("--memory", type=values.SIZE, help="The size of each sketch.  [default: 4MiB; 8MiB with --weight]")
@history_options
@threads_option
@output_option
def diff(before: str, after: str | None, limit: int, share: bool, form: str, **given: Any) -> None:
    """List the keys that rose and fell most from BEFORE to AFTER.

    Each is a file or a folder, as for `countmin top`, or a saved sketch. New and vanished keys are listed too. The true
    change of a key always lies between its lower and upper bound. Give a history or the URL of a board alone, and its
    period is compared with the one before it.

    \b
    Examples:
      countmin diff monday.txt tuesday.txt
      countmin diff --key path --share access.log.1 access.log
      countmin diff -n 30 last-week.cms this-week.cms
      countmin diff searches --last 7d
    """
    if past := past_among([before] if after is None else [before, after], given):
        found = past.store.changes(limit, share=share, **past.asked)
        _print(found, share, past.spelling, form)
        if not found:
            past.remark_on_group()
        output.note(*_doubts(found, limit, form))
    elif after is None:
        raise OptionError("there is nothing to compare with; give two files, or a history alone")
    else:
        _compare_files(before, after, limit, share, form, given.pop("memory"), take_keywords(given))


def _compare_files(
    before: str, after: str, limit: int, share: bool, form: str, memory: int | None, keywords: dict[str, Any]
) -> None:
    if before == after == "-":
        raise OptionError("standard input can be read only once; give - once")
    sides = _sides([read_files((path,), keywords) for path in (before, after)], limit, memory)
    (old, _), (new, _) = sides
    try:
        old_rules, new_rules = (rows.rules if rows.sources else sketch.rules for sketch, rows in sides)
        spelling = Spelling(old_rules.merged(new_rules))
    except countmin.IncompatibleSketchError as error:
        raise InputError(f"{after} does not go with {before}: {with_flags(error)}") from None

    remarks: list[str] = []
    for side, (sketch, rows) in zip(("before", "after"), sides, strict=True):
        count(sketch, rows)
        remarks += (f"{side}: {with_flags(remark)}" for remark in rows.remarks + saved.long_keys_remarks(sketch))
    found = new.changes(old, limit, share=share)
    _print(found, share, spelling, form)
    output.note(*remarks, *_doubts(found, limit, form))
    if any(rows.stopped for _, rows in sides):
        raise click.exceptions.Exit(INTERRUPTED)


def _sides(inputs: list[Rows], limit: int, memory: int | None) -> list[tuple[saved.AnySketch, Rows]]:
    """For each input, a sketch and the rows that are still to go into it. Input options are for the sides with rows."""
    parted = [saved.partition(rows) for rows in inputs]
    if not any(rows.sources for _, rows in parted):
        saved.check_no_input_options(inputs[0])
        if memory is not None:
            raise OptionError("--memory applies to rows, and a saved sketch keeps its size; leave it out")
    for sketch, _ in parted:
        if sketch is not None:
            saved.check_lists_keys(sketch)
        if isinstance(sketch, countmin.TopDistinct):
            raise InputError("`countmin diff` compares counts of rows, and a saved TopDistinct has none")
    return [(new_sketch(rows, limit, memory) if sketch is None else sketch, rows) for sketch, rows in parted]


def _print(found: Changes, share: bool, spelling: Spelling, form: str) -> None:
    if form == "json":
        output.print_json(questions.changes.form.to_json(found, spelling))
    elif form == "table":
        from countmin.cli.change_table import change_table
        from countmin.cli.tables import console, print_interval

        print_interval(interval_of(found), spelling)
        console().print(change_table(found, share, spelling))
    else:
        names = NUMBERS[:3] if form == "tsv" else NUMBERS
        rows: list[list[Cell]] = [
            [
                *spelling.parts(key),
                *(number if share else spelling.amount(int(number)) for number in rest[: len(names)]),
            ]
            for key, *rest in found
        ]
        output.RowWriter(form).write([*spelling.columns, *names], rows)


def _doubts(found: Changes, limit: int, form: str) -> list[str]:
    """What the output does not say."""
    remarks = doubts.on_period(found, form)
    if form == "tsv" and any(change.lower != change.upper for change in found):
        remarks.append("some changes are estimates; --output csv or json gives their bounds")
    if not found.exact and len(found) < limit:
        remarks.append("keys that neither sketch could track may have changed too; count with more --memory")
    return remarks
