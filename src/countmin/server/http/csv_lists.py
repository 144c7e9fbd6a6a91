"""Lists as CSV, in which no key can act as a formula."""

import csv
import io
from collections.abc import Callable, Iterable

from starlette.responses import Response

from countmin.text.escape import for_csv
from countmin.timeline.encoding import Json


def csv_of(lists: Iterable[Json], cell: Callable[[str], str] = for_csv) -> str:
    """Return a row for each entry of each list, which is given as its JSON."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["start", "end", "rank", "key", "count", "lower", "certain"])
    for each in lists:
        for rank, entry in enumerate(each["entries"], 1):
            figures = entry["count"], entry["lower"], str(entry["certain"]).lower()
            writer.writerow([each["start"], each["end"], rank, cell(entry["key"]), *figures])
    return text.getvalue()


def csv_reply(answer: Json) -> Response:
    """Return the answer of /lists as a download. Its remarks go in a header."""
    headers = {"Content-Disposition": "attachment; filename=lists.csv"}
    if "remarks" in answer:
        headers["Countmin-Remarks"] = "; ".join(answer["remarks"])
    return Response(csv_of(answer["lists"]), headers=headers, media_type="text/csv")
