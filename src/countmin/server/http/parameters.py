"""The query parameters: what each means, and how it is checked."""

import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from reprlib import repr as brief
from typing import Any, NamedTuple, get_args
from urllib.parse import parse_qsl

from countmin.server.boards.errors import InvalidError, TooLargeError
from countmin.server.boards.hidden import MATCHES, Match
from countmin.server.boards.limits import LONGEST_KEY, LONGEST_LIST, MOST_KEYS_ASKED, key_too_long
from countmin.storage.offsets import SOURCE_NAME
from countmin.text.units import parse_duration
from countmin.timeline.query import Query

_LONGEST_VALUE = 64  # characters


class Parameter(NamedTuple):
    """A parameter of a request's query, with what the OpenAPI document says of it.

    `read` checks its text, or None where a request leaves it out. One whose schema is an array may be repeated, and
    `read` then gets the list of its texts.
    """

    name: str
    description: str
    schema: dict[str, Any]
    read: Callable[[Any], Any]
    required: bool = False

    @property
    def may_repeat(self) -> bool:
        return bool(self.schema["type"] == "array")


def read_query(query: bytes, parameters: Sequence[Parameter]) -> dict[str, Any]:
    """Return the value of each of these parameters. Any other is refused."""
    # Starlette's own parser replaces stray bytes, and the keys that hold them could not be asked for.
    pairs = parse_qsl(query.decode(errors="surrogateescape"), keep_blank_values=True, errors="surrogateescape")
    names = [parameter.name for parameter in parameters]
    given: dict[str, Any] = {parameter.name: [] for parameter in parameters if parameter.may_repeat}
    for name, text in pairs:
        if isinstance(given.setdefault(name, None), list):
            given[name].append(text)
        elif given[name] is not None:
            raise InvalidError("a parameter is given twice; give each once, and write & in a key as %26")
        else:
            given[name] = text
    for name in given.keys() - names:
        advice = "; a board is named in the path, as in /boards/NAME/events" if name == "board" else ""
        raise InvalidError(f"this path has no parameter {brief(name)}; it takes {', '.join(names) or 'none'}{advice}")
    for parameter in parameters:
        if parameter.required and parameter.name not in given:
            raise InvalidError(f"the {parameter.name} is missing; ask like ?{parameter.name}=green%20tea")
    return {parameter.name: parameter.read(given.get(parameter.name)) for parameter in parameters}


def duration(name: str, text: str | float) -> float:
    try:
        return parse_duration(brief(text) if isinstance(text, str) and len(text) > _LONGEST_VALUE else text)
    except (ValueError, OverflowError) as error:
        raise InvalidError(f"{name}: {error}") from None


def whole_number(name: str, text: str, most: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
        raise InvalidError(f"{name} must be a whole number from 1 to {most}, not {brief(text)}")
    return int(text)


def list_length(default: int, most: int) -> Parameter:
    schema = {"type": "integer", "minimum": 1, "maximum": most, "default": default}
    return Parameter("n", "How many keys.", schema, lambda text: whole_number("n", text or str(default), most))


def _last(description: str) -> Parameter:
    schema = {"type": "string", "examples": ["1m"]}
    return Parameter("last", description, schema, lambda text: duration("last", text) if text else None)


def _time(name: str, description: str) -> Parameter:
    def read(text: str | None) -> float | str | None:
        if text and re.fullmatch(r"-?[0-9]{1,20}(\.[0-9]{0,20})?", text):
            return float(text)
        # In a query, a + that was not escaped stands for a space.
        return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text[:_LONGEST_VALUE]) if text else None

    spelling = "Epoch seconds, or RFC 3339, in the board's zone if it names none. Not with `last`."
    return Parameter(name, f"{description} {spelling}", {"type": "string"}, read)


def take_query(values: dict[str, Any], zone: tzinfo | None = None) -> Query:
    """Remove the parts of a Query from a request's values, and return it."""
    given = {name: value for name in Query._fields if (value := values.pop(name, None)) is not None}
    try:
        return Query.of(**given, zone=zone)
    except (ValueError, OverflowError) as error:
        raise InvalidError(str(error)) from None


def _key(text: str | None) -> str | None:
    try:
        size = len((text or "").encode(errors="surrogateescape"))
    except UnicodeEncodeError:
        raise InvalidError(f"the key {brief(text)} holds half a surrogate pair, which UTF-8 cannot encode") from None
    if size > LONGEST_KEY:
        raise key_too_long("?key=")
    return text


def _keys(texts: list[str]) -> list[str | None]:
    if len(texts) > MOST_KEYS_ASKED:
        raise TooLargeError(f"one request asks about up to {MOST_KEYS_ASKED:,} keys; ask about fewer at a time")
    return list(map(_key, texts))


def _flag(name: str, description: str) -> Parameter:
    def read(text: str | None) -> bool:
        if text not in (None, "true", "false"):
            raise InvalidError(f"{name} must be true or false, not {brief(text)}")
        return text == "true"

    return Parameter(name, description, {"type": "boolean"}, read)


def _source(text: str | None) -> str | None:
    if text and not re.fullmatch(SOURCE_NAME, text):
        raise InvalidError(f"a source has up to 512 printable ASCII characters and no space, unlike {brief(text)}")
    return text or None


def _batch(text: str | None) -> int | None:
    if text and not re.fullmatch("[0-9]{1,18}", text):
        raise InvalidError(f"batch must be a whole number of up to 18 digits, not {brief(text)}")
    return int(text) if text else None


def _choice(name: str, description: str, *choices: str) -> Parameter:
    """Return a parameter that is one of some words, and by default the first."""

    def read(text: str | None) -> str:
        if text and text not in choices:
            raise InvalidError(f"{name} must be {' or '.join(choices)}, not {brief(text)}")
        return text or choices[0]

    return Parameter(name, description, {"type": "string", "enum": list(choices), "default": choices[0]}, read)


N = list_length(10, LONGEST_LIST)
KEY = Parameter(
    "key", "Any key of up to 8 KiB, normalized as the board's are.", {"type": "string"}, _key, required=True
)
KEYS = Parameter(
    "key",
    "In /counts, it is given once for each of up to 10,000 keys.",
    {"type": "array", "items": {"type": "string"}},
    _keys,
)
LAST = _last(
    "The last part, such as 90s, 5m or 1h30m, of the shortest window that covers it, rounded up to whole buckets. "
    "A history answers for a longer one. Default: all of the shortest window."
)
SINCE = _time("since", "Where the period begins.")
UNTIL = _time("until", "Where the period ends, which it does not include.")
TOTAL = _flag("total", "Whether to list surges of all traffic too, with a null key.")
SHARE = _flag("share", "Whether to compare each key's share of the total, for periods of unlike traffic.")
RISING_LAST = _last(
    "The part to compare with the rest of the shortest window that is longer. Default: a twelfth of the shortest."
)
WINDOW = _last("Picks the shortest window that covers it. Default: the shortest window.")
PUBLIC_LAST = _last("The last part of the shortest window that covers it. Default: all of the shortest window.")
PREFIX = Parameter(
    "prefix", "List only the tracked keys that begin so.", {"type": "string"}, lambda text: _key(text) or ""
)
DAY = Parameter(
    "day",
    "One day in the board's zone: a date, today or yesterday. Not with another period.",
    {"type": "string", "examples": ["today"]},
    lambda text: text or None,
)
GROUP = Parameter("group", "One group of the history.", {"type": "string"}, lambda text: text or None)
STEP = Parameter(
    "step",
    "1h, 1d or 1w, or of a window any length. Default: a window's buckets, and of a history 1h for up to two days, and "
    "else 1d.",
    {"type": "string", "examples": ["1d"]},
    lambda text: duration("step", text) if text else None,
)
FORMAT = _choice("format", "CSV has a row for each key of each list.", "json", "csv")
TERM = Parameter("term", "A term, as it would be hidden.", {"type": "string"}, _key, required=True)
MATCH = _choice("match", MATCHES, *get_args(Match))
DEDUPE = _choice(
    "dedupe", "With body, a body that came before is not counted again. Every event needs a time.", "key", "body"
)
SOURCE = Parameter(
    "source",
    "The name under which the board remembers how far a topic or a job has been counted.",
    {"type": "string", "pattern": SOURCE_NAME},
    _source,
)
BATCH = Parameter(
    "batch",
    "With `source`, the number of this sketch. One that is not above the source's last is not counted.",
    {"type": "integer", "minimum": 0, "maximum": 10**18 - 1},
    _batch,
)
