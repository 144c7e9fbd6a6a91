"""Turns each row into one for each word, n-gram or line of its key, and leaves out a row's repeats."""

from countmin._kernel.columns.numbers import Numbers
from countmin._kernel.columns.texts import Texts
from countmin._kernel.scan.keys import join
from countmin._kernel.scan.row_keys import first_in_rows, split_lines
from countmin.keys.words import split, splitter
from countmin.readers.batch import Batch, Role


def into_ngrams(batch: Batch, n: int) -> Batch:
    ngrams, rows, _ = split(splitter(n), batch.texts(Role.KEY), batch.origin)
    return _with_keys(batch, ngrams, rows)


def into_lines(batch: Batch, numbered: bool) -> Batch:
    lines, rows, numbers = split_lines(batch.texts(Role.KEY))
    batch = _with_keys(batch, lines, rows)
    return batch.with_column(Role.LINE, numbers) if numbered else batch


def _with_keys(batch: Batch, keys: Texts, rows: Numbers) -> Batch:
    """Return a row for each key, with the count and time of its row. A row without one is left out."""
    keyless = batch.size - len(rows.runs(1)[0])
    return batch.take(rows).with_column(Role.KEY, keys)._replace(filtered=batch.filtered + keyless)


def once_per_row(batch: Batch) -> Batch:
    """Keep the first of the rows that came from one record, and have the same key, user and group."""
    parts = tuple(batch.texts(role) for role in (Role.KEY, Role.USER, Role.GROUP) if role in batch.columns)
    return batch.take(first_in_rows(parts[0] if len(parts) == 1 else join(parts, ord("\t")), batch.line_numbers))
