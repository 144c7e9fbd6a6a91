import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import zipf, zipf_numbers

from countmin import CountMinSketch, IncompatibleSketchError
from countmin._kernel.tables.statistics import slot_quantile
from countmin.sketches import margins

events = st.lists(st.tuples(st.binary(max_size=3), st.integers(0, 10**12)))


def filled(pairs, **options):
    sketch, truth = CountMinSketch(**options), Counter()
    for key, count in pairs:
        sketch.add(key, count)
        truth[key] += count
    return sketch, truth


@pytest.mark.parametrize(
    ("epsilon", "delta", "shape"),
    [(0.1, 0.01, (5, 28)), (0.05, 0.01, (5, 55)), (0.01, 0.001, (7, 272)), (0.001, 0.001, (7, 2719))],
)
def test_textbook_sizes(epsilon, delta, shape):
    sketch = CountMinSketch(epsilon=epsilon, delta=delta)
    assert (sketch.depth, sketch.width) == shape


def test_sizing_by_memory():
    assert (CountMinSketch().depth, CountMinSketch().nbytes) == (4, 2**20)
    assert CountMinSketch(memory="1MB", depth=3).nbytes == 999_984


@pytest.mark.parametrize(
    "options",
    [
        {"width": 2**40},
        {"depth": 2**20},
        {"depth": 0},
        {"width": 0},
        {"epsilon": 1e-300},
        {"epsilon": 5e-324},
        {"delta": 1e-300},
        {"epsilon": float("nan")},
        {"delta": 1},
        {"memory": "1000TB"},
        {"memory": 8},
        {"memory": "lots"},
        {"seed": -1},
        {"epsilon": 0.1, "width": 5},
        {"delta": 0.1, "depth": 5},
    ],
)
def test_impossible_sizes_are_refused(options):
    with pytest.raises(ValueError, match=r"must be|limit|too small|cannot read|one of them"):
        CountMinSketch(**options)


@given(events, st.booleans())
def test_no_key_is_undercounted(pairs, conservative):
    sketch, truth = filled(pairs, width=2, depth=2, conservative=conservative)
    assert all(sketch[key] >= count for key, count in truth.items())
    assert sketch.total == truth.total()


@pytest.mark.parametrize("weight", [1, 10**9])  # the heavy weight makes every word the textbook's one counter
def test_the_epsilon_delta_bound_holds_across_seeds(weight):
    keys = zipf_numbers(20_000, 5_000)
    distinct, counts = np.unique(keys, return_counts=True)
    for seed in range(20):
        sketch = CountMinSketch(epsilon=0.01, delta=0.05, seed=seed)
        sketch.update(distinct, counts * weight)
        errors = np.array(sketch.estimate_many(distinct)) - counts * weight
        assert errors.min() >= 0
        assert np.mean(errors > 0.01 * sketch.total) <= 0.05


def test_rows_do_not_collide_alike():
    sketch = CountMinSketch(width=64, depth=4)
    sketch.add(-1, 10**9)
    # Independent rows give 100,000 / 64**4 = 0.006 such keys; h1 + i * h2 would give 24.
    assert np.count_nonzero(sketch.estimate_many(np.arange(100_000))) <= 1
    assert sketch[-1] == 10**9


@pytest.mark.parametrize("conservative", [False, True])
@pytest.mark.parametrize("memory", ["16KiB", "128KiB"])
def test_bounds_cover_heavy_and_rare_keys_and_are_narrow(memory, conservative):
    keys = zipf_numbers(500_000, 500_000)
    truth = Counter(keys.tolist()).most_common()
    covered = {"heavy": [], "rare": []}
    for seed in range(3):
        sketch = CountMinSketch(memory=memory, conservative=conservative, seed=seed)
        sketch.update(keys)
        widths = []
        for name, group in {"heavy": truth[:700], "rare": truth[-700:]}.items():
            for key, count in group:
                lower, upper = sketch.bounds(key)
                assert count <= upper
                covered[name].append(lower <= count)
                widths.append(upper - lower)
        assert 4 * np.mean(widths) <= math.e / sketch.width * sketch.total
    # At 99%, the share of 2,100 keys has a standard deviation of 0.22%: 98% is over four of them away.
    assert min(np.mean(hits) for hits in covered.values()) >= 0.98


@pytest.mark.parametrize("conservative", [False, True])
def test_bounds_after_each_add_are_as_safe_as_fresh_ones_and_seldom_read_the_table(conservative, monkeypatch):
    sketch = CountMinSketch(width=2048, conservative=conservative)
    sketch.add("asked", 10**12)
    table = sketch._sink
    with monkeypatch.context() as patch:
        passes = []
        patch.setattr(margins, "slot_quantile", lambda *given: passes.append(given) or slot_quantile(*given))
        for number in range(4000):
            sketch.add(number.to_bytes(2), 1 + number**2)  # ever heavier: the worst case for an old margin
            lower, upper = sketch.bounds("asked")
            if number % 7 == 0:
                assert upper - lower >= slot_quantile(table, 3, math.ceil(2048 * 4 * 12 * (1 - 0.01**0.25)))
    assert len(passes) < 4000 / 50
    other = sketch.empty_like()
    other.update(map(str, range(50_000)), [10**9] * 50_000)
    sketch.merge(other)
    assert sketch.bounds("asked") == sketch.copy().bounds("asked")


def test_bounds_follow_writes_and_confidence():
    sketch = CountMinSketch(width=16)
    sketch.add("a", 5000)
    assert sketch.bounds("a") == (5000, 5000)
    sketch.update(zipf(20_000, 5_000))
    assert sketch.bounds("a", 0.999)[0] < sketch.bounds("a", 0.5)[0] < sketch["a"]
    with pytest.raises(ValueError, match="confidence"):
        sketch.bounds("a", 1)


@given(events, st.integers(1, 4))
def test_merged_plain_shards_equal_one_pass(pairs, shards):
    merged = CountMinSketch(width=3, depth=2)
    for shard in range(shards):
        merged.merge(filled(pairs[shard::shards], width=3, depth=2)[0])
    assert merged.to_bytes() == filled(pairs, width=3, depth=2)[0].to_bytes()
    assert merged.total == sum(count for _, count in pairs)


@pytest.mark.parametrize("conservative", [False, True])
def test_counters_pass_32_bits(conservative):
    sketch, _ = filled([("a", 2**32 - 1)], conservative=conservative)
    other, _ = filled([("a", 1000)], conservative=conservative)
    assert (sketch + other)["a"] == 4_294_968_295
    sketch.add("a", 1000)
    assert sketch["a"] == 4_294_968_295


@pytest.mark.parametrize("field", [{"seed": 1}, {"width": 9}, {"depth": 3}, {"conservative": True}])
def test_unlike_sketches_do_not_merge(field):
    sketch, _ = filled([("a", 1)], width=8)
    with pytest.raises(IncompatibleSketchError, match=next(iter(field))):
        sketch.merge(filled([("a", 1)], **{"width": 8} | field)[0])
    assert (sketch.total, sketch["a"]) == (1, 1)


@given(events, st.randoms())
def test_removing_what_was_added(pairs, source):
    sketch, truth = filled(pairs, width=2, depth=2)
    for key, count in source.sample(pairs, len(pairs) // 2):
        sketch.remove(key, count)
        truth[key] -= count
    assert all(sketch[key] >= count for key, count in truth.items())
    assert CountMinSketch.from_bytes(sketch.to_bytes()).total == truth.total()


def test_remove_refuses_more_than_the_estimate():
    sketch, _ = filled([("a", 3)])
    with pytest.raises(ValueError, match="at most 3"):
        sketch.remove("a", 4)
    assert (sketch["a"], sketch.total) == (3, 3)


def test_a_conservative_sketch_names_the_one_to_use():
    sketch = CountMinSketch(conservative=True)
    for refused in (
        sketch.remove,
        lambda _: sketch.inner_product(sketch),
        lambda key: sketch.estimate(key, "mean-min"),
    ):
        with pytest.raises(ValueError, match="use a plain CountMinSketch"):
            refused("a")


def test_top_of_ranks_each_candidate_once():
    keys = zipf(30_000, 9_000)
    sketch = CountMinSketch(memory="16MiB")
    sketch.update(keys)
    expected = sorted(Counter(keys).items(), key=lambda item: (-item[1], item[0]))
    assert sketch.top_of(iter([*keys, b"key0"]), 300) == expected[:300]
    assert sketch.top_of(["unseen", "key1"], 5) == [expected[1], ("unseen", 0)]
    assert sketch.top_of(keys, 0) == []
    with pytest.raises(TypeError, match="position 30000"):
        sketch.top_of([*keys, None])


def test_frequency_and_stats():
    sketch = CountMinSketch(width=1000, depth=2)
    assert sketch.frequency("a") == 0
    sketch.update({"a": 3, "b": 1})
    assert sketch.frequency("a") == 0.75
    expected = {"width": 1000, "depth": 2, "total": 4, "nbytes": 16000, "counters_in_use": 4, "largest_counter": 3}
    assert sketch.stats().items() >= (expected | {"typical_error": 0}).items()


@given(events, events)
def test_inner_product_is_never_under(first, second):
    (a, a_truth), (b, b_truth) = filled(first, width=2, depth=2), filled(second, width=2, depth=2)
    assert sum(count * b_truth[key] for key, count in a_truth.items()) <= a.inner_product(b) <= a.total * b.total


def test_inner_product_error_with_words_at_different_levels():
    first, second = Counter(zipf(50_000, 3_000, seed=1)), Counter(zipf(500, 3_000, seed=2))
    join = sum(count * second[key] for key, count in first.items())
    for seed in range(20):
        a, b = (CountMinSketch(epsilon=0.01, delta=0.001, seed=seed) for _ in range(2))
        a.update(first)
        b.update(second)
        assert join <= a.inner_product(b) == b.inner_product(a) <= join + 0.01 * a.total * b.total


def test_inner_product_of_the_largest_totals():
    sketch, _ = filled([("a", 2**62 - 1)])
    assert sketch.inner_product(sketch) == (2**62 - 1) ** 2


@pytest.mark.parametrize("count", [3, 100, 100_000, 10**9])  # each leaves words at other levels
def test_mean_min_removes_the_noise_of_flat_data(count):
    sketch, keys = CountMinSketch(width=256, depth=5), range(20_000)
    sketch.update(keys, [count] * len(keys))
    plain = np.array(sketch.estimate_many(keys[:500]))
    corrected = np.array([sketch.estimate(key, method="mean-min") for key in keys[:500]])
    assert np.all((corrected >= 0) & (corrected <= plain))
    assert np.mean(abs(corrected - count)) < np.mean(plain - count) / 3


@pytest.mark.parametrize("conservative", [False, True])
def test_a_keys_counters_are_never_under_and_their_least_is_its_estimate(conservative):
    truth = {f"k{number}": number for number in range(200)}
    sketch = CountMinSketch(width=4, depth=3, conservative=conservative)
    sketch.update(truth)
    for key, count in truth.items():
        assert len(sketch.counters(key)) == 3
        assert min(sketch.counters(key)) == sketch[key] >= count
