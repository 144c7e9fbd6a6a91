"""What to read from each record, and how."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import tzinfo


@dataclass(frozen=True)
class ReadOptions:
    """The input options of the commands. A column is chosen by name, dotted JSON path, or number from 1."""

    format: str | None = None
    keys: tuple[str, ...] = ()
    weight: str | None = None
    time: tuple[str, ...] = ()  # several when the date and the time of day are apart
    time_format: str | None = None
    timezone: tzinfo | None = None  # None is the machine's
    delimiter: str | None = None
    header: bool = True
    quoted: bool = False
    match: re.Pattern[str] | None = None
    ignore_case: bool = False
    ngram: int = 0  # 0 counts whole keys, 1 their words
    encoding: str | None = None
    strict: bool = False
    negative_weights: bool = True

    @property
    def columns(self) -> list[str]:
        """Every column to read: the keys, the weight, then the time."""
        return [*self.keys, *([self.weight] if self.weight else []), *self.time]


def field_number(column: str) -> int | None:
    """The position, from 1, that a column's selector gives, or None when it is a name."""
    return int(column) if re.fullmatch("[1-9][0-9]{0,8}", column) else None
