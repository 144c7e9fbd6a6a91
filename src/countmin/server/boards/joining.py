"""Joins rows of the journal that arrived together, since a store counts one long row sooner than several short ones."""

from collections.abc import Hashable, Iterable, Iterator

from countmin.server.boards.events import JournalRow

JOINED_BYTES = 128 << 10  # of keys; a run of rows ends when it has so many


def joined(rows: Iterable[JournalRow]) -> Iterator[tuple[JournalRow, int]]:
    """Yield rows that count the same as these, each with the number of these that it stands for."""
    run: list[JournalRow] = []
    run_form, size = None, 0
    for row in rows:
        form = _form_of(row)
        if run and (form is None or form != run_form or size >= JOINED_BYTES):
            yield _as_one(run), len(run)
            run, size = [], 0
        run.append(row)
        run_form = form
        size += len(row.keys)
    if run:
        yield _as_one(run), len(run)


def _form_of(row: JournalRow) -> Hashable:
    """Return what rows must share to be joined, or None for a row that stays alone."""
    if not _is_whole_lines(row.keys) or not (row.groups is None or _is_whole_lines(row.groups)):
        return None
    columns = row.counts, row.times, row.fingerprints, row.groups
    return row.arrival, row.count_type, tuple(column is None for column in columns)


def _is_whole_lines(texts: bytes | list[bytes]) -> bool:
    return isinstance(texts, bytes) and texts.endswith(b"\n")


def _as_one(rows: list[JournalRow]) -> JournalRow:
    """Join rows of one form. The result is only for counting, so it lacks `all_sightings`."""
    if len(rows) == 1:
        return rows[0]

    def column(name: str) -> bytes:
        return b"".join([getattr(row, name) or b"" for row in rows])

    def marks(span: int) -> bytes:
        return b"".join([row.counted.get(span) or b"\1" * (len(row.fingerprints or b"") // 8) for row in rows])

    return JournalRow(
        rows[0].arrival,
        keys=column("keys"),
        counts=column("counts") or None,
        count_type=rows[0].count_type,
        times=column("times") or None,
        late=sum(row.late for row in rows),
        future=sum(row.future for row in rows),
        fingerprints=column("fingerprints") or None,
        groups=column("groups") or None,
        counted={span: marks(span) for span in {span for row in rows for span in row.counted}},
    )
