"""JSON objects, one after another. A column is a dotted path, and numbers keep their spelling."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.json_lines import JsonPicker
from countmin._kernel.scan.json_objects import ObjectSplitter
from countmin._kernel.scan.picker import Picker
from countmin.readers.batch import Part
from countmin.readers.blocks import Block, Chunks, cut_blocks, read_blocks, read_text
from countmin.readers.faults import Place
from countmin.readers.formats.json_items import HOLDS_JSON, ItemGrammar, advice, check_nested, lists_in
from countmin.readers.formats.picking import Grammar, Parsed, as_bytes, line_by_line, self_describing_parts
from countmin.readers.options import Options
from countmin.readers.source import Source
from countmin.text.messages import option

LONG_LINE = (
    f"an object is longer than 1 MiB; for an array, give {option('format', 'json')}, "
    "and for a list inside an object, pipe in `jq -c '.NAME[]'`"
)


def parts(source: Source, options: Options) -> Iterator[Part]:
    return parts_of(blocks_of_rows(source, options), options, grammar_of(options.columns))


def blocks_of_rows(source: Source, options: Options) -> Iterator[Block]:
    if source.has_messages:
        return read_blocks(source, options.encoding)
    return blocks_of_objects(read_text(source, options.encoding), source.origin)


def blocks_of_objects(text: Chunks, origin: Place) -> Iterator[Block]:
    """Put each object on a line of its own. Once that has changed the lines, places count items instead."""
    splitter = ObjectSplitter()

    def lines() -> Chunks:
        yield from map(splitter.split, text)
        yield splitter.rest

    for block in cut_blocks(lines(), origin, too_long=LONG_LINE):
        yield block._replace(origin=block.origin._replace(unit="item")) if splitter.has_changed_lines else block


def parts_of(blocks: Iterable[Block], options: Options, grammar: Grammar) -> Iterator[Part]:
    return self_describing_parts(blocks, options, grammar, "JSON objects", _paths_in, partial(advice, options.columns))


def grammar_of(paths: Sequence[str]) -> Grammar:
    if lists := lists_in(paths):
        check_nested(lists)
        return ItemGrammar(paths, Picker, partial(_parse, paths), _complaint)
    picker = partial(JsonPicker, list(map(as_bytes, paths)))
    return Grammar(paths, picker, partial(_parse, paths), _complaint)


def _parse(paths: Sequence[str], lines: Texts) -> Parsed:
    from countmin.readers.formats.json_values import values_of  # msgspec is loaded only when a line needs it

    return line_by_line(values_of, tuple(paths), lines)


def _complaint(line: bytes) -> str:
    problem = "is not one whole JSON object"
    if line.lstrip().startswith(b"["):
        return f"{problem}; for an array, give {option('format', 'json')}"
    if line.strip() == b"{":
        return f"{problem}; indent the lines that go on with it, or put it on one line, as `jq -c` does"
    if line.rstrip().endswith(b"},"):
        return f"{problem}; remove the comma after it"
    if line.lstrip().startswith((b"//", b"/*", b"#", b"```")):
        return f"{problem}; remove it, since JSON has no comments or code fences"
    return problem


def _paths_in(line: bytes) -> Iterator[str]:
    pending: list[tuple[str, Any]] = []
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(line.decode("utf-8-sig", "replace"), parse_int=str), dict):
            pending.append(("", record))
    for prefix, record in pending:
        for name, value in record.items():
            if isinstance(value, dict):
                pending.append((f"{prefix}{name}.", value))
            elif isinstance(value, list):
                pending.append((f"{prefix}{name}.", {"*": value[0] if value else None}))
            elif isinstance(value, str) and value.startswith(('{"', "[{", '["')):
                yield prefix + name + HOLDS_JSON
            else:
                yield prefix + name
