"""A large batch is counted on two cores where there are two. The result must be that of small batches."""

import numpy as np
import pytest
from streams import zipf_numbers

from countmin import CountMinSketch
from countmin._kernel.tables import parallel

KEYS = zipf_numbers(1_200_000, 50_000)


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    """Each test takes the two-thread path even on a machine with one core, and fails if it did not."""
    monkeypatch.setattr(parallel, "usable_cores", lambda: 2)
    before = parallel.batches_finished()
    yield
    assert parallel.batches_finished() > before


@pytest.mark.parametrize("conservative", [False, True])
@pytest.mark.parametrize("depth", [1, 4, 7, 64])
def test_one_large_batch_equals_many_small_ones(depth, conservative):
    keys = KEYS if depth < 64 else KEYS[:150_000]
    whole, pieces = (CountMinSketch(width=999, depth=depth, conservative=conservative) for _ in range(2))
    whole.update(keys)
    for piece in np.array_split(keys, 100):
        pieces.update(piece)
    assert whole.to_bytes() == pieces.to_bytes()
    assert whole.total == len(keys)


def test_a_bad_item_stops_a_large_batch_at_its_position():
    keys, sketch = KEYS[:300_000].tolist(), CountMinSketch()
    keys[200_000] = "text"
    with pytest.raises(TypeError, match="position 200000"):
        sketch.update(keys)
    assert CountMinSketch.from_bytes(sketch.to_bytes()).total == 200_000


def test_a_large_batch_stops_at_the_limit_of_the_total():
    sketch = CountMinSketch()
    sketch.add(0, 2**62 - 200_001)
    with pytest.raises(OverflowError, match="position 200000"):
        sketch.update(KEYS)
    assert CountMinSketch.from_bytes(sketch.to_bytes()).total == 2**62 - 1
