"""JSON Lines: one object a line, parsed by msgspec. Numbers keep their spelling."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa

from countmin.readers.batch import Fields, Piece
from countmin.readers.blocks import Block, read_blocks
from countmin.readers.columns import listing
from countmin.readers.faults import Fault, InputError, Tally, quote
from countmin.readers.rows import Rows
from countmin.readers.source import Source

_decode = msgspec.json.Decoder(dict[str, Any], float_hook=msgspec.Raw).decode


def pieces(source: Source, rows: Rows) -> Iterator[Piece]:
    known = False
    for block in read_blocks(source, rows.options.encoding):
        if not known and (paths := _paths_in(block)):
            known = True
            if not rows.options.keys:
                raise InputError(f"{source.name} holds JSON objects; choose a field with --key: {listing(paths)}")
            rows.hint = f"; the fields of this file's JSON objects include {listing(paths)}"
        if rows.options.keys or not known:
            yield rows.piece(block.turn, partial(_parse, block, rows.options.columns or [""], rows.tally))


def _parse(block: Block, paths: list[str], tally: Tally) -> Fields:
    columns: list[list[bytes | None]] = [[] for _ in paths]
    numbers, malformed = [], []
    lines = bytes(block.data).split(b"\n")
    for number, line in enumerate(lines):
        if (record := _object(line)) is not None:
            numbers.append(number)
            for path, column in zip(paths, columns, strict=True):
                column.append(_text(record[path] if path in record else _follow(record, path)))
        elif line.strip():
            malformed.append(number)
    tally.read(len(malformed))
    tally.skip(
        Fault.MALFORMED,
        len(malformed),
        block.origin,
        lambda: (block.origin.after(malformed[0]), f"{quote(lines[malformed[0]])} is not one whole JSON object"),
    )
    arrays = [pa.array(column, pa.binary()) for column in columns]
    return Fields(arrays, block.origin, lambda row: block.origin.after(numbers[row]))


def _object(line: bytes) -> dict[str, Any] | None:
    try:
        return _decode(line)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    try:  # msgspec refuses stray bytes, NaN and halves of surrogate pairs, all of which real logs have
        text = line.decode(errors="surrogateescape")
        record = json.loads(text, parse_float=msgspec.Raw, parse_int=msgspec.Raw, parse_constant=msgspec.Raw)
    except (ValueError, RecursionError):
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
        pending = [("", _object(line) or {})]
        for prefix, record in pending:
            for name, value in record.items():
                if isinstance(value, dict):
                    pending.append((f"{prefix}{name}.", value))
                else:
                    paths[prefix + name] = None
    return list(paths)
