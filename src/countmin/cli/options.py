"""The options that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import click

from countmin import Rows, read
from countmin.readers.formats import FORMATS

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
option = click.option

files_argument = click.argument(
    "files", nargs=-1, metavar="[FILE]...", type=click.Path(allow_dash=True, readable=False)
)

INPUT = (
    option(
        "-k",
        "--key",
        multiple=True,
        metavar="COLUMN",
        help="What to count: a name, a dotted JSON path, or a field's number from 1. Repeat it for a compound key. "
        "Access logs have ip, time, method, path (the default), page, status, bytes, referer and agent.",
    ),
    option(
        "-w",
        "--weight",
        multiple=True,
        metavar="COLUMN",
        help="Add up this column's numbers instead of counting rows. Repeat it for a product, as of units and price.",
    ),
    option("-t", "--time", multiple=True, metavar="COLUMN", help="Each row's time. Repeat it for a date and a time."),
    option(
        "--where",
        multiple=True,
        metavar="CONDITION",
        help="Count only the rows in which it holds, as in 'status>=500'. The operators are = != < <= > >=, and ~ !~ "
        "for a regular expression. = and != also take a network, as in ip!=192.0.2.0/24. Repeat it for AND.",
    ),
    option("--since", metavar="TIME", help="Count only the rows from this time on."),
    option("--until", metavar="TIME", help="Count only the rows before this time. A window ends there."),
    option(
        "--extract",
        multiple=True,
        metavar="COLUMN=REGEX",
        help="The column becomes the expression's first group. Rows without a match are left out.",
    ),
    option(
        "--param",
        metavar="NAME",
        help="The key is a URL or a path; count this parameter of it, decoded. Rows without it are left out. "
        "With several keys, write COLUMN=NAME.",
    ),
    option("--url-decode", is_flag=True, help="Decode the key's percent escapes, and read + as a space."),
    option(
        "--subnet",
        metavar="BITS",
        help="Count addresses by network. IPv6 takes 64 bits, or the second of 24,48. In top, auto finds the sizes. "
        "COLUMN=BITS is for one of several keys.",
    ),
    option("--match", metavar="REGEX", help="Count only the keys in which this regular expression is found."),
    option("-i", "--ignore-case", is_flag=True, help="Count keys that differ only in case as one."),
    option("--normalize", is_flag=True, help="The same for case, character width, spacing and invisible characters."),
    option("--words", is_flag=True, help="Count words. Each Han character is a word."),
    option("--ngram", type=int, metavar="N", help="Count runs of N words."),
    option("--lines", is_flag=True, help="Count each line of a text field. Empty lines are not counted."),
    option("--once-per-row", is_flag=True, help="Count a word or line once in each row, for document frequencies."),
    option("-f", "--format", type=click.Choice(FORMATS), help="Input format.  [default: by the file's name, or lines]"),
    option("--pattern", metavar="REGEX", help="Read each line by this expression. Its named groups are the columns."),
    option("--log-format", metavar="STRING", help="Read each line by this nginx log_format."),
    option("-d", "--delimiter", metavar="CHAR", help="What separates fields.  [default: found in the file]"),
    option("--header/--no-header", default=None, help="Whether the first row of a CSV or TSV names the columns."),
    option("--quoted", is_flag=True, help="Fields of a TSV or of plain lines may be in quotes."),
    option("--escape", metavar="CHAR", help="What stands before a quote inside quotes, such as Spark's backslash."),
    option("--thousands", metavar="CHAR", help="What separates thousands in weights, such as the comma of 3,505."),
    option("--decimals", type=int, metavar="N", help="Round each weight to N decimals, such as 2 for prices."),
    option(
        "--time-format",
        metavar="FORMAT",
        help="As for strptime, or epoch, epoch-ms or epoch-days.  [default: recognized]",
    ),
    option("--timezone", metavar="ZONE", help="The zone of times that name none, and of output.  [default: local]"),
    option("--encoding", metavar="NAME", help="The input's encoding, such as gb18030.  [default: UTF-8]"),
    option("--strict", is_flag=True, help="Fail on a malformed row or one without a key, instead of skipping it."),
    option(
        "--kafka-config",
        type=click.Path(dir_okay=False),
        metavar="FILE",
        help="librdkafka's properties, such as those of TLS and SASL, for a FILE that is kafka://HOST:PORT/TOPIC.",
    ),
)


def stacked(*decorators: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def take_keywords(given: dict[str, Any]) -> dict[str, Any]:
    """Remove from a command's arguments those that are keywords of `read`, and return them."""
    return {name: given.pop(name) for name in read.__kwdefaults__ or () if name in given}


def first_given(given: dict[str, Any], but: Iterable[str]) -> str | None:
    """Return the name of one of these options that the user has given, if there is one beside those of `but`."""
    for name, value in given.items():
        is_left_out = value is None or value in ((), "") or (value is False and name != "header")
        if not is_left_out and name not in but:
            return name
    return None


def read_files(files: tuple[str, ...], keywords: dict[str, Any]) -> Rows:
    rows = read(files or "-", **keywords)
    if not files and sys.stdin and sys.stdin.isatty():
        raise click.UsageError("there is no input; name a file, pipe one in, or give - to type it")
    return rows


def input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the files and the input options. They become `rows`, with any other that is a keyword of `read`."""

    @functools.wraps(command)
    def run(files: tuple[str, ...], **given: Any) -> None:
        command(rows=read_files(files, take_keywords(given)), **given)

    return stacked(files_argument, *INPUT)(run)


output_option = option(
    "-o",
    "--output",
    "form",
    type=click.Choice(["table", "tsv", "csv", "json"]),
    callback=lambda ctx, param, value: value or ("table" if sys.stdout.isatty() else "tsv"),
    help="[default: table on a terminal, tsv in a pipe]",
)
limit_option = option(
    "-n", "limit", type=click.IntRange(1), default=10, metavar="N", help="Keys to list.  [default: 10]"
)
threads_option = option(
    "--threads",
    type=click.IntRange(1, 256),
    metavar="N",
    help="How many read and count.  [default: all cores, up to 6]",
)
period_options = stacked(
    option("--since", metavar="TIME", help="Of a history, a board or a saved window, only from this time on."),
    option("--until", metavar="TIME", help="Of a history, a board or a saved window, only before this time."),
    option("--timezone", metavar="ZONE", help="The zone of times that name none, and of output."),
)
save_option = option("--save", type=click.Path(dir_okay=False), metavar="PATH", help="Keep the sketch in this file.")
