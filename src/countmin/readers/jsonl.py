"""JSON Lines: one object a line, parsed by msgspec. Numbers keep their spelling."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypedDict

import msgspec
import pyarrow as pa

from countmin.readers.batch import Column, Fields, Piece
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.columns import listing
from countmin.readers.faults import Fault, InputError, Tally, quote
from countmin.readers.rows import Rows
from countmin.readers.source import Source

REFUSALS = (ValueError, RecursionError, msgspec.DecodeError)
Record = dict[str, Any]
Decode = Callable[[bytes], Record]


def pieces(source: Source, rows: Rows) -> Iterator[Piece]:
    paths, known = rows.options.columns, False
    decode = _decoder(paths)
    for block in read_blocks(source, rows.options.encoding):
        if not known and (found := _paths_in(block)):
            known = True
            if not rows.options.keys:
                raise InputError(f"{source.name} holds JSON objects; choose a field with --key: {listing(found)}")
            rows.hint = f"; the fields of the first JSON objects include {listing(found)}"
        yield rows.piece(
            block.turn, partial(_parse, block, paths if rows.options.keys else ["", *paths], decode, rows.tally)
        )


def _decoder(paths: list[str]) -> Decode:
    """Decodes only the fields in which these paths can start."""
    names = {".".join(path.split(".")[:depth]) for path in paths for depth in range(1, path.count(".") + 2)}
    plain = not any(character in name for name in names for character in '"\\') and "".join(names).isprintable()
    shape = TypedDict("shape", dict.fromkeys(names, Any), total=False) if plain else Record  # type: ignore[operator]
    return msgspec.json.Decoder(shape, float_hook=msgspec.Raw).decode


def _parse(block: Block, paths: list[str], decode: Decode, tally: Tally) -> Fields:
    lines = bytes(block.data).removesuffix(b"\n").split(b"\n")
    numbers: Sequence[int] = range(len(lines))
    try:
        records = list(map(decode, lines))
    except REFUSALS:
        found = {number: record for number in numbers if (record := _object(lines[number], decode)) is not None}
        bad = [number for number in numbers if number not in found and lines[number].strip()]
        cause = f"{quote(lines[bad[0]])} is not one whole JSON object" if bad else ""
        tally.read(len(bad))
        tally.skip(Fault.MALFORMED, len(bad), block.origin, lambda: (block.origin.after(bad[0]), cause))
        numbers, records = list(found), list(found.values())
    columns = [
        _column([record[path] if path in record else _follow(record, path) for record in records]) for path in paths
    ]
    return Fields(columns, block.origin, lambda row: block.origin.after(numbers[row]))


def _column(values: list[Any]) -> Column:
    if set(map(type, values)) == {str} and "" not in values:
        with suppress(UnicodeEncodeError):
            return pa.array(values, pa.string()).view(pa.binary())
    return pa.array(list(map(_text, values)), pa.binary())


def _object(line: bytes, decode: Decode) -> Record | None:
    with suppress(*REFUSALS):
        return decode(line)
    try:  # msgspec refuses stray bytes, NaN and halves of surrogate pairs, all of which real logs have
        text = line.decode(errors="surrogateescape")
        record = json.loads(text, parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=msgspec.Raw)
    except REFUSALS:
        return None
    return record if isinstance(record, dict) else None


def _follow(value: Any, path: str) -> Any:
    """The value at a dotted path. A name may itself hold dots, and a number indexes a list from 0."""
    while not (isinstance(value, dict) and path in value):
        name, dot, path = path.partition(".")
        if isinstance(value, dict):
            while name not in value and "." in path:
                more, _, path = path.partition(".")
                name += "." + more
            value = value.get(name)
        elif isinstance(value, list) and name.isdecimal() and int(name) < len(value):
            value = value[int(name)]
        else:
            return None
        if not dot:
            return value
    return value[path]


def _text(value: Any) -> bytes | None:
    if value is None:
        return None
    try:
        return (
            value.encode(errors="surrogateescape") if isinstance(value, str) else msgspec.json.encode(value)
        ) or None
    except UnicodeEncodeError:  # half a surrogate pair, or a stray byte inside a list or an object
        text = value if isinstance(value, str) else json.dumps(value, default=lambda raw: float(bytes(raw)))
        return text.encode(errors="surrogatepass")


def _paths_in(block: Block) -> list[str]:
    """The fields of the first objects, for messages."""
    paths: dict[str, None] = {}
    for line in bytes(block.data).split(b"\n", 20)[:20]:
        pending = [("", _object(line, msgspec.json.Decoder(Record).decode) or {})]
        for prefix, record in pending:
            for name, value in record.items():
                if isinstance(value, dict):
                    pending.append((f"{prefix}{name}.", value))
                else:
                    paths[prefix + name] = None
    return list(paths)
