"""A search is exact in any memory, whatever the stream."""

from collections import Counter

import numpy as np
import pytest
from streams import zipf

import countmin
from countmin.sketches.columns import feed
from countmin.sketches.search import ANY_COUNT, LEAST_MEMORY, Search

STREAMS = {
    "skewed": zipf(60_000, 40_000),
    "distinct": [f"key{number}" for number in range(30_000)],
    "twice": [f"a key that is too long to be stored inline, {number % 15_000}" for number in range(30_000)],
    "huge keys": [f"{number % 70}" * 20_000 for number in range(100)],
    "integers": np.random.default_rng(1).integers(-20_000, 20_000, 60_000).tolist(),
    "empty": [],
}


def leading(truth, threshold=ANY_COUNT):
    pairs = [(key, count) for key, count in truth.items() if count >= threshold and count]
    return sorted(pairs, key=lambda pair: (-pair[1], pair[0]))


def searched(search, keys, counts=None, signed=False):
    """Return the pairs that the search finds, and its number of passes."""
    passes = []
    search.run(lambda counter: passes.append(feed(counter, keys, counts)), signed=signed)
    assert search.ranking().proven
    return [entry[:2] for entry in search.ranking()], len(passes)


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize("threshold", [1, 2, 3, 40])
@pytest.mark.parametrize("n", [None, 7])
def test_less_memory_only_takes_more_passes(name, threshold, n):
    keys = STREAMS[name]
    tight, tight_passes = searched(Search(threshold, n, LEAST_MEMORY), keys)
    roomy, roomy_passes = searched(Search(threshold, n, 8 << 20), keys)
    assert tight == roomy == leading(Counter(keys), threshold)[:n]
    assert roomy_passes == min(threshold, 2) <= tight_passes < 200


@pytest.mark.parametrize("threshold", [31, 32, 1024, 2**20, 2**41])
def test_weights_of_every_width(threshold):
    keys = STREAMS["skewed"]
    counts = np.random.default_rng(2).integers(0, threshold // 2, len(keys)).tolist()
    truth = Counter()
    for key, count in zip(keys, counts, strict=True):
        truth[key] += count
    assert searched(Search(threshold, None, LEAST_MEMORY), keys, counts)[0] == leading(truth, threshold)


@pytest.mark.parametrize("most", [-1, 0, 5])
def test_net_counts(most):
    keys = STREAMS["skewed"]
    counts = np.random.default_rng(3).integers(-5, most + 1, len(keys)).tolist()
    truth = Counter()
    for key, count in zip(keys, counts, strict=True):
        truth[key] += count
    assert searched(Search(ANY_COUNT, 20, 4 * LEAST_MEMORY), keys, counts, signed=True)[0] == leading(truth)[:20]


def test_ties_at_a_count_of_1_take_few_passes():
    """The tally holds about 1,000 of these keys, so counting all of them would take 30 passes."""
    assert searched(Search(1, 10, 4 * LEAST_MEMORY), STREAMS["distinct"])[1] <= 8


def test_a_stream_that_changes_is_refused():
    streams = iter([["tea", "tea", "rum"], ["tea", "rum", "rum"]])
    with pytest.raises(countmin.InputError, match="changed between two passes"):
        Search(2, None, LEAST_MEMORY).run(lambda counter: feed(counter, next(streams), None))


@pytest.mark.parametrize("make", [lambda: countmin.TopK("2KiB", seed=5), lambda: countmin.MisraGries(capacity=8)])
@pytest.mark.parametrize("name", ["skewed", "distinct", "twice", "huge keys"])
def test_a_recount_is_proven_from_any_sketch(make, name, tmp_path, monkeypatch):
    monkeypatch.setattr("countmin.sketches.recount.DEFAULT_MEMORY", 4 * LEAST_MEMORY)
    (tmp_path / "keys").write_text("\n".join(STREAMS[name]))
    sketch, rows = make(), countmin.read(tmp_path / "keys")
    sketch.update(rows)
    ranking = sketch.recount(rows, 30)
    assert ranking.proven
    assert [entry[:2] for entry in ranking] == leading(Counter(STREAMS[name]))[:30]


def test_groups_share_the_passes_of_a_recount(tmp_path, monkeypatch):
    monkeypatch.setattr("countmin.sketches.recount.DEFAULT_MEMORY", 4 * LEAST_MEMORY)
    groups = {"skewed": STREAMS["skewed"], "distinct": STREAMS["distinct"], "": ["tea"]}
    (tmp_path / "rows.csv").write_text("k,g\n" + "".join(f"{k},{g}\n" for g, keys in groups.items() for k in keys))
    sketch, rows = countmin.TopGroups(memory="8KiB"), countmin.read(tmp_path / "rows.csv", key="k", by="g")
    sketch.update(rows)
    found = {name: [entry[:2] for entry in ranking] for name, ranking in sketch.recount(rows, 5).items()}
    assert found == {name: leading(Counter(keys))[:5] for name, keys in groups.items()}
    assert rows.passes > 2


def test_many_threads_count_into_one_sink(tmp_path):
    keys = zipf(1_000_000, 300_000)
    (tmp_path / "keys").write_text("\n".join(keys))
    ranking = countmin.frequent(countmin.read(tmp_path / "keys", threads=6), 3, memory="1MiB")
    assert [entry[:2] for entry in ranking] == leading(Counter(keys), 3)


def test_a_total_past_the_limit_is_refused():
    with pytest.raises(OverflowError, match=r"2\*\*62 - 1"):
        countmin.frequent(["tea", "rum"], 2, counts=[2**61, 2**61])
