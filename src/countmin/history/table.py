"""Lists as one Arrow table."""

from collections.abc import Sequence

import pyarrow

from countmin.sketches.ranking import Ranking


def table_of(rankings: Sequence[Ranking], zone: str, key_type: type | None) -> pyarrow.Table:
    """Arrow's text is UTF-8, so a stray byte in a key is written as an escape."""
    entries = [entry for ranking in rankings for entry in ranking]
    keys = [entry.key for entry in entries]
    if key_type is int:
        key_column = pyarrow.array(
            keys, pyarrow.uint64() if any(int(key) >> 63 > 0 for key in keys) else pyarrow.int64()
        )
    else:
        texts = (str(key).encode(errors="surrogateescape").decode(errors="backslashreplace") for key in keys)
        key_column = pyarrow.array(texts, pyarrow.string())
    starts = [int(ranking.start or 0) for ranking in rankings for _ in ranking]
    return pyarrow.table(
        {
            "start": pyarrow.array(starts, pyarrow.timestamp("s", zone)),
            "rank": pyarrow.array([place + 1 for each in rankings for place in range(len(each))], pyarrow.int64()),
            "key": key_column,
            "count": pyarrow.array([entry.count for entry in entries], pyarrow.int64()),
            "lower": pyarrow.array([entry.lower for entry in entries], pyarrow.int64()),
        }
    )
