import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import zipf_numbers

from countmin import CountSketch


def changes(seed):
    truth = Counter(zipf_numbers(20_000, 3_000, seed).tolist())
    truth.subtract(zipf_numbers(15_000, 3_000, seed + 100).tolist())
    return truth


def norm(truth):
    return math.hypot(*truth.values())


@pytest.mark.parametrize(("delta", "depth"), [(0.1, 1), (0.05, 3), (0.01, 5), (0.001, 9)])
def test_sizes(delta, depth):
    assert (CountSketch(epsilon=0.1, delta=delta).width, CountSketch(epsilon=0.1, delta=delta).depth) == (1000, depth)


@pytest.mark.parametrize("options", [{"depth": 4}, {"epsilon": 1e-300}, {"delta": 1e-300}, {"width": 0}])
def test_impossible_sizes_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        CountSketch(**options)


def test_guarantees_across_seeds():
    covered = []
    for seed in range(10):
        truth, other_truth = changes(seed), changes(seed + 50)
        sketch, other = (CountSketch(epsilon=0.1, delta=0.01, seed=seed) for _ in range(2))
        sketch.update(truth)
        other.update(other_truth)
        errors = np.array(sketch.estimate_many(truth)) - list(truth.values())
        assert np.mean(abs(errors) > 0.1 * norm(truth)) <= 0.01
        assert abs(errors.mean()) < 0.25 * errors.std()  # no bias
        assert sketch.l2_norm() == pytest.approx(norm(truth), rel=0.1)
        join = sum(count * other_truth[key] for key, count in truth.items())
        assert abs(sketch.inner_product(other) - join) <= 0.15 * norm(truth) * norm(other_truth)
        covered += [sketch.bounds(key, 0.9)[0] <= truth[key] <= sketch.bounds(key, 0.9)[1] for key in range(30)]
    assert np.mean(covered) >= 0.85  # three standard deviations of 300 draws below 0.9


@given(st.lists(st.tuples(st.binary(max_size=2), st.integers(-(10**15), 10**15))), st.randoms())
def test_order_does_not_matter_and_subtraction_undoes(events, source):
    forward, shuffled = CountSketch(width=3, depth=3), CountSketch(width=3, depth=3)
    for key, count in events:
        forward.add(key, count)
    for key, count in source.sample(events, len(events)):
        shuffled.remove(key, -count)
    assert forward.to_bytes() == shuffled.to_bytes()
    assert forward.total == sum(count for _, count in events)
    forward -= shuffled
    assert (forward.total, forward.l2_norm()) == (0, 0)


def test_bounds_follow_batches_merges_and_clearing():
    sketch = CountSketch(width=1000)
    assert sketch.bounds(0) == (0, 0)
    for change in (lambda: sketch.update(range(50_000)), lambda: sketch.merge(sketch), sketch.clear):
        before = sketch.bounds(0)
        change()
        assert before != sketch.bounds(0) == sketch.copy().bounds(0)


def test_the_gross_total_counts_both_signs():
    sketch = CountSketch()
    sketch.update({"a": -(2**61), "b": 2**61 - 1})
    assert sketch.inner_product(sketch) == 2**122 + (2**61 - 1) ** 2
    with pytest.raises(OverflowError):
        sketch.add("a", 1)
