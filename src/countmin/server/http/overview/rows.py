"""What the lists of the present and of the past have in common."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from countmin.history.counts import Bounds
from countmin.server.boards import answers
from countmin.server.boards.board import Board
from countmin.server.http.csv_lists import csv_of
from countmin.text.escape import for_spreadsheet

Json = dict[str, Any]


def with_text_counts(row: msgspec.Struct) -> Json:
    fields: Json = msgspec.to_builtins(row)
    return fields | {name: str(fields[name]) for name in fields.keys() & {"count", "lower"}}


def listed(top: answers.Top, courses: Iterable[Sequence[Bounds]]) -> Json:
    """`courses` has the bounds of each entry in each step of the chart."""
    entries = [
        with_text_counts(entry) | {"course": [upper for _, upper in course]}
        for entry, course in zip(top.entries, courses, strict=True)
    ]
    return {
        "since": top.counts_from or top.start,
        "total": str(top.total),
        "entries": entries,
        "notes": [top.note] if top.note else top.remarks or [],
        "csv": csv_of([top], for_spreadsheet),
    }


def looked_up(board: Board, found: answers.Count, course: Sequence[Bounds]) -> Json:
    steps = [(str(lower), str(upper)) for lower, upper in course]
    return with_text_counts(found) | {"course": steps, "hidden": board.hidden.hides(found.key)}


def places_of(keys: Iterable[str]) -> dict[str, int]:
    return {key: place for place, key in enumerate(keys, 1)}
