"""Lists as CSV, in which no key can act as a formula."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator

from starlette.responses import Response

from countmin.text.escape import for_csv
from countmin.timeline.encoding import Json

COLUMNS = ("rank", "key", "count", "lower", "certain")


def cells_of(ranking: Json, cell: Callable[[str], str] = for_csv) -> Iterator[list[object]]:
    """Yield the COLUMNS of each entry of a list, which is given as its JSON."""
    for rank, entry in enumerate(ranking["entries"], 1):
        yield [rank, cell(entry["key"]), entry["count"], entry["lower"], str(entry["certain"]).lower()]


def csv_of(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def csv_reply(answer: Json) -> Response:
    """Return the answer of /lists as a download. Its remarks go in a header."""
    headers = {"Content-Disposition": "attachment; filename=lists.csv"}
    if "remarks" in answer:
        headers["Countmin-Remarks"] = "; ".join(answer["remarks"])
    rows = ([each["start"], each["end"], *cells] for each in answer["lists"] for cells in cells_of(each))
    return Response(csv_of([["start", "end", *COLUMNS], *rows]), headers=headers, media_type="text/csv")
