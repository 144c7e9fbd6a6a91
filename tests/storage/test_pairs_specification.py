"""The sample of a TopDistinct and its saved form, in plain Python, from docs/file-format.md."""

import struct

from hypothesis import given
from hypothesis import strategies as st
from saved_kinds import parts
from xxhash import xxh3_64_intdigest as xxh3

from countmin import TopDistinct

KEYS = st.text("ab", max_size=2).map(str.encode) | st.binary(min_size=15, max_size=140)


def payload(pairs, memory, seed):
    def is_too_long(key):
        return len(key) > memory // 16

    def cost(key):
        return 35 if len(key) <= 16 or is_too_long(key) else 26 + 9 * -(-len(key) // 8)

    sample = {xxh3(struct.pack("<QQ", xxh3(key, seed), xxh3(item, seed) or 1)): key for key, item in pairs}
    steps, threshold = 0, 2**64 - 1
    while 15 * len(sample) + sum(map(cost, set(sample.values()))) > memory - 128:
        steps, threshold = steps + 1, threshold - threshold // 5
        sample = {pair_hash: key for pair_hash, key in sample.items() if pair_hash < threshold}

    block, numbers = b"", {}
    for pair_hash, key in sorted(sample.items()):
        is_new = key not in numbers
        block += struct.pack("<QI", pair_hash, numbers.setdefault(key, len(numbers)))
        if is_new:
            block += struct.pack("<I", len(key)) + (struct.pack("<Q", xxh3(key, seed)) if is_too_long(key) else key)
    return struct.pack("<qq", steps, len(sample)) + (struct.pack("<q", len(block)) + block) * bool(block) + bytes(8)


@given(st.dictionaries(KEYS, st.integers(1, 60)), st.integers(1024, 2100), st.integers(0, 2**64 - 1))
def test_the_kernel_saves_what_the_format_says(items_of, memory, seed):
    pairs = [(key, b"%d" % item) for key, items in items_of.items() for item in range(items)]
    sketch = TopDistinct(memory=memory, seed=seed)
    for key, item in pairs:
        sketch.add(key, item)
    assert parts(sketch.to_bytes())[2] == payload(pairs, memory, seed)
