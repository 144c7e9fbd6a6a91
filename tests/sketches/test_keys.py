import enum
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from countmin import CountMinSketch, IncompatibleSketchError, TopK


def counted(sketch):
    return {entry.key: entry.count for entry in sketch.top(1000)}


def test_odd_keys_are_ordinary():
    leaders = TopK()
    leaders.update({"": 3, "a\0b": 2, "a": 1, b"\xff": 3, b"\xfe": 2})
    loaded = TopK.from_bytes(leaders.to_bytes())
    assert [entry[:2] for entry in loaded.top()] == [("", 3), ("\udcff", 3), ("a\0b", 2), ("\udcfe", 2), ("a", 1)]
    assert loaded["\udcff"] == loaded[b"\xff"] == 3


@given(st.text(max_size=30), st.sampled_from([1, 50, 2000]))
def test_text_and_its_utf8_are_one_key(text, repeats):
    key, sketch = text * repeats, CountMinSketch(width=1000)
    sketch.add(key)
    sketch.add(key.encode())
    sketch.update([key, key.encode(), np.str_(key + "x")[:-1], key])
    assert sketch.estimate_many([key, key.encode()]) == [6, 6]


def test_counting_leaves_the_callers_strings_alone():
    key = "北京" + str(len(sys.argv))
    size = sys.getsizeof(key)
    TopK().update([key, key])
    assert sys.getsizeof(key) == size


def test_integers_are_equal_by_value():
    leaders = TopK()
    leaders.update([-1, 2**64 - 1, np.int8(-1), np.uint64(2**64 - 1), enum.IntEnum("Port", {"WEB": 80}).WEB, 80])
    leaders.update(np.array([-1, 80], dtype="i2"))
    assert counted(leaders) == {-1: 3, 2**64 - 1: 2, 80: 3}


@pytest.mark.parametrize(
    ("key", "error"),
    [
        (2**64, OverflowError),
        (-(2**63) - 1, OverflowError),
        (10**5000, OverflowError),
        (1.0, TypeError),
        (None, TypeError),
        (True, TypeError),
        (("a", "b"), TypeError),
        ("\ud800", ValueError),
    ],
    ids=range(8),
)
def test_what_is_no_key(key, error):
    sketch = CountMinSketch()
    with pytest.raises(error, match="key"):
        sketch.add(key)
    assert (sketch.total, sketch.key_type) == (0, None)


@pytest.mark.parametrize(("first", "other"), [("42", 42), (42, "42")])
def test_the_first_key_decides_the_kind(first, other):
    sketch, unlike = CountMinSketch(), CountMinSketch()
    sketch.add(first)
    unlike.add(other)
    sketch = CountMinSketch.from_bytes(sketch.to_bytes())
    for ask in (sketch.add, sketch.estimate, sketch.bounds, sketch.remove, sketch.__contains__):
        with pytest.raises(TypeError, match="this sketch holds"):
            ask(other)
    for ask in (sketch.update, sketch.estimate_many, sketch.top_of):
        with pytest.raises(TypeError, match="position 0"):
            ask(np.array([other]))
    with pytest.raises(IncompatibleSketchError, match="key kind"):
        sketch.merge(unlike)
    assert (CountMinSketch() + sketch).key_type is (sketch + CountMinSketch()).key_type is type(first)
