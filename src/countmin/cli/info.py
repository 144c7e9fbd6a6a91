"""`countmin info`: what a saved sketch is."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import click

from countmin import Rules, read
from countmin.cli import saved
from countmin.cli.options import output_option
from countmin.cli.output import Cell, RowWriter, print_json
from countmin.cli.spelling import Spelling


@click.command()
@click.argument("path", metavar="SKETCH", type=click.Path(allow_dash=True, readable=False))
@output_option
def info(path: str, form: str) -> None:
    """Describe a saved sketch: its class, size, total, accuracy and rules.

    \b
    Example:
      countmin info monday.cms
    """
    sketch = saved.load_merged(read(path).sources)
    facts: dict[str, Any] = sketch.stats()
    spelling = Spelling(sketch.rules)
    facts |= spelling.json_interval(sketch.interval() if saved.is_window(sketch) else None)
    facts["total"] = (spelling.json_amount if form == "json" else spelling.amount)(facts["total"])
    rules = dataclasses.asdict(sketch.rules) | {"dates": list(map(spelling.json_interval, sketch.rules.dates))}
    if form == "json":
        print_json({**facts, "rules": rules, "metadata": dict(sketch.metadata)})
        return
    for name, value in rules.items():
        if getattr(sketch.rules, name) != getattr(Rules(), name):
            facts[f"rules.{name}"] = json.dumps(value, ensure_ascii=False)
    facts |= {f"metadata.{name}": value for name, value in sketch.metadata.items()}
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
