"""`countmin query`: the counts of given keys in saved sketches."""

from __future__ import annotations

import itertools
import os
import re
import sys
import warnings
from collections.abc import Sequence
from typing import Any, cast

import click

from countmin import Found, KeyCounts, RankedPoint, Series, read
from countmin.cli import doubts, saved
from countmin.cli.lists import interval_of
from countmin.cli.options import output_option, period_options
from countmin.cli.output import Cell, RowWriter, note, print_json
from countmin.cli.past import Past, every_option, history_options, past_among
from countmin.cli.spelling import Interval, Spelling
from countmin.keys.compound import join_key
from countmin.timeline import questions

FIGURES = Found._fields[1:]


@click.command()
@click.argument("path", metavar="SKETCH...", type=click.Path(allow_dash=True, readable=False))
@click.argument("arguments", metavar="KEY...", nargs=-1, required=True)
@period_options
@history_options
@every_option
@output_option
def query(path: str, arguments: tuple[str, ...], form: str, **given: Any) -> None:
    """Look keys up in saved sketches, which are added together, or in a history or a board.

    Each key gets its count, and a lower and an upper bound on the true one. A key is shaped as the counted ones were:
    folded, normalized, cut to its network or split into words. With - for the keys, they are the lines of standard
    input. Put -- before a key that starts with a dash.

    \b
    Examples:
      countmin query monday.cms coronavirus "corona virus"
      countmin query daily/*.cms - < products.txt
      countmin query by-method-and-path.cms GET /index.html
      countmin query searches tea --last 30d --every 1d
      countmin query http://localhost:8080 tea coffee --last 5m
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
        _look_up_in_past(past, _keys(texts, past.store.key_type, past.spelling, path), form)
        return
    inputs = read(paths, **given)
    sketch = saved.load_merged(inputs.sources)
    period, spelling = saved.period_asked(sketch, inputs), Spelling(sketch.rules, inputs.options.timezone)
    keys = _keys(texts, sketch.key_type, spelling, path)
    if saved.is_window(sketch):
        found = sketch.look_up(*keys, **period)
    else:
        found = KeyCounts(each for key in keys for each in sketch.look_up(key))
        found.total = sketch.total
    exact = {"exact": sketch.exact} if saved.is_distinct(sketch) else {}
    _print(found, exact, spelling, form)
    if form != "json" and not exact.get("exact", True):
        note("the counts are estimates; each lies within its bounds with a confidence of 99%")


def _look_up_in_past(past: Past, keys: Sequence[str | int], form: str) -> None:
    if past.every is None:
        found = past.store.look_up(*keys, **past.asked)
        _print(found, {}, past.spelling, form)
        if not found.total:
            past.remark_on_group()
        return
    if past.spelling.rules.splits_keys:  # a text stands for its words or lines, and each has a series
        with warnings.catch_warnings(action="ignore"):  # the series say the same
            keys = [each.key for each in past.store.look_up(*keys, **past.asked)]
    _print_series([past.store.series(key, step=past.every, **past.asked) for key in keys], past.spelling, form)


def _print(found: KeyCounts, exact: dict[str, bool], spelling: Spelling, form: str) -> None:
    if form == "json":
        answer = questions.counts.form.to_json(found, spelling)
        print_json({"total": answer["total"]} | exact | answer)
    else:
        rows: list[list[Cell]] = [[*spelling.parts(each.key), *map(spelling.amount, each[1:])] for each in found]
        _print_rows([*spelling.columns, *FIGURES], rows, interval_of(found), spelling, form)
    note(*doubts.on_period(found, form))


def _print_series(found: list[Series], spelling: Spelling, form: str) -> None:
    if form == "json":
        print_json({"entries": [questions.series.form.to_json(series, spelling) for series in found]})
        return
    rows: list[list[Cell]] = []
    for series in found:
        for start, count, lower, rank in cast(list[RankedPoint], series):
            figures = spelling.amount(count), spelling.amount(lower)
            rows.append([*spelling.parts(series.key), *figures, rank or "", spelling.time(start)])
    _print_rows([*spelling.columns, "count", "lower", "rank", "start"], rows, None, spelling, form)
    note(*(doubts.on_period(found[0], form) if found else ()))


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
