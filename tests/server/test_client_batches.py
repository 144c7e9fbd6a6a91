"""A batch gives the events that `add` gives for its rows, whichever of them the kernel writes."""

import json
import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from countmin.client.batches import pieces_of
from countmin.client.events import line_of, with_epoch_seconds
from countmin.client.waiting_post import LARGEST_POST

ROWS = 2000
TEXTS = ["a", "tea", "sixteen letters.", "a key that is not short", '"\\\n', "北京", "é" * 4096]
NUMBERS = [0, 7, -7, 2**63 - 1, -(2**63)]
CLOCKS_GO_BACK = datetime(2024, 10, 26, 23)  # in London, three hours later
MOMENTS = [CLOCKS_GO_BACK + timedelta(seconds=step * 900.25) for step in range(20)]
TIMES = {
    "seconds": ([0.0, 1.5, 1_700_000_000.000001], [-5.0]),
    "without a zone": (MOMENTS, [datetime(1969, 1, 1)]),
    "with a zone": ([moment.replace(tzinfo=UTC) for moment in MOMENTS], [datetime(1969, 1, 1, tzinfo=UTC)]),
}


def events_of(lines):
    return list(map(json.loads, with_epoch_seconds(lines, lambda: ZoneInfo("Europe/London")).splitlines()))


@pytest.mark.parametrize("times", TIMES)
@pytest.mark.parametrize("names", [TEXTS, NUMBERS], ids=["texts", "numbers"])
@pytest.mark.parametrize(
    "column", [list, iter, pa.array, lambda values: pa.chunked_array([values[:700], values[700:]])]
)
def test_a_batch_is_its_rows(column, names, times):
    source = random.Random(0)
    nulls = [] if column in (list, iter) else [None]

    def drawn(usual, rare):
        return [source.choice(rare if source.random() < 0.01 else usual) for _ in range(ROWS)]

    odd_names = ["", "\0"] if names is TEXTS else names
    keys = drawn(names, odd_names + nulls)
    at = drawn(TIMES[times][0], TIMES[times][1] + nulls)
    users, groups = drawn([*names, None, None], odd_names), drawn([*names[:-1], None], odd_names)
    counts = [count if user is None else 1 for count, user in zip(drawn([1, 10**16], [0, *nulls]), users, strict=True)]

    pieces = list(pieces_of(*map(column, (keys, counts, at, users, groups))))
    rows = [row for row in zip(keys, counts, at, users, groups, strict=True) if None not in row[:3]]
    assert events_of(b"".join(lines for lines, _ in pieces)) == events_of(b"".join(line_of(*row) for row in rows))
    assert all(lines.count(b"\n") == events for lines, events in pieces)
    assert max(len(lines) for lines, _ in pieces) < LARGEST_POST / 2
    if column not in (list, iter):
        assert len(pieces) < ROWS / 2


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("keys", "x" * 8193, "8 KiB"),
        ("keys", b"\xff", "not UTF-8"),
        ("counts", -1, "negative"),
        ("counts", 2, "counts once"),
        ("at", 10**11, "milliseconds"),
        ("users", 1.5, "a user must be"),
        ("groups", "x" * 1025, "1 KiB"),
    ],
)
def test_a_bad_row_is_named_after_those_before_it(name, value, words):
    columns = {
        "keys": ["a"] * ROWS,
        "counts": [1] * ROWS,
        "at": [5] * ROWS,
        "users": [1] * ROWS,
        "groups": ["g"] * ROWS,
    }
    columns[name][1000] = value
    pieces = []
    with pytest.raises((TypeError, ValueError), match=f"position 1000: .*{words}"):
        pieces.extend(pieces_of(**columns))
    assert sum(events for _, events in pieces) == 1000
