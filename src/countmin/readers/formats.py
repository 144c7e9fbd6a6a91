"""Which format a source has, and what the options mean for it."""

from __future__ import annotations

import os
import re
from dataclasses import replace

from countmin.readers.faults import InputError, quote
from countmin.readers.options import ReadOptions, field_number
from countmin.readers.source import ARCHIVE_SUFFIX, Source

FORMATS = ("lines", "csv", "tsv", "jsonl", "parquet", "access-log")
NAMES = {
    "csv": r"\.csv$",
    "tsv": r"\.(tsv|tab)$",
    "jsonl": r"\.(jsonl?|ndjson|jsonlines)$",
    "parquet": r"\.(parquet|parq|pq)$",
    "access-log": r"(^|[._-])access([._-].*)?[._-]log$|(^|[._-])access_log\b",
}
ROTATION = rf"({ARCHIVE_SUFFIX}|[._-][0-9][0-9t:]*|\.old|\.bak)+$"
PARQUET_MAGIC = b"PAR1\x15"


def format_of_name(path: str) -> str | None:
    """The format that a file's name gives, less its rotation and compression suffixes.

    >>> [format_of_name(name) for name in ("logs/access.log.2.gz", "Sales.CSV-20250304.zst", "notes.txt")]
    ['access-log', 'csv', None]
    """
    name = re.sub(ROTATION, "", os.path.basename(path).lower())
    return next((format for format, pattern in NAMES.items() if re.search(pattern, name)), None)


def resolve(source: Source, options: ReadOptions) -> ReadOptions:
    """The options for one source, with its format and that format's defaults filled in."""
    names = [column for column in options.columns if field_number(column) is None]
    format = options.format or format_of_name(source.path)
    if format is None and not source.live and source.head.startswith(PARQUET_MAGIC):
        format = "parquet"
    if format is None and options.delimiter and (names or options.quoted):
        format = "tsv" if options.delimiter == "\t" else "csv"
    format = format or "lines"
    if format == "lines" and names:
        raise InputError(
            f"{source.name} is read as plain lines, which have no column {quote(names[0])}; "
            f"give its --format ({', '.join(FORMATS[1:])}), or a field's number from 1"
        )
    if format == "access-log" and not options.keys:
        options = replace(options, keys=("path",))
    return replace(options, format=format)
