from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import check_bounds, check_ranking, zipf

from countmin import MisraGries

keys = st.text("abc", max_size=3).map(lambda text: text * len(text) ** 3)
shards = st.lists(st.lists(st.tuples(keys, st.one_of(st.integers(0, 3), st.integers(0, 10**12)))), max_size=4)


@given(shards, st.integers(1, 6))
def test_the_guarantee_survives_merging_and_saving(shards, capacity):
    merged, truth = MisraGries(capacity), Counter()
    for shard in shards:
        summary = MisraGries(capacity)
        for key, count in shard:
            summary.add(key, count)
            truth[key] += count
        merged = MisraGries.from_bytes((merged + summary).to_bytes())
    assert merged.error * (capacity + 1) <= merged.total == truth.total()
    check_bounds(merged, truth)
    assert all(merged[key] - merged.bounds(key)[0] <= merged.error for key in truth)
    check_ranking(merged.top(capacity), truth)
    listed = {entry.key for entry in merged.top(100, allow_fewer=True)}
    assert listed >= {key for key, count in truth.items() if count * (capacity + 1) > merged.total}


@pytest.mark.parametrize("capacity", [1, 10])
def test_one_key_too_many_is_not_lost_on_saving(capacity):
    summary = MisraGries(capacity)
    summary.update(range(capacity + 1))
    merged = MisraGries(capacity) + MisraGries.from_bytes(summary.to_bytes())
    assert merged.total == capacity + 1
    assert all(merged.bounds(key)[1] >= 1 for key in range(capacity + 1))


def test_it_grows_for_many_and_for_long_keys():
    stream = zipf(60_000, 50_000) + ["x" * 300_000] * 100
    summary, truth = MisraGries(3000), Counter(stream)
    summary.update(stream)
    summary = MisraGries.from_bytes(summary.to_bytes())
    check_bounds(summary, truth)
    check_ranking(summary.top(3000), truth)
    assert 0 < summary.error <= len(stream) / 3001
    assert summary.bounds("x" * 300_000)[0] == 100
    with pytest.raises(ValueError, match="past what this sketch can track"):
        summary.top(6000)
