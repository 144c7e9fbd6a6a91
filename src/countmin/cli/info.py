"""`countmin info`: what a saved sketch is."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import click

from countmin import History, OptionError, Rules, read
from countmin.cli import saved
from countmin.cli.lists import interval_of
from countmin.cli.options import output_option, period_options
from countmin.cli.output import Cell, RowWriter, print_json
from countmin.cli.past import history_options, past_among
from countmin.cli.spelling import Spelling


@click.command()
@click.argument("path", metavar="SKETCH", type=click.Path(allow_dash=True, readable=False))
@period_options
@history_options
@output_option
def info(path: str, form: str, **given: Any) -> None:
    """Describe a saved sketch or a history: its class, size, total, accuracy and rules, and a history's groups.

    \b
    Examples:
      countmin info monday.cms
      countmin info searches --last 1d
    """
    facts: dict[str, Any]
    groups: dict[str, int] | None = None
    if past := past_among([path], given):
        subject, spelling = past.store, past.spelling
        if not isinstance(subject, History):
            raise OptionError(f"{path} is a board, which `countmin top` and `query` ask; GET it for its settings")
        covered, groups = subject.look_up(**past.asked), subject.groups(**past.asked)
        facts = subject.stats() | {"total": covered.total} | spelling.json_interval(interval_of(covered))
        facts |= {name: spelling.time(facts[name]) for name in ("hours_from", "expired_before") if facts[name]}
    else:
        inputs = read(path, **given)
        subject = sketch = saved.load_merged(inputs.sources)
        period, spelling = saved.period_asked(sketch, inputs), Spelling(sketch.rules, inputs.options.timezone)
        facts = sketch.stats() | ({"total": sketch.total_of(**period)} if period else {})
        facts |= spelling.json_interval(sketch.interval(**period) if saved.is_window(sketch) else None)
    _print(facts, groups, dict(subject.metadata), spelling, form)


def _print(
    facts: dict[str, Any], groups: dict[str, int] | None, metadata: dict[str, str], spelling: Spelling, form: str
) -> None:
    amount = spelling.json_amount if form == "json" else spelling.amount
    facts["total"], totals = amount(facts["total"]), {name: amount(total) for name, total in (groups or {}).items()}
    rules = dataclasses.asdict(spelling.rules) | {"dates": list(map(spelling.json_interval, spelling.rules.dates))}
    if form == "json":
        print_json(facts | ({} if groups is None else {"groups": totals}) | {"rules": rules, "metadata": metadata})
        return
    for name, value in rules.items():
        if name != "dates" and getattr(spelling.rules, name) != getattr(Rules(), name):
            facts[f"rules.{name}"] = json.dumps(value, ensure_ascii=False)
    if rules["dates"] and groups is None:  # a history has a span for each run, and its start and end say more
        facts["rules.dates"] = json.dumps(rules["dates"])
    facts |= {f"metadata.{name}": value for name, value in metadata.items()}
    facts |= {f"group.{name}": total for name, total in totals.items()}
    if form == "table":
        from countmin.cli import tables

        readable = [[name if "." in name else name.replace("_", " "), _readable(facts[name])] for name in facts]
        tables.console().print(tables.plain_table(["", ""], readable, show_header=False))
    else:
        rows: list[list[Cell]] = [[name, "" if value is None else value] for name, value in facts.items()]
        RowWriter(form).write(["name", "value"], rows)


def _readable(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "none", True: "yes", False: "no"}[value]
    return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}" if isinstance(value, float) else str(value)
