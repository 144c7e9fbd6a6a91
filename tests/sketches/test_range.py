import math
from ipaddress import ip_address, ip_network

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countmin import RangeSketch


@given(st.sampled_from([1, 7, 13, 32, 61, 64]), st.data())
def test_bounds_always_hold(bits, data):
    values = st.integers(0, 2**bits - 1)
    events = data.draw(st.lists(st.tuples(values, st.integers(0, 10**12))))
    sketch, halves = RangeSketch(bits, memory="2KiB"), [RangeSketch(bits, memory="2KiB") for _ in range(2)]
    for number, (key, count) in enumerate(events):
        sketch.add(key, count)
        halves[number % 2].update([key], [count])
    assert (halves[0] + halves[1]).to_bytes() == sketch.to_bytes()
    for low, high in [sorted([data.draw(values), data.draw(values)]), *((key, key) for key, _ in events[:3])]:
        lower, upper = sketch.range_bounds(low, high)
        assert lower <= sum(count for key, count in events if low <= key <= high) <= upper
        assert upper == sketch.estimate_range(low, high)
    assert sketch.estimate_range(0, 2**bits - 1) == sketch.total


def test_ports_are_exact():
    ports = np.random.default_rng(0).integers(0, 2**16, 50_000)
    sketch = RangeSketch(bits=16)
    sketch.update(ports)
    assert sketch.range_bounds(1000, 40_000) == (np.sum((ports >= 1000) & (ports <= 40_000)),) * 2
    for q in (0, 0.1, 0.5, 0.999, 1):
        assert sketch.quantile(q) == np.quantile(ports, q, method="inverted_cdf")


@pytest.mark.parametrize("seed", range(5))
def test_range_and_rank_errors(seed):
    random = np.random.default_rng(seed)
    prices = np.sort(random.lognormal(14, 1.2, 200_000).astype("u4"))
    sketch = RangeSketch(memory="256KiB", seed=seed)
    sketch.update(prices)
    stats = sketch.stats()
    # A range takes at most 30 blocks from each table, and a block is over by less than total / width on average.
    allowed = math.ceil(30 * stats["sketched"] * len(prices) / stats["width"])
    for low, high in np.sort(random.choice(prices, (30, 2))):
        assert 0 <= sketch.estimate_range(low, high) - np.sum((prices >= low) & (prices <= high)) <= allowed
    for q in (0.01, 0.5, 0.99):
        assert abs(np.searchsorted(prices, sketch.quantile(q)) / len(prices) - q) < 0.005


@pytest.mark.parametrize("share", [0.02, 0.05, 0.1, 0.19])
@pytest.mark.parametrize("subnet", ["203.0.113.0/24", "198.18.64.0/19"])
def test_the_subnet_behind_a_flood_comes_first(subnet, share):
    random, subnet = np.random.default_rng(0), ip_network(subnet)
    flood = int(subnet[0]) + random.integers(0, subnet.num_addresses, 40_000)
    addresses = np.concatenate([flood, random.integers(0, 2**32, 160_000)])
    sketch = RangeSketch()
    sketch.update(addresses)
    found = sketch.heavy_ranges(share)
    assert found[0].network == subnet
    for heavy in found:
        assert heavy.lower <= np.sum((addresses >= heavy.low) & (addresses <= heavy.high)) <= heavy.count
    assert sketch[subnet] == sketch.estimate_range(subnet[0], subnet[-1]) == found[0].count


def test_a_heavy_address_does_not_hide_its_subnet():
    sketch = RangeSketch()
    sketch.update(ip_network("203.0.113.0/24"))
    sketch.add(ip_address("203.0.113.9"), 200)
    assert [str(heavy.network) for heavy in sketch.heavy_ranges(0.4)] == ["203.0.113.9/32", "203.0.113.0/24"]


def test_a_share_within_the_noise_is_refused():
    sketch = RangeSketch(bits=64, memory="2KiB")
    sketch.update(np.random.default_rng(0).integers(0, 2**63, 50_000))
    with pytest.raises(ValueError, match="more memory"):
        sketch.heavy_ranges(0.01)


@pytest.mark.parametrize("column", [list, np.array])
@pytest.mark.parametrize("bad", [-1, 256])
def test_keys_must_fit_the_bits(column, bad):
    sketch = RangeSketch(bits=8)
    for call in (sketch.update, sketch.estimate_many):
        with pytest.raises(ValueError, match=r"position 2.*from 0 to 255"):
            call(column([0, 255, bad, 1]))
    assert sketch.total == 2


def test_other_refusals():
    sketch = RangeSketch()
    assert sketch.heavy_ranges(0.5) == []
    with pytest.raises(TypeError, match="PrefixSketch"):
        sketch.add("tea")
    with pytest.raises(ValueError, match="bits=64"):
        sketch.add(ip_address("::1"))
    with pytest.raises(ValueError, match="before it starts"):
        sketch.estimate_range(2, 1)
    with pytest.raises(ValueError, match="empty"):
        sketch.quantile(0.5)


def test_a_range_outside_the_values_is_empty():
    sketch = RangeSketch(bits=16)
    sketch.add(5)
    for outside in ((10**6, 10**7), (-9, -5), (ip_network("203.0.113.0/24"),)):
        assert (sketch.range_bounds(*outside), sketch.estimate_range(*outside)) == ((0, 0), 0)
    assert sketch.range_bounds(-9, 10**7) == (1, 1)
