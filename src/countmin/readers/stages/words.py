"""Turns each row into one for each word or n-gram of its key."""

from countmin.keys.words import split, splitter
from countmin.readers.batch import Batch, Role


def split_keys(batch: Batch, n: int) -> Batch:
    """A row for each n-gram of each key, with its row's count and time. A key without one is left out."""
    ngrams, rows, _ = split(splitter(n), batch.texts(Role.KEY), batch.origin)
    wordless = batch.size - len(rows.runs(1)[0])
    return batch.take(rows).with_column(Role.KEY, ngrams)._replace(filtered=batch.filtered + wordless)
