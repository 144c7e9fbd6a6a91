"""Rows as an HTML table, in which keys stay text."""

import html
import re
from collections.abc import Iterable, Sequence

from countmin.text.units import format_time

SHOWN_CHARACTERS = 200  # of a key

# Jupyter typesets text between dollar signs as mathematics, except in elements of these classes.
_TABLE = '<table class="tex2jax_ignore mathjax_ignore">'
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def html_table(fields: Sequence[str], rows: Iterable[Sequence[object]], notes: Iterable[str]) -> str:
    head = "".join(f"<th>{html.escape(field)}</th>" for field in fields)
    body = "".join(f"<tr>{''.join(map(_cell, fields, row))}</tr>" for row in rows)
    below = "".join(f"<p>{html.escape(note)}</p>" for note in notes)
    return f"{_TABLE}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{below}"


def _cell(field: str, value: object) -> str:
    if isinstance(value, str):
        text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], value[:SHOWN_CHARACTERS])
        if len(value) > SHOWN_CHARACTERS:
            text += "…"
        return f'<td style="text-align: left; white-space: pre-wrap">{html.escape(text)}</td>'
    return f"<td>{html.escape(_show(field, value))}</td>"


def _show(field: str, value: object) -> str:
    if not isinstance(value, int | float) or isinstance(value, bool) or field in ("key", "low", "high"):
        return str(value)
    if field in ("start", "since", "end"):
        return format_time(value)
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.1f}" if abs(value) >= 10 else f"{value:.3g}"
