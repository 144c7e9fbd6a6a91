"""The kinds of value that options take. Those of the input options are checked by `countmin.read`."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import click

from countmin.text.units import parse_duration, parse_size


class ParsedBy(click.ParamType):  # type: ignore[type-arg]  # generic only in recent releases
    """A value read by a function that raises ValueError with its reason."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _count(text: str) -> Decimal:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        raise ValueError(f"{text!r} is no count; give a number above 0, such as 5")
    return Decimal(text)


COUNT = ParsedBy("count", _count)
SIZE = ParsedBy("size", parse_size)
DURATION = ParsedBy("duration", parse_duration)
PAUSE = ParsedBy("duration", lambda text: 0.0 if re.fullmatch("0+[smh]?", text) else parse_duration(text))
