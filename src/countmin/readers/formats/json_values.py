"""The library's reading of a line of JSON, which the picker is held equal to."""

import codecs
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypedDict

import msgspec

REFUSALS = (ValueError, RecursionError, msgspec.DecodeError)
ABSENT = object()
Record = dict[str, Any]

_decode_leniently = json.JSONDecoder(parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=msgspec.Raw).decode
_encode_leniently = json.JSONEncoder(separators=(",", ":"), default=lambda raw: float(bytes(raw))).encode


def values_of(paths: tuple[str, ...], line: bytes) -> list[bytes | None] | None:
    record = _object(paths, line)
    try:
        return None if record is None else [_text_at(record, path) for path in paths]
    except RecursionError:  # writing a value can take more of the stack than reading it did
        return None


def rows_of(paths: tuple[str, ...], lists: Sequence[str], line: bytes) -> list[list[bytes | None]]:
    """A row for each item of the last of `lists`, each of which lies in the one before. No row if it is no object."""
    if (record := _object(paths, line)) is None:
        return []
    texts: dict[str, bytes | None] = {}

    def text_at(path: str) -> bytes | None:
        if path not in texts:
            texts[path] = _text_at(record, path)
        return texts[path]

    try:
        return [list(map(text_at, each)) for each in _numbered(record, paths, lists)]
    except RecursionError:
        return []


def _numbered(record: Record, paths: Sequence[str], lists: Sequence[str]) -> Iterator[Sequence[str]]:
    """The paths with each item's number in place of `*`. A list without items leaves them as they are."""
    items = _follow(record, lists[0]) if lists else None
    if not (isinstance(items, list) and items):
        yield paths
        return
    each = f"{lists[0]}.*"
    for number in range(len(items)):
        item = f"{lists[0]}.{number}"
        numbered = [item + path[len(each) :] if path.startswith(each) else path for path in paths]
        yield from _numbered(record, numbered, [item + inner[len(each) :] for inner in lists[1:]])


def _object(paths: tuple[str, ...], line: bytes) -> Record | None:
    try:
        return _decoder(paths)(line)
    except REFUSALS:
        return _lenient_object(line)


@lru_cache(maxsize=8)
def _decoder(paths: tuple[str, ...]) -> Callable[[bytes], Record]:
    """It validates a whole line, and decodes only the fields in which these paths can start.

    msgspec refuses some names as the fields of a TypedDict, and confuses those that are not ASCII with the empty one.
    """
    names = {".".join(path.split(".")[:depth]) for path in paths for depth in range(1, path.count(".") + 2)}
    plain = all(" " <= character <= "~" and character not in '"\\' for name in names for character in name)
    shape = TypedDict("shape", dict.fromkeys(names, Any), total=False) if plain else Record  # type: ignore[operator]
    return msgspec.json.Decoder(shape, float_hook=msgspec.Raw).decode


def _lenient_object(line: bytes) -> Record | None:
    """msgspec refuses stray bytes, NaN and halves of surrogate pairs, all of which real logs have."""
    with suppress(*REFUSALS):
        record = _decode_leniently(line.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape"))
        return record if isinstance(record, dict) else None
    return None


def _text_at(record: Record, path: str) -> bytes | None:
    """A string's content, or any other value but null as JSON without spaces."""
    value = record[path] if path in record else _follow(record, path)
    if value is None or value is ABSENT:
        return None
    try:
        return value.encode(errors="surrogateescape") if isinstance(value, str) else msgspec.json.encode(value)
    except UnicodeEncodeError:  # half a surrogate pair, or a stray byte inside a list or an object
        text = value if isinstance(value, str) else _encode_leniently(value)
        return text.encode(errors="surrogatepass")


def _follow(value: Any, path: str) -> Any:
    """The value at a dotted path. A number indexes a list from 0. A name may hold dots, and the whole path wins.

    >>> _follow({"log": {"file": "a"}, "log.origin": {"lines": [7, 9]}}, "log.origin.lines.1")
    9
    """
    if isinstance(value, list):
        name, dot, rest = path.partition(".")
        if not (name.isdecimal() and len(name) < 10 and str(int(name)) == name and int(name) < len(value)):
            return ABSENT
        return _follow(value[int(name)], rest) if dot else value[int(name)]
    if not isinstance(value, dict):
        return ABSENT
    if path in value:
        return value[path]
    end = -1
    while (end := path.find(".", end + 1)) >= 0:
        if (found := _follow(value.get(path[:end]), path[end + 1 :])) is not ABSENT:
            return found
    return ABSENT
