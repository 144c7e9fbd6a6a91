"""`countmin query`: the counts of given keys in saved sketches."""

from __future__ import annotations

import itertools
import os
import re
import sys
from collections.abc import Sequence
from typing import Any

import click

from countmin import Found, read
from countmin.cli import saved
from countmin.cli.lists import interval_of
from countmin.cli.options import output_option, period_options
from countmin.cli.output import Cell, RowWriter, note, print_json
from countmin.cli.past import Past, every_option, history_options, past_among
from countmin.cli.spelling import Interval, Spelling
from countmin.keys.compound import join_key

FIGURES = Found._fields[1:]


@click.command()
@click.argument("path", metavar="SKETCH...", type=click.Path(allow_dash=True, readable=False))
@click.argument("arguments", metavar="KEY...", nargs=-1, required=True)
@period_options
@history_options
@every_option
@output_option
def query(path: str, arguments: tuple[str, ...], form: str, **given: Any) -> None:
    """Look keys up in saved sketches, which are added together, or in a history.

    Each key gets its count, and a lower and an upper bound on the true one. A key is shaped as the counted ones were:
    folded, normalized, cut to its network or split into words. With - for the keys, they are the lines of standard
    input. Put -- before a key that starts with a dash.

    \b
    Examples:
      countmin query monday.cms coronavirus "corona virus"
      countmin query daily/*.cms - < products.txt
      countmin query by-method-and-path.cms GET /index.html
      countmin query searches tea --last 30d --every 1d
    """
    paths = [path, *itertools.takewhile(_is_sketch, arguments)]
    if not (texts := list(arguments[len(paths) - 1 :])):
        raise click.UsageError("there is no key to look up; give keys after the sketches, or - to read them")
    if later := next(filter(_is_sketch, texts), None):
        raise click.UsageError(f"{later} is a saved sketch; give all the sketches before the first key")
    if texts == ["-"]:
        if "-" in paths:
            raise click.UsageError("standard input can be read only once; give - once")
        texts = _lines_of_input()
    if past := past_among(paths, given):
        history, spelling = past.history, past.spelling
        found = history.look_up(*_keys(texts, history.key_type, spelling, path), **past.asked)
        if past.every is not None:
            _print_series(past, found, form)
            return
        covered = history.top(0, **past.asked)
        _print(found, covered.total or 0, interval_of(covered), {}, spelling, form)
        if not covered.total:
            past.remark_on_group()
        return
    inputs = read(paths, **given)
    sketch = saved.load_merged(inputs.sources)
    period, spelling = saved.period_asked(sketch, inputs), Spelling(sketch.rules, inputs.options.timezone)
    found = [each for key in _keys(texts, sketch.key_type, spelling, path) for each in sketch.look_up(key, **period)]
    interval = sketch.interval(**period) if saved.is_window(sketch) else None
    exact = {"exact": sketch.exact} if hasattr(sketch, "exact") else {}
    _print(found, sketch.total_of(**period) if period else sketch.total, interval, exact, spelling, form)
    if form != "json" and not exact.get("exact", True):
        note("the counts are estimates; each lies within its bounds with a confidence of 99%")


def _print(
    found: list[Found], total: int, interval: Interval | None, exact: dict[str, bool], spelling: Spelling, form: str
) -> None:
    if form == "json":
        entries = [
            {"key": spelling.json_key(key), **dict(zip(FIGURES, map(spelling.json_amount, figures), strict=True))}
            for key, *figures in found
        ]
        print_json(
            {"total": spelling.json_amount(total), **exact, **spelling.json_interval(interval), "entries": entries}
        )
    else:
        rows: list[list[Cell]] = [[*spelling.parts(each.key), *map(spelling.amount, each[1:])] for each in found]
        _print_rows([*spelling.columns, *FIGURES], rows, interval, spelling, form)


def _print_series(past: Past, found: list[Found], form: str) -> None:
    spelling, step = past.spelling, past.every or 0
    series = [(each.key, past.history.series(each.key, step=step, **past.asked)) for each in found]
    if form == "json":
        amount, entries = spelling.json_amount, []
        for key, points in series:
            listed = [
                {"start": spelling.time(start), "count": amount(count), "lower": amount(lower), "rank": rank}
                for start, count, lower, rank in points
            ]
            entries.append({"key": spelling.json_key(key), "series": listed})
        print_json({"entries": entries})
    else:
        rows: list[list[Cell]] = [
            [*spelling.parts(key), spelling.amount(count), spelling.amount(lower), rank or "", spelling.time(start)]
            for key, points in series
            for start, count, lower, rank in points
        ]
        _print_rows([*spelling.columns, "count", "lower", "rank", "start"], rows, None, spelling, form)


def _print_rows(
    header: list[str], rows: list[list[Cell]], interval: Interval | None, spelling: Spelling, form: str
) -> None:
    if form == "table":
        from countmin.cli import tables

        tables.print_interval(interval, spelling)
        tables.console().print(tables.plain_table(header, rows))
    else:
        RowWriter(form).write(header, rows)


def _keys(texts: list[str], key_type: type | None, spelling: Spelling, path: str) -> Sequence[str | int]:
    return [_integer(text, path) for text in texts] if key_type is int else _whole_keys(texts, spelling.columns)


def _is_sketch(argument: str) -> bool:
    """A damaged sketch is known by its name. A key may be the path of any other file, even of one that is locked."""
    if not os.path.isfile(argument):
        return False
    return argument.endswith(".cms") or (os.access(argument, os.R_OK) and saved.is_saved_file(argument))


def _lines_of_input() -> list[str]:
    text = sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape")
    return [line for line in re.split("\r?\n", text) if line]


def _whole_keys(texts: Sequence[str], columns: Sequence[str]) -> Sequence[str | int]:
    """A compound key is as many arguments as it has parts, or one with tabs."""
    width = len(columns)
    if width == 1:
        return texts
    if all(text.count("\t") == width - 1 for text in texts):
        return [join_key(text.split("\t")) for text in texts]
    if len(texts) % width:
        raise ValueError(f"each key of this sketch has {width} parts; give {', '.join(columns)} for each")
    return [join_key(texts[at : at + width]) for at in range(0, len(texts), width)]


def _integer(argument: str, path: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]+", argument):
        raise ValueError(f"{path} holds integer keys, and {argument!r} is not one; give a whole number")
    return int(argument)
