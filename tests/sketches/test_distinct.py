import copy
import math
import pickle
import threading
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import zipf_numbers

import countmin
from countmin import IncompatibleSketchError, TopDistinct, TopK
from countmin.sketches import binomial

SHAPES = {
    "skewed": lambda seed: [f"key{number}" for number in zipf_numbers(20_000, 3000, seed)],
    "flat": lambda seed: [f"key{number}" for number in np.random.default_rng(seed).integers(0, 300, 20_000)],
    "long": lambda seed: [f"/a/long/path/{number}" * (1 + number % 12) for number in zipf_numbers(20_000, 500, seed)],
}
PAIRS = st.lists(st.tuples(st.text("ab", max_size=3) | st.text("ab", min_size=17, max_size=90), st.integers(0, 40)))


def pairs_of(shape, seed=0):
    return SHAPES[shape](seed), np.random.default_rng(seed + 1).integers(0, 5000, 20_000).tolist()


def truth_of(keys, items):
    return Counter(key for key, _ in set(zip(keys, items, strict=True)))


def filled(keys, items, memory="32KiB", seed=0):
    sketch = TopDistinct(memory=memory, seed=seed)
    sketch.update(keys, items)
    return sketch


def of_pairs(pairs):
    return filled([key for key, _ in pairs], [item for _, item in pairs], "1KiB")


@pytest.mark.parametrize("shape", SHAPES)
def test_counts_are_exact_while_the_pairs_fit(shape):
    keys, items = pairs_of(shape)
    sketch, truth = filled(keys, items, "1MiB"), truth_of(keys, items)
    expected = sorted(truth.items(), key=lambda row: (-row[1], row[0]))
    assert sketch.top(10**6) == [(key, count, count, count) for key, count in expected]
    assert (sketch.exact, sketch.total, sketch.most_common(3)) == (True, truth.total(), expected[:3])
    assert sketch.estimate_many([*truth, "absent"]) == [*truth.values(), 0]
    assert (sketch.bounds(keys[0]), sketch.bounds("absent")) == ((truth[keys[0]],) * 2, (0, 0))


def test_the_default_holds_as_many_pairs_as_it_says():
    sketch = TopDistinct()
    sketch.update(np.arange(2_000_000), np.arange(2_000_000))
    assert (sketch.exact, sketch.total, sketch.nbytes) == (True, 2_000_000, 96 << 20)


@given(PAIRS, st.randoms())
def test_repeats_order_and_merging_change_nothing(pairs, source):
    pairs += [(key, item + step) for key, item in pairs for step in (100, 200)]  # enough to thin the sample
    expected = of_pairs(pairs).to_bytes()
    shuffled = source.sample(pairs * 2, 2 * len(pairs))
    cut = source.randint(0, len(shuffled))
    first, second = of_pairs(shuffled[:cut]), of_pairs(shuffled[cut:])
    for sketch in (of_pairs(shuffled), first + second, second + first + second, countmin.from_bytes(expected)):
        assert (sketch.to_bytes(), sketch.total > 0) == (expected, bool(pairs))
        sketch.merge(sketch)
        assert sketch.to_bytes() == expected


@pytest.mark.parametrize("memory", [1024, 1027, 5000, 70_001])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_thinned_sample_agrees_with_itself(shape, memory):
    keys, items = pairs_of(shape)
    sketch, parts = filled(keys, items, memory), TopDistinct(memory=memory)
    for start in range(7):
        parts.merge(filled(keys[start::7], items[start::7], memory))
    loaded = TopDistinct.from_bytes(sketch.to_bytes())
    assert parts.to_bytes() == sketch.to_bytes() == filled(keys[::-1], items[::-1], memory).to_bytes()
    assert sketch.estimate_many(keys) == parts.estimate_many(keys) == loaded.estimate_many(keys)
    loaded.update(keys, items)
    assert (loaded.to_bytes(), loaded.exact) == (sketch.to_bytes(), False)


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_and_estimates_are_unbiased(shape):
    keys, items = pairs_of(shape)
    truth = truth_of(keys, items)
    asked = [key for key, _ in truth.most_common()[:200:4]]
    sketches = [filled(keys, items, seed=seed) for seed in range(40)]
    for confidence in (0.8, 0.99):
        bounds = [(truth[key], *sketch.bounds(key, confidence)) for sketch in sketches for key in asked]
        misses, allowed = sum(not lower <= count <= upper for count, lower, upper in bounds), 2000 * (1 - confidence)
        assert misses <= allowed + 3 * math.sqrt(allowed)
    # A total comes of at least 500 sampled pairs, so the mean of 40 has a deviation under 1 / sqrt(20,000) = 0.7%.
    assert np.mean([sketch.total for sketch in sketches]) == pytest.approx(truth.total(), rel=0.021)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_intervals_of_a_list_hold_together(shape):
    """On flat data a list is made of the luckiest keys, for which the intervals of `bounds` fail most often."""
    keys, items = pairs_of(shape)
    truth, failures = truth_of(keys, items), 0
    for seed in range(50):
        ranking = filled(keys, items, seed=seed).top(20)
        left_off = truth.keys() - {entry.key for entry in ranking}
        holds = all(entry.lower <= truth[entry.key] <= entry.upper for entry in ranking)
        failures += not (holds and max(truth[key] for key in left_off) <= ranking.rival)
        assert all(entry.lower <= entry.count <= entry.upper for entry in ranking)
    assert failures <= 3  # 0.5 are allowed on average; more than 3 has a chance of 0.2%


def test_an_interval_is_about_as_narrow_as_the_normal_one():
    lower, upper = binomial.interval(10_000, 0.1, lambda count: 0.01)
    assert upper - lower == pytest.approx(2 * 2.576 * math.sqrt(10_000 * 0.9) / 0.1, rel=0.01)


@pytest.mark.parametrize("share", [0.8, 0.3, 0.01])
def test_the_tail_bounds_lie_between_neighbouring_exact_tails(share):
    for n in (1, 2, 7, 60, 400):
        chances = [math.comb(n, k) * share**k * (1 - share) ** (n - k) for k in range(n + 1)]
        for k in range(n + 1):
            assert sum(chances[: k + 1]) - 1e-12 <= binomial.at_most(k, n, share) <= sum(chances[: k + 2]) + 1e-12
            assert sum(chances[k:]) - 1e-12 <= binomial.at_least(k, n, share) <= sum(chances[max(0, k - 1) :]) + 1e-12


@pytest.mark.parametrize(
    "column",
    [tuple, iter, np.array, pa.array, lambda values: pa.array(values).dictionary_encode(), pd.Series, pl.Series],
)
def test_every_column_kind_gives_the_same_sketch(column):
    keys, items = pairs_of("long")
    single = TopDistinct(memory="32KiB")
    for key, item in zip(keys, items, strict=True):
        single.add(key, item)
    assert single.total > 0
    assert filled(column(keys), column(items)).to_bytes() == single.to_bytes()
    assert filled(column(keys), column(list(map(str, items)))).to_bytes() == single.to_bytes()


def test_integer_keys_and_null_rows():
    sketch = filled(pa.array([-1, -1, None, 7, 7, 2**63 - 1]), pa.array(["a", "b", "c", None, "", "a"]))
    assert countmin.from_bytes(sketch.to_bytes()).most_common() == [(-1, 2), (7, 1), (2**63 - 1, 1)]


def test_threads_may_share_a_sketch():
    keys, items = pairs_of("skewed")
    shared = TopDistinct(memory="32KiB")

    def work(start):
        shared.update(pa.array(keys[start::4]), pa.array(items[start::4]))
        for key, item in zip(keys[start::40], items[start::40], strict=True):
            shared.add(key, item)
        shared.top(3)

    threads = [threading.Thread(target=work, args=[start]) for start in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert shared.to_bytes() == filled(keys, items).to_bytes()
    assert shared.total > 0


def test_copies_and_clearing():
    sketch = filled(*pairs_of("skewed"))
    sketch.metadata["source"] = "搜索"
    saved = sketch.to_bytes()
    twins = [sketch.copy(), copy.deepcopy(sketch), pickle.loads(pickle.dumps(sketch))]
    sketch.clear()
    assert (sketch.total, sketch.exact, sketch.top(), sketch.key_type) == (0, True, [], None)
    sketch.update(*pairs_of("skewed"))
    assert {each.to_bytes() for each in [sketch, *twins]} == {saved}


def test_a_key_too_long_to_keep_is_counted_and_missed_aloud():
    giant = "x" * 100_000
    sketch = countmin.from_bytes(filled([giant, giant, giant, "a", "a", "b"], range(6)).to_bytes())
    assert (sketch[giant], sketch[giant[1:] + "y"], sketch.total, sketch.exact) == (3, 0, 6, True)
    with pytest.warns(UserWarning, match="too long"):
        assert not sketch.top(1).complete
    sketch.update(["c"] * 5, range(5))
    assert sketch.top(1).complete


def test_a_short_list_from_a_sample_says_so():
    sketch = filled(*pairs_of("skewed"), "1KiB")
    with pytest.warns(UserWarning, match="not in the sample"):
        assert len(sketch.top(100)) < 100
    assert not sketch.top(100, allow_fewer=True).complete


def test_mistakes_are_named_and_change_nothing():
    sketch = filled(["a"], ["x"])
    for error, words, mistake in [
        (TypeError, r"update\(keys, items\)", lambda: sketch.update(["a"])),
        (TypeError, "argument", lambda: sketch.add("a")),
        (TypeError, "an item must be", lambda: sketch.add("a", 1.5)),
        (TypeError, "holds text keys", lambda: sketch.add(1, "x")),
        (ValueError, "2 keys and 1 items", lambda: sketch.update(["a", "b"], ["y"])),
        (ValueError, "confidence", lambda: sketch.bounds("a", 99)),
        (IncompatibleSketchError, "memory", lambda: sketch.merge(TopDistinct())),
        (IncompatibleSketchError, "TopK", lambda: sketch.merge(TopK())),
        (TypeError, "memory=10000", lambda: TopDistinct(10_000)),
        (ValueError, "limit of 32", lambda: TopDistinct("33GiB")),
    ]:
        with pytest.raises(error, match=words):
            mistake()
    assert sketch.top() == [("a", 1, 1, 1)]


@pytest.mark.parametrize("shape", SHAPES)
def test_a_second_pass_gives_exact_counts_and_claims_no_more_than_it_has(shape, tmp_path):
    keys, items = pairs_of(shape)
    (tmp_path / "pairs").write_text("".join(f"{key} {item}\n" for key, item in zip(keys, items, strict=True)))
    truth, complete = truth_of(keys, items), set()
    for seed, memory in enumerate(["2KiB", "128KiB"] * 4):
        ranking = filled(keys, items, memory, seed).recount(countmin.read(tmp_path / "pairs", key=1, distinct=2), 5)
        assert all(entry.lower == entry.upper == truth[entry.key] for entry in ranking)
        assert not ranking.complete or [entry.count for entry in ranking] == [n for _, n in truth.most_common(5)]
        complete.add(ranking.complete)
    assert complete == {True, False}


def test_keys_beside_items_are_never_counts():
    frame = pd.DataFrame({"row": [7, 8, 9], "item": [1, 1, 2], "user": list("abc")}).set_index("row")
    users = TopDistinct()
    users.update(frame["item"], frame["user"])
    with pytest.raises(TypeError, match=r"keys\(\)"):
        users.update({1: 5}, ["d"])
    assert users.most_common() == [(1, 2), (2, 1)]


@pytest.mark.parametrize("size", [10000, "10000"])
def test_a_size_without_a_unit_is_refused(size):
    with pytest.raises(TypeError, match="keys or bytes"):
        TopDistinct(size)
