"""Finds the chosen columns among those that a file has."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from countmin.readers.faults import InputError, quote
from countmin.readers.options import ReadOptions, field_number


def loose(name: str) -> str:
    """A column's name without the case and spacing in which files differ."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def listing(names: Sequence[str], most: int = 60) -> str:
    shown = ", ".join(name.strip()[:60] or '""' for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def find_columns(file: str, names: Sequence[str], options: ReadOptions) -> list[int]:
    """The position in `names` of each of `options.columns`. The only column of a file needs no --key."""
    if not options.keys and len(names) != 1:
        raise InputError(f"{file} has several columns; choose one with --key: {listing(names)}")
    return ([] if options.keys else [0]) + [find_column(file, names, column) for column in options.columns]


def find_column(file: str, names: Sequence[str], column: str) -> int:
    """An exact name wins over one in another case, and any name over a number."""
    found = [i for i, name in enumerate(names) if name == column]
    found = found or [i for i, name in enumerate(names) if loose(name) == loose(column)]
    if len(found) > 1:
        numbers = " or ".join(str(i + 1) for i in found)
        raise InputError(f"{file} has {len(found)} columns named {quote(column)}; choose one by number: {numbers}")
    if found:
        return found[0]
    if (number := field_number(column)) and number <= len(names):
        return number - 1
    way_out = "give --quoted" if names and names[0].startswith('"') else "if not, check --format"
    raise InputError(f"{file} has no column {quote(column)}; its columns are {listing(names)} ({way_out})")
