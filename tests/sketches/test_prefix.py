from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import zipf

from countmin import PrefixSketch

pieces = st.sampled_from([b"a", b"b", "北".encode(), "😀".encode(), b"\x80", b"\xe5", b"\xff"])
texts = st.lists(pieces, max_size=9).map(b"".join)


@given(st.lists(st.tuples(texts, st.integers(0, 10**12))), st.sampled_from(["1KiB", "1MiB"]))
def test_no_prefix_is_undercounted(events, memory):
    sketch = PrefixSketch(max_length=4, memory=memory)
    sketch.update([key for key, _ in events], [count for _, count in events])
    for prefix in {key[:size] for key, _ in events for size in range(len(key) + 1)}:
        assert sketch.estimate_prefix(prefix) >= sum(count for key, count in events if key.startswith(prefix))
        assert sketch[prefix] >= sum(count for key, count in events if key == prefix)


@pytest.mark.parametrize("seed", range(3))
def test_few_prefixes_are_exact(seed):
    keys = [key.replace("key", "北京") for key in zipf(5_000, 300)]
    sketch = PrefixSketch(seed=seed)
    sketch.update(keys)
    prefixes = Counter(key[:length] for key in keys for length in range(len(key) + 1))
    assert {prefix: sketch.estimate_prefix(prefix) for prefix in prefixes} == prefixes
    assert sketch.estimate_prefix("上海") == 0


def test_a_prefix_past_the_limit_gets_that_of_its_beginning():
    sketch = PrefixSketch(max_length=3)
    sketch.update(["python", "pytest", "pandas"])
    assert (sketch.estimate_prefix("pytho"), sketch["python"]) == (2, 1)


def test_keys_are_text():
    with pytest.raises(TypeError, match="holds text keys"):
        PrefixSketch().add(42)
