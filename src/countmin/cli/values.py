"""The kinds of value that options take."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import Any

import click

from countmin.units import parse_duration, parse_size


class Parsed(click.ParamType):  # type: ignore[type-arg]  # generic only in recent releases
    """A value read by a function that raises ValueError with its reason."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(str(error), param, ctx)


def _zone(name: str) -> tzinfo | None:
    if re.fullmatch(r"[+-]\d\d:?\d\d|(?i:utc|z)", name):
        return datetime.strptime(name if name[0] in "+-" else "Z", "%z").tzinfo
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is no time zone; give one such as Asia/Shanghai, UTC or +08:00") from None


def _delimiter(text: str) -> str:
    text = {"\\t": "\t", "tab": "\t", "space": " "}.get(text, text)
    if len(text) != 1 or not text.isascii() or text in '"\r\n\0':
        raise ValueError(f"{text!r} cannot separate fields; give one ASCII character, such as ';' or '\\t'")
    return text


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is no text encoding; give one such as gb18030, utf-16 or cp1252") from None
    return name


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is no regular expression: {error}") from None
    return text


def _time_format(text: str) -> str:
    if text in ("epoch", "epoch-ms", "%s"):
        return text.replace("%s", "epoch")
    text = text.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S")
    try:
        sample = datetime(2004, 3, 4).astimezone()
        if "%" not in text:
            raise ValueError("it has no % code")
        datetime.strptime(sample.strftime(text), text)
    except (ValueError, re.error) as error:
        raise ValueError(f"{text!r} is no format ({error}); give one such as '%d/%m/%Y %H:%M', or epoch") from None
    return text


SIZE = Parsed("size", parse_size)
DURATION = Parsed("duration", parse_duration)
PAUSE = Parsed("duration", lambda text: 0.0 if re.fullmatch("0+[smh]?", text) else parse_duration(text))
ZONE = Parsed("zone", _zone)
DELIMITER = Parsed("char", _delimiter)
ENCODING = Parsed("name", _encoding)
PATTERN = Parsed("regex", _pattern)
TIME_FORMAT = Parsed("format", _time_format)
