"""What the lists of the present and of the past have in common."""

from collections.abc import Iterable, Sequence

from countmin.server.boards.board import Board
from countmin.server.http.csv_lists import COLUMNS, cells_of, csv_of
from countmin.sketches.ranking import Bounds, Ranking
from countmin.sketches.ruled import Found
from countmin.text.escape import for_spreadsheet
from countmin.timeline import questions
from countmin.timeline.encoding import Json as Json
from countmin.timeline.encoding import Notation


def with_text_counts(row: Json) -> Json:
    return row | {name: str(row[name]) for name in row.keys() & {"count", "lower", "peak", "total"}}


def listed(board: Board, ranking: Ranking, courses: Iterable[Sequence[Bounds]], group: str | None = None) -> Json:
    """Return a list as the page takes it. `courses` has the bounds of each entry in each step of the chart."""
    top = questions.top.form.to_json(ranking, Notation(board.settings.zone))
    entries = [
        with_text_counts(entry) | {"course": [upper for _, upper in course]}
        for entry, course in zip(top["entries"], courses, strict=True)
    ]
    return {
        "since": top.get("counts_from", top["start"]),
        "total": str(ranking.total),
        "entries": entries,
        "note": ranking.note,
        "csv": _for_download(top, group),
    }


def _for_download(top: Json, group: str | None) -> Json:
    """Return the lines of a CSV without their start and end, which the page writes in the zone that it shows."""
    name, value = ([], []) if group is None else (["group"], [for_spreadsheet(group)])
    rows = [csv_of([[*value, *cells]]) for cells in cells_of(top, for_spreadsheet)]
    return {"start": top["start"], "end": top["end"], "header": csv_of([[*name, *COLUMNS]]), "rows": rows}


def looked_up(board: Board, found: Found, course: Sequence[Bounds]) -> Json:
    figures = with_text_counts({"key": found.key, "count": found.count, "lower": found.lower})
    steps = [(str(lower), str(upper)) for lower, upper in course]
    return figures | {"course": steps, "hidden": board.hidden.hides(str(found.key))}


def places_of(keys: Iterable[str]) -> dict[str, int]:
    return {key: place for place, key in enumerate(keys, 1)}
