"""The table in plain Python, as docs/file-format.md describes it. The kernel must match it word for word."""

import struct

import xxhash
from hypothesis import given
from hypothesis import strategies as st
from saved_kinds import parts

from countmin import CountMinSketch
from countmin._kernel.tables.statistics import slot_quantile

BITS = {12: 5, 6: 10, 3: 20, 1: 62}  # by the number of counters in a word


class Specification:
    def __init__(self, width, depth, conservative):
        self.rows = [[[0] * 12 for _ in range(width)] for _ in range(depth)]
        self.fuse = max if conservative else sum

    def cells(self, key):
        for number, row in enumerate(self.rows):
            multiplier = xxhash.xxh3_64_intdigest(number.to_bytes(8, "little")) | 1
            mixed = xxhash.xxh3_64_intdigest(key) * multiplier % 2**64
            word, slot = row[mixed * len(row) >> 64], (mixed % 2**32) * 12 >> 32
            yield word, slot * len(word) // 12

    def widen(self, word):
        group = 3 if len(word) == 3 else 2
        word[:] = [self.fuse(word[start : start + group]) for start in range(0, len(word), group)]

    def settle(self, word):
        while max(word) >= 2 ** BITS[len(word)]:
            self.widen(word)

    def estimate(self, key):
        return min(word[index] for word, index in self.cells(key))

    def add(self, key, count):
        target = self.estimate(key) + count
        for word, index in self.cells(key):
            word[index] = max(word[index], target) if self.fuse is max else word[index] + count
            self.settle(word)

    def merge(self, other):
        for row, other_row in zip(self.rows, other.rows, strict=True):
            for word, theirs in zip(row, other_row, strict=True):
                while len(word) != len(theirs):
                    self.widen(max(word, theirs, key=len))
                word[:] = map(sum, zip(word, theirs, strict=True))
                self.settle(word)

    def to_bytes(self):
        return b"".join(
            struct.pack(
                "<Q", list(BITS).index(len(word)) << 62 | sum(c << i * BITS[len(word)] for i, c in enumerate(word))
            )
            for row in self.rows
            for word in row
        )


counts = st.one_of(st.integers(0, 40), st.integers(0, 2000), st.integers(0, 2**21), st.integers(0, 2**50))
streams = st.lists(st.tuples(st.binary(max_size=2), counts), max_size=80)


@given(streams, streams, st.integers(1, 5), st.integers(1, 5), st.booleans())
def test_counting_and_merging_match(first, second, width, depth, conservative):
    sketches = [CountMinSketch(width=width, depth=depth, conservative=conservative) for _ in range(2)]
    models = [Specification(width, depth, conservative) for _ in range(2)]
    for sketch, model, events in zip(sketches, models, (first, second), strict=True):
        for key, count in events:
            sketch.add(key, count)
            model.add(key, count)
        assert parts(sketch.to_bytes())[2].endswith(model.to_bytes())
        assert all(sketch[key] == model.estimate(key) for key, _ in events)
    sketches[0].merge(sketches[1])
    models[0].merge(models[1])
    assert parts(sketches[0].to_bytes())[2].endswith(models[0].to_bytes())


@given(streams, st.integers(0, 3), st.booleans(), st.data())
def test_quantiles_match(events, level, conservative, data):
    sketch, model = CountMinSketch(width=3, depth=2, conservative=conservative), Specification(3, 2, conservative)
    for key, count in events:
        sketch.add(key, count)
        model.add(key, count)
    seen = []
    for word in (word for row in model.rows for word in row):
        while len(word) > list(BITS)[level]:
            model.widen(word)
        seen += word * (12 // len(word))
    rank = data.draw(st.integers(0, len(seen) - 1))
    with sketch._lock:
        assert slot_quantile(sketch._sink, level, rank) == sorted(seen)[rank]


@given(streams, st.integers(1, 9), st.integers(1, 9))
def test_another_width_matches(events, width, new_width):
    """A new word takes the highest counters of the old words whose shares of the row overlap its own."""
    sketch, model = CountMinSketch(width=width, depth=2, conservative=True), Specification(width, 2, True)
    for key, count in events:
        sketch.add(key, count)
        model.add(key, count)
    resized = Specification(new_width, 2, True)
    for row, new_row in zip(model.rows, resized.rows, strict=True):
        for place, word in enumerate(new_row):
            for source in map(list, row[place * width // new_width : -(-(place + 1) * width // new_width)]):
                while len(word) != len(source):
                    resized.widen(max(word, source, key=len))
                word[:] = map(max, word, source)
    with sketch._lock:  # which counts the events that are queued
        sketch._sink.set_width(new_width)
    assert bytes(memoryview(sketch._sink)) == resized.to_bytes()
