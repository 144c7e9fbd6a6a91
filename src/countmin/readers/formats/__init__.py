"""One module a format. Its `parts(source, options)` cuts a source into parts, and each part reads as one batch.

That batch has a column for each of `options.columns`, which may be none, and accounts for every other record.
"""

import importlib
import os
import re
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from countmin.errors import OptionError
from countmin.readers import archives
from countmin.readers.batch import Part
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.options import Options, field_number
from countmin.readers.source import Source
from countmin.text.messages import option


class Format(NamedTuple):
    module: str
    names: str | None = None  # of its files
    takes: tuple[str, ...] = ()  # of the options that only some formats have a use for
    key: tuple[str, ...] = ()  # by default
    time: tuple[str, ...] = ()
    cuts_rows: bool = False  # whether its module has a `blocks_of_rows` of its own


_TABLE = ("encoding", "delimiter", "header", "quoted", "escape")
FORMATS = {
    "lines": Format("lines", None, ("encoding", "delimiter", "quoted")),
    "csv": Format("delimited", r"\.csv$", _TABLE, cuts_rows=True),
    "tsv": Format("delimited", r"\.(tsv|tab)$", _TABLE, cuts_rows=True),
    "jsonl": Format("json_lines", r"\.(jsonl|ndjson|jsonlines)$", ("encoding",), cuts_rows=True),
    "json": Format("json_array", r"\.json$", ("encoding",), cuts_rows=True),
    "parquet": Format("parquet", r"\.(parquet|parq|pq)$"),
    "access-log": Format(
        "access_log",
        r"(^|[._-])access([._-].*)?[._-]log$|(^|[._-])access_log\b",
        ("encoding", "delimiter"),
        ("path",),
        ("time",),
    ),
    "logfmt": Format("logfmt", r"\.logfmt$", ("encoding",)),
    "w3c": Format("w3c", None, ("encoding",), time=("date", "time"), cuts_rows=True),
}
# These are chosen by the options.
DESCRIBED = {
    "words": Format("running_text", None, ("encoding",)),
    "named_lines": Format("named_lines", None, ("encoding", "delimiter", "quoted"), cuts_rows=True),
    "pattern": Format("pattern", None, ("encoding", "pattern")),
    "log_format": Format("log_format", None, ("encoding", "log_format"), ("path",), ("time",)),
}
ROTATION = rf"({archives.SUFFIX}|[._-][0-9][0-9t:]*|\.old|\.bak)+$"
PARQUET_MAGIC = b"PAR1\x15"


def format_of_name(path: str) -> str | None:
    """The format that a file's name gives, less its rotation and compression suffixes.

    >>> [format_of_name(name) for name in ("logs/access.log.2.gz", "Sales.CSV-20250304.zst", "notes.txt")]
    ['access-log', 'csv', None]
    """
    name = re.sub(ROTATION, "", os.path.basename(path).lower())
    return next((format for format, known in FORMATS.items() if known.names and re.search(known.names, name)), None)


def format_of(source: Source, options: Options) -> str:
    if options.pattern is not None or options.log_format is not None:
        return "log_format" if options.pattern is None else "pattern"
    format = _named_format(source, options)
    if source.has_messages:
        if format in ("parquet", "w3c"):
            raise OptionError(f"a message is one row, so {source.name} cannot be {format}; give its {option('format')}")
        return "jsonl" if format == "json" else format
    if format == "lines" and any(field_number(column) is None for column in options.columns):
        return "named_lines"
    needs_lines = options.columns or options.once_per_row or options.param or options.url_decode
    return "words" if format == "lines" and options.ngram and not needs_lines else format


def _named_format(source: Source, options: Options) -> str:
    if format := options.format or format_of_name(source.path):
        return format
    if not source.live and source.head.startswith(PARQUET_MAGIC):
        return "parquet"
    named = any(field_number(column) is None for column in options.columns)
    if options.delimiter and (named or options.quoted or options.header is not None):
        return "tsv" if options.delimiter == "\t" else "csv"
    return "lines"


def describe(format: str) -> Format:
    return DESCRIBED.get(format) or FORMATS[format]


def parts(source: Source, options: Options, following: deque[Source] | None = None) -> Iterator[Part]:
    """`options.format` is what `format_of` gave. A table may take small ones from the sources that follow it."""
    assert options.format is not None
    name = describe(options.format).module
    if name == "delimited" and source.has_messages:
        name = "delimited_messages"
    others = [following or deque()] if name == "delimited" else []
    found: Iterator[Part] = importlib.import_module(f"{__name__}.{name}").parts(source, options, *others)
    return found


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    """The text of a source's rows, below any header, with the line numbers that its batches give them."""
    assert options.format is not None
    if not (format := describe(options.format)).cuts_rows:
        return read_blocks(source, options.encoding)
    found: Iterator[Block] = importlib.import_module(f"{__name__}.{format.module}").blocks_of_rows(source, options)
    return found
