import itertools
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import check_bounds, check_ranking, zipf

from countmin import Entry, IncompatibleSketchError, TopK, read

ZIPF = zipf(30_000, 10_000)
BY_COUNT = [key for key, count in Counter(ZIPF).most_common() for _ in range(count)]
STREAMS = {
    "zipf": ZIPF,
    "sorted": BY_COUNT,
    "reversed": BY_COUNT[::-1],
    "flat": [f"key{i}" for _ in range(100) for i in range(1000)],
    "late burst": ZIPF + ["burst"] * 4000,
    "long keys": [key * (1 + int(key[3:]) % 40) for key in ZIPF],
}
keys = st.one_of(st.text("ab", max_size=6), st.text("ab", min_size=1, max_size=2).map(lambda text: text * 19))
counts = st.one_of(st.integers(0, 3), st.integers(0, 10**12))


def filled(stream, weights=None, **options):
    leaders = TopK(**options)
    leaders.update(stream, weights)
    return leaders


@pytest.mark.parametrize("shards", [1, 5])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", STREAMS)
def test_bounds_and_certainty_hold(name, weighted, shards):
    stream, truth, source = STREAMS[name], Counter(), random.Random(0)
    weights = [int(source.paretovariate(1)) if weighted else 1 for _ in stream]
    for key, weight in zip(stream, weights, strict=True):
        truth[key] += weight
    leaders, size = TopK(memory="8KiB"), -(-len(stream) // shards)
    for start in range(0, len(stream), size):
        leaders.merge(filled(stream[start : start + size], weights[start : start + size], memory="8KiB"))
    assert leaders.total == truth.total()
    check_bounds(leaders, truth)
    for n in (1, 5, 15):
        check_ranking(leaders.top(n), truth)


@given(st.lists(st.lists(st.tuples(keys, counts, st.booleans()), max_size=70), min_size=1, max_size=3), st.booleans())
def test_any_stream_in_the_smallest_tracker(shards, signed):
    options = {"memory": 2048 if signed else 1024, "signed": signed}
    merged, truth = TopK(**options), Counter()
    for shard in shards:
        events = [(key, -count if signed and negative else count) for key, count, negative in shard]
        batched, single = filled([key for key, _ in events], [count for _, count in events], **options), TopK(**options)
        for key, count in events:
            single.add(key, count)
            truth[key] += count
        assert single.to_bytes() == batched.to_bytes()
        merged += TopK.from_bytes(batched.to_bytes())
    check_bounds(merged, truth)
    for n in (1, 3, 100):
        ranking = merged.top(n, allow_fewer=True)
        check_ranking(ranking, truth, may_be_empty=not ranking.complete)
    tracked = {entry.key for entry in merged.top(100, allow_fewer=True)}
    assert all(count <= merged.floor for key, count in truth.items() if key not in tracked)


def test_the_leaders_of_a_skewed_stream_are_found_and_certain():
    stream = zipf(300_000, 200_000)
    ranking = filled(stream, memory="128KiB").top(100)
    check_ranking(ranking, Counter(stream))
    assert sum(entry.certain for entry in ranking) >= 99


def test_the_default_counts_20000_keys_of_100_bytes_exactly():
    truth = {f"{i:0100}": 1 + i % 3 for i in range(20_000)}
    leaders = filled(truth)
    assert leaders.nbytes <= 4 << 20
    assert {entry.key: (entry.count, entry.lower, entry.certain) for entry in leaders.top(30_000)} == {
        key: (count, count, True) for key, count in truth.items()
    }


def test_ties_go_by_key():
    assert [entry.key for entry in filled(["b", "ab", "é", "a", "", "z" * 30]).top(5)] == ["", "a", "ab", "b", "z" * 30]
    assert [entry.key for entry in filled([5, -1, 2**64 - 1, 0, -(2**63)]).top(4)] == [-(2**63), -1, 0, 5]


def test_a_heavy_newcomer_ranks_first():
    leaders = filled(ZIPF, memory="4KiB")
    leaders.add("new", 10**12)
    assert (leaders.top(1)[0].key, leaders.top(1)[0].lower) == ("new", 10**12)


def test_a_key_that_leads_no_shard_leads_the_merge():
    shards = [filled({f"own{i}": 3, "s": 1}, memory="1KiB") for i in range(4)]
    for first, *rest in itertools.permutations(shards):
        assert sum(rest, first).top(1) == [Entry("s", 4, 4, True)]


def test_flat_data_gives_no_false_certainty():
    ranking = filled(STREAMS["flat"], memory=50 * 128).top(20)
    assert len(ranking) == 20
    assert all(entry.lower <= 100 <= entry.count and not entry.certain for entry in ranking)


def test_a_list_is_never_silently_short():
    leaders = filled(ZIPF, memory="4KiB")
    assert len(leaders.top(leaders.capacity)) == leaders.capacity
    with pytest.raises(ValueError, match="more memory"):
        leaders.top(1000)
    assert not leaders.top(1000, allow_fewer=True).complete
    assert filled(["a", "b"], memory="4KiB").top(10**30).complete


def test_a_key_too_long_to_track_blocks_no_other():
    giant = "x" * 5000
    leaders = filled({giant: 1000, "a": 2, "b": 1}, memory="4KiB")
    assert leaders.top(2) == [Entry("a", 2, 2, False), Entry("b", 1, 1, False)]
    assert leaders.bounds(giant) == (0, 1000)
    with pytest.warns(UserWarning, match="too long"):
        assert len(leaders.top(3)) == 2


def test_net_counts():
    leaders = filled(["sold", "returned", "returned", "even", "even", "lost"], [5, 9, -7, 4, -4, -1], signed=True)
    assert [entry[:3] for entry in leaders.top()] == [("sold", 5, 5), ("returned", 2, 2), ("lost", -1, -1)]
    assert (leaders.total, leaders.nbytes <= 4 << 20) == (6, True)
    with pytest.raises(ValueError, match="signed=True"):
        TopK().add("a", -1)
    with pytest.raises(IncompatibleSketchError, match="signed"):
        leaders.merge(TopK())


def test_unlike_memory_is_named():
    with pytest.raises(IncompatibleSketchError, match="memory 1 MiB and memory 2 MiB"):
        TopK("1MiB").merge(TopK("2MiB"))


@pytest.mark.parametrize("name", STREAMS)
def test_a_recount_is_exact(name, tmp_path):
    (tmp_path / "keys").write_text("\n".join(STREAMS[name]))
    truth, sketch = Counter(STREAMS[name]), filled(STREAMS[name], memory="8KiB")
    ranking = sketch.recount(read(tmp_path / "keys"), 5)
    check_ranking(ranking, truth)
    assert [(entry.lower, entry.count) for entry in ranking] == [(truth[entry.key],) * 2 for entry in ranking]
    assert ranking.proven
    assert [entry[:2] for entry in ranking] == sorted(truth.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
