"""Lists as CSV, in which no key can act as a formula."""

import csv
import io
from collections.abc import Callable, Iterable

from starlette.responses import Response

from countmin.server.boards import answers
from countmin.text.escape import for_csv


def csv_of(lists: Iterable[answers.Top], cell: Callable[[str], str] = for_csv) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["start", "end", "rank", "key", "count", "lower", "certain"])
    writer.writerows(
        [each.start, each.end, rank, cell(entry.key), entry.count, entry.lower, str(entry.certain).lower()]
        for each in lists
        for rank, entry in enumerate(each.entries, 1)
    )
    return text.getvalue()


def csv_reply(found: answers.Lists) -> Response:
    headers = {"Content-Disposition": "attachment; filename=lists.csv"}
    if found.remarks:
        headers["Countmin-Remarks"] = "; ".join(found.remarks)
    return Response(csv_of(found.lists), headers=headers, media_type="text/csv")
