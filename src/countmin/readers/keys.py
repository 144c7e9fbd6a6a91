"""From a record's fields to its key: joined, filtered and folded."""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from countmin.readers.arrays import as_bytes, map_distinct, text_bytes
from countmin.readers.batch import Column
from countmin.readers.compound import ESCAPES
from countmin.readers.options import ReadOptions


def join_columns(columns: list[Column], separator: bytes) -> Column:
    """Several columns of bytes as one. A row is null only when all its parts are."""
    joined = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
    return pc.if_else(pc.equal(pc.binary_length(joined), len(columns) - 1), None, joined)


def join_keys(columns: list[Column]) -> Column:
    """The key of each row, as `compound.join_key` spells it when there are several columns."""
    parts = [as_bytes(column) for column in columns]
    return parts[0] if len(parts) == 1 else join_columns([_escaped(part) for part in parts], b"\t")


def refine_keys(keys: Column, options: ReadOptions) -> Column:
    """The keys after --match, which makes the others null, and --ignore-case."""
    pattern, fold = options.match, options.ignore_case
    if pattern is None and not fold:
        return keys
    if pattern is None and text_bytes(keys).isascii():
        return pc.ascii_lower(keys.view(pa.string())).view(pa.binary())

    def refine(key: str) -> bytes | None:
        if pattern is not None and not pattern.search(key):
            return None
        return (key.casefold() if fold else key).encode(errors="surrogateescape")

    return map_distinct(keys, refine, pa.binary())


def _escaped(part: Column) -> Column:
    for character, escape in ESCAPES:
        if character.encode() in text_bytes(part):
            part = pc.replace_substring(part, character, escape)
    return part
