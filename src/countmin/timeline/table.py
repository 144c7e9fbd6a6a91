"""Turns the lists of a period's steps into one Arrow table."""

from collections.abc import Sequence
from datetime import tzinfo

import pyarrow

from countmin.sketches.ranking import Ranking
from countmin.text.units import MICROS_PER_SECOND
from countmin.text.zones import name_of_zone


def table_of(rankings: Sequence[Ranking], zone: tzinfo | None, key_type: type | None) -> pyarrow.Table:
    """Return a row for each entry of each list. Without a zone, its times are shown in UTC."""
    entries = [entry for ranking in rankings for entry in ranking]
    starts = [round((ranking.start or 0) * MICROS_PER_SECOND) for ranking in rankings for _ in ranking]
    zone_name = "UTC" if zone is None else name_of_zone(zone)
    unit = "us" if any(start % MICROS_PER_SECOND for start in starts) else "s"
    ranks = [rank for ranking in rankings for rank in range(1, len(ranking) + 1)]
    return pyarrow.table(
        {
            "start": pyarrow.array(starts, pyarrow.timestamp("us", zone_name)).cast(pyarrow.timestamp(unit, zone_name)),
            "rank": pyarrow.array(ranks, pyarrow.int64()),
            "key": _key_column([entry.key for entry in entries], key_type),
            "count": pyarrow.array([entry.count for entry in entries], pyarrow.int64()),
            "lower": pyarrow.array([entry.lower for entry in entries], pyarrow.int64()),
        }
    )


def _key_column(keys: list[str | int], key_type: type | None) -> pyarrow.Array:
    """Return the keys as a column. Arrow's text is UTF-8, so a stray byte in a key is written as an escape."""
    if key_type is int:
        return pyarrow.array(keys, pyarrow.uint64() if any(int(key) >= 2**63 for key in keys) else pyarrow.int64())
    texts = (str(key).encode(errors="surrogateescape").decode(errors="backslashreplace") for key in keys)
    return pyarrow.array(texts, pyarrow.string())
