"""Checks the keywords of `read`, before anything is read."""

import importlib
import re
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime, tzinfo
from typing import Any

from countmin._kernel.scan.numerals import MOST_FACTORS, MOST_PLACES
from countmin.errors import OptionError
from countmin.keys.normalize import loose
from countmin.readers import dates
from countmin.readers.conditions import Condition, Extraction
from countmin.readers.faults import AmbiguousValueError
from countmin.readers.formats import FORMATS
from countmin.readers.numerals import PLAIN, SEPARATORS
from countmin.readers.options import Options
from countmin.text.messages import option, quote
from countmin.text.zones import zone_named

LONGEST_NGRAM = 16
LEAST_EPOCH = 10**8  # seconds, in 1973
NAMED_CHARACTERS = {"\\t": "\t", "tab": "\t", "space": " "}


def checked(**given: Any) -> Options:
    """The options for these keywords. One that is None has its default."""
    values: dict[str, Any] = {}
    for keyword, value in given.items():
        try:
            if value is not None:
                values[keyword] = _CHECKS.get(keyword, _text)(value)
        except OptionError:
            raise
        except (ValueError, TypeError) as error:
            raise OptionError(f"{option(keyword)}: {error}") from None
    if values.pop("words", False):
        values.setdefault("ngram", 1)
    values["rounds"] = "decimals" in values
    for keyword in {"param", "subnet"} & values.keys():
        column, values[keyword] = values[keyword]
        if part := _part_named(keyword, column, values.get("key", ())):
            values[f"{keyword}_part"] = part
    values["where"] = tuple(Condition.parse(text, values.get("thousands")) for text in values.get("where", ()))
    for keyword in {"since", "until"} & values.keys():
        values[keyword] = _instant(keyword, values[keyword], values.get("time_format"), values.get("timezone"))
    if "match" in values and (values.get("ignore_case") or values.get("normalize")):
        values["match"] = re.compile(values["match"].pattern, values["match"].flags | re.IGNORECASE)
    options = Options(**values)
    _check_together(options)
    return options


def _part_named(keyword: str, column: str | None, key: tuple[str, ...]) -> int | None:
    """Return which part of a compound key an option's COLUMN= means, from 1. None if it is for all of the key."""
    if column is None:
        if keyword == "param" and len(key) > 1:
            way_out = option("param", f"{key[-1]}=NAME")
            raise OptionError(f"{option('param')} takes the URL in one part of the key; say which, as in {way_out}")
        return None
    parts = [number for number, name in enumerate(key, 1) if loose(name) == loose(column)]
    if not parts:
        raise OptionError(f"{option(keyword)}: {quote(column)} is not counted; choose it with {option('key', column)}")
    return parts[0] if len(key) > 1 else None


def _check_together(options: Options) -> None:
    for first, second in (
        ("format", "pattern"),
        ("format", "log_format"),
        ("pattern", "log_format"),
        ("user", "distinct"),
        ("user", "weight"),
        ("distinct", "weight"),
        ("subnet", "ngram"),
        ("subnet", "lines"),
    ):
        if getattr(options, first) and getattr(options, second):
            raise OptionError(f"{option(first)} and {option(second)} do not go together; give one of them")
    words, lines = option("words", True), option("lines", True)
    if options.ngram and options.lines:
        raise OptionError(f"{lines} goes with neither {words} nor {option('ngram')}; give one of them")
    if options.splits_keys and len(options.key) > 1:
        raise OptionError(f"{lines if options.lines else words} splits one column; give one {option('key')}")
    if options.once_per_row and not (options.splits_keys or options.takes_items):
        raise OptionError(
            f"{option('once_per_row', True)} is for rows with several keys; give {words} or {lines}, or leave it out"
        )
    if len(options.weight) > MOST_FACTORS:
        raise OptionError(f"{option('weight')} multiplies up to {MOST_FACTORS} columns, not {len(options.weight)}")
    if options.decimals and not options.weight:
        raise OptionError(f"{option('decimals')} applies to weights; name their column with {option('weight')}")
    if options.thousands and not (options.weight or any(rule.number is not None for rule in options.where)):
        raise OptionError(f"{option('thousands')} applies to weights; name their column with {option('weight')}")
    if options.since is not None and options.until is not None and options.since >= options.until:
        raise OptionError(f"{option('since')} must be before {option('until')}")
    if options.escape and options.escape in (options.delimiter, " "):
        raise OptionError(f"{option('escape')} can be neither a space nor the {option('delimiter')}")


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise TypeError(f"{value!r} is neither text nor a column's number")
    if not str(value):
        raise ValueError("it cannot be empty")
    return str(value)


def _several(check: Callable[[str], Any] = str) -> Callable[[Any], tuple[Any, ...]]:
    def each(values: Any) -> tuple[Any, ...]:
        several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
        return tuple(check(_text(value)) for value in (values if several else [values]))

    return each


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{value!r} is neither True nor False")
    return value


def _whole(least: int, most: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
            raise ValueError(f"{value!r} is not a whole number from {least} to {most}")
        return value

    return check


def _format(name: object) -> str:
    if not isinstance(name, str) or name not in FORMATS:
        raise ValueError(f"{name!r} is no format; give one of {', '.join(FORMATS)}")
    return name


def _character(value: object) -> str:
    text = NAMED_CHARACTERS.get(_text(value), _text(value))
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError(f"{text!r} will not do; give one ASCII character other than a quote, such as ; or \\t")
    return text


def _thousands(value: object) -> str:
    text = NAMED_CHARACTERS.get(_text(value), _text(value))
    if not (found := next((mark for mark, forms in SEPARATORS.items() if text in list(forms)), None)):
        raise ValueError(f"{text!r} is no thousands separator; give one of , . ' _ or space")
    return found


def _encoding(value: object) -> str:
    try:
        "a".encode(_text(value))
    except LookupError:
        raise ValueError(f"{value!r} is no text encoding; give one such as gb18030, utf-16 or cp1252") from None
    return str(value)


def _match(pattern: Any) -> re.Pattern[str]:
    try:
        return re.compile(pattern if isinstance(pattern, re.Pattern) else _text(pattern))
    except re.error as error:
        raise ValueError(f"{pattern!r} is no regular expression: {error}") from None


def _with_column(text: str) -> tuple[str | None, str]:
    """Split a value that may begin with COLUMN=."""
    column, mark, rest = text.rpartition("=")
    return column.strip() if mark else None, rest


def _param(value: object) -> tuple[str | None, str]:
    column, name = _with_column(_text(value))
    if not name or name.startswith(("?", "&")):
        raise ValueError(f"{value!r} is no parameter's name; for /search?q=tea, give q")
    return column, name


def _subnet(value: object) -> tuple[str | None, tuple[int, int]]:
    column, text = _with_column(",".join(map(str, value)) if isinstance(value, tuple | list) else _text(value))
    if text == "auto":
        raise ValueError("only `countmin top` takes auto, and in Python countmin.heavy_networks(rows); give the bits")
    found = re.fullmatch(r"/?([0-9]{1,2})(?:, ?/?([0-9]{1,3}))?", text)
    if not found or int(found[1]) > 32 or int(found[2] or 0) > 128:
        raise ValueError(f"{text!r} is no size of a network; give up to 32 bits, or as in 24,48 up to 128 for IPv6 too")
    return column, (int(found[1]), int(found[2] or 64))


def _time_format(value: object) -> str:
    text = _text(value)
    if text in (*dates.EPOCH_UNITS, dates.EPOCH_DAYS, "%s"):
        return text.replace("%s", "epoch")
    text = text.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        if "%" not in text:
            raise ValueError("it has no % code")
        if "%p" in text and "%H" in text:
            raise ValueError("%H ignores AM and PM, so write %I")
        dated = text if re.search("%[YyGcx]", text) else f"%Y {text}"
        datetime.strptime(datetime(2004, 3, 4, tzinfo=UTC).strftime(dated), dated)
    except (ValueError, re.error) as error:
        raise ValueError(f"{text!r} is no format ({error}); give one such as '%d/%m/%Y %H:%M', or epoch") from None
    return text


def _instant(keyword: str, value: object, time_format: str | None, zone: tzinfo | None) -> int:
    """A time as the rows write it, or in any spelling that needs no format."""
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        reading = (time_format and dates.read_time(text, time_format, zone)) or dates.read_time(text, None, zone)
    except AmbiguousValueError:
        reading = None
    if reading and PLAIN.fullmatch(text) and not time_format and abs(float(text)) < LEAST_EPOCH:
        reading = None  # a year or an hour, rather than a moment in 1970
    if reading and reading.kind is dates.TimeKind.ZONED:
        return reading.time
    if reading and reading.kind is dates.TimeKind.LOCAL and (meant := dates.instants(reading.time, zone)):
        return meant[0]
    raise OptionError(f"{option(keyword)}: {text!r} is no time with a date; write it like 2025-03-04T14:05")


def _described_by(module: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        importlib.import_module(f"countmin.readers.formats.{module}").check(_text(value))
        return str(value)

    return check


_CHECKS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(
        ("header", "quoted", "normalize", "ignore_case", "words", "lines", "once_per_row", "url_decode", "strict"),
        _flag,
    ),
    **dict.fromkeys(("since", "until"), lambda value: value),  # they need the zone
    "format": _format,
    "encoding": _encoding,
    "delimiter": _character,
    "escape": _character,
    "pattern": _described_by("pattern"),
    "log_format": _described_by("log_format"),
    "key": _several(),
    "time": _several(),
    "where": _several(),
    "extract": _several(Extraction.parse),
    "weight": _several(),
    "param": _param,
    "subnet": _subnet,
    "match": _match,
    "ngram": _whole(1, LONGEST_NGRAM),
    "thousands": _thousands,
    "decimals": _whole(0, MOST_PLACES),
    "time_format": _time_format,
    "timezone": zone_named,
}
