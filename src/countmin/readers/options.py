"""What to read from each record, and how."""

import re
from dataclasses import dataclass
from datetime import tzinfo

from countmin.readers.conditions import Condition, Extraction

DASH_IS_EMPTY = ("access-log", "log_format", "w3c")  # these formats write - for no user and for no bytes
MESSAGE_TIME = ""  # stands for the time of a topic's message, since no column has this name


@dataclass(frozen=True)
class Options:
    """The keywords of `read`, checked. A column is chosen by name, dotted JSON path, or number from 1."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None  # None leaves it to the rule for headers
    quoted: bool = False
    escape: str | None = None
    pattern: str | None = None
    log_format: str | None = None

    key: tuple[str, ...] = ()
    weight: tuple[str, ...] = ()  # several are multiplied
    time: tuple[str, ...] = ()  # several when the date and the time of day are apart
    user: str | None = None
    distinct: str | None = None
    by: str | None = None

    where: tuple[Condition, ...] = ()
    since: int | None = None  # microseconds since the epoch
    until: int | None = None
    extract: tuple[Extraction, ...] = ()
    param: str | None = None
    param_part: int = 1  # of the key, from 1
    url_decode: bool = False
    subnet: tuple[int, int] | None = None  # bits for IPv4 and for IPv6
    subnet_part: int | None = None  # None for every part of the key
    normalize: bool = False
    ignore_case: bool = False
    match: re.Pattern[str] | None = None
    ngram: int = 0  # 0 counts whole keys, 1 their words
    lines: bool = False
    once_per_row: bool = False
    thousands: str | None = None
    decimals: int = 0
    rounds: bool = False  # whether a weight with more decimals is rounded, as it is if `decimals` was given
    time_format: str | None = None
    timezone: tzinfo | None = None  # None is the machine's
    strict: bool = False

    from_folder: frozenset[str] = frozenset()  # the columns that the name of this file's folder gives

    @property
    def splits_keys(self) -> bool:
        """Whether each word, n-gram or line of the chosen column is a key."""
        return bool(self.ngram or self.lines)

    @property
    def url_encoding(self) -> str | None:
        """The encoding of the percent escapes that are decoded, unless it is UTF-8."""
        if not (self.encoding and (self.param or self.url_decode)):
            return None
        from countmin.keys.urls import escape_encoding

        return escape_encoding(self.encoding)

    @property
    def takes_items(self) -> bool:
        """Whether a JSON path such as `tags.*` makes a row of each item of a list."""
        return any("*" in column.split(".")[1:] for column in self.columns)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that are wanted as text, each once."""
        chosen = [*self.key, self.user, self.distinct, self.by, *(rule.column for rule in self.where + self.extract)]
        return tuple(dict.fromkeys(column for column in chosen if column is not None))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column to read from the file, each once."""
        chosen = dict.fromkeys([*self.text_columns, *self.weight, *self.time])
        return tuple(column for column in chosen if column != MESSAGE_TIME and column not in self.from_folder)


def field_number(column: str) -> int | None:
    """The position, from 1, that a column's selector gives, or None when it is a name."""
    return int(column) if re.fullmatch("[1-9][0-9]{0,8}", column) else None
