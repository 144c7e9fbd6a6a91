"""Seeded streams, small sketches of every class, and checks against exact counts."""

import numpy as np

from countmin import CountMinSketch, CountSketch, MisraGries, PrefixSketch, RangeSketch, TopK, Trending

NOON = 1_700_049_600  # 2023-11-15 12:00 UTC

# Small enough to collide, widen and drop keys.
SMALL = {
    "plain": lambda: CountMinSketch(width=8, depth=3),
    "conservative": lambda: CountMinSketch(width=8, depth=4, conservative=True),
    "topk": lambda: TopK(memory="2KiB"),
    "signed-topk": lambda: TopK(memory="4KiB", signed=True),
    "trending": lambda: Trending(window="200d", bucket="100d", memory="6KiB"),
    "count-sketch": lambda: CountSketch(width=16, depth=3),
    "misra-gries": lambda: MisraGries(capacity=8),
    "prefix": lambda: PrefixSketch(max_length=3, memory="1KiB"),
    "range": lambda: RangeSketch(bits=20, memory="2KiB"),
}


def zipf_numbers(events, keys, seed=0):
    weights = 1 / np.arange(1, keys + 1)
    return np.random.default_rng(seed).choice(keys, events, p=weights / weights.sum())


def zipf(events, keys, seed=0):
    return [f"key{number}" for number in zipf_numbers(events, keys, seed)]


def stream_for(sketch, events=600, seed=0):
    """Keys of a kind that the sketch takes. Every seventh text key is too long to be stored inline."""
    numbers = zipf_numbers(events, 200, seed).tolist()
    if isinstance(sketch, RangeSketch):
        return [number * 5003 for number in numbers]
    return [f"key{number}" + "-with-a-long-tail" * (number % 7 == 0) for number in numbers]


def check_ranking(ranking, truth, may_be_empty=False):
    """Bounds hold, the order is right, and no key left off truly beats a certain entry."""
    assert ranking or may_be_empty or not any(truth.values())
    listed = {entry.key for entry in ranking}
    assert len(listed) == len(ranking)
    best_left_off = max((count for key, count in truth.items() if key not in listed), default=None)
    if not any(count for key, count in truth.items() if key not in listed):
        best_left_off = None  # every key with a count is listed
    for entry in ranking:
        assert entry.count != 0
        assert entry.lower <= truth[entry.key] <= entry.count
        assert not entry.certain or best_left_off is None or entry.lower >= best_left_off
    assert ranking == sorted(ranking, key=lambda entry: (-entry.count, entry.key))


def check_bounds(sketch, truth, **options):
    for key, count in truth.items():
        lower, upper = sketch.bounds(key, **options)
        assert lower <= count <= upper, key


def crowded_minutes(minutes):
    """Keys and their times, over these minutes up to NOON's. They overflow a small window, by no random generator."""
    keys = [f"key{int(2000 ** (number * 0.6180339887 % 1))}" for number in range(minutes * 400)]
    return keys, [NOON - 60 * (minutes - 1 - number // 400) for number in range(len(keys))]
