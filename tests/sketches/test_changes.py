from collections import Counter
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from streams import zipf

from countmin import CountMinSketch, IncompatibleSketchError, MisraGries, TopDistinct, TopK


def changes(before, after, *more, **options):
    return after.changes(before, *more, **options)


def counted(counts, **options):
    sketch = TopK(**options)
    sketch.update(counts)
    return sketch


def test_rises_falls_new_and_vanished_keys():
    before, after = counted({"tea": 9, "milk": 4, "same": 5, "b": 1}), counted({"tea": 2, "new": 6, "same": 5, "a": 1})
    found = after.changes(before)
    assert found == [
        ("tea", 9, 2, -7, -7, -7),
        ("new", 0, 6, 6, 6, 6),
        ("milk", 4, 0, -4, -4, -4),
        ("a", 0, 1, 1, 1, 1),
        ("b", 1, 0, -1, -1, -1),
    ]
    assert (found.exact, changes(before, after, 2), changes(after, after)) == (True, found[:2], [])


def test_shares_ignore_the_amount_of_traffic():
    before, after = counted({"tea": 2, "milk": 1, "rum": 1}), counted({"tea": 200, "milk": 200})
    assert after.changes(before, share=True) == [
        ("milk", 0.25, 0.5, 0.25, 0.25, 0.25),
        ("rum", 0.25, 0, -0.25, -0.25, -0.25),
    ]
    assert [change.change for change in changes(TopK(), after, share=True)] == [0.5, 0.5]


EVENTS = st.lists(st.tuples(st.text("abc", max_size=3) | st.just("long" * 40), st.integers(-50, 10**6)), max_size=60)


@given(EVENTS, EVENTS)
def test_bounds_always_hold(old, new):
    sketches, truths = [TopK(memory="2KiB", signed=True), TopK(memory="3KiB", signed=True, seed=5)], []
    for sketch, events in zip(sketches, (old, new), strict=True):
        truths.append(Counter())
        for key, count in events:
            sketch.add(key, count)
            truths[-1][key] += count
    was, now = truths
    found = changes(*sketches, 1000)
    assert all(c.lower <= now[c.key] - was[c.key] <= c.upper and c.lower <= c.change <= c.upper for c in found)
    assert not found.exact or {c.key for c in found} == {key for key in [*was, *now] if was[key] != now[key]}
    if was.total() > 0 and now.total() > 0:
        for c in changes(*sketches, 1000, share=True):
            assert c.lower <= float(Fraction(now[c.key], now.total()) - Fraction(was[c.key], was.total())) <= c.upper


@pytest.mark.parametrize("make", [lambda: TopK(memory="16KiB"), lambda: MisraGries(200)])
def test_planted_changes_lead_in_a_crowded_sketch(make):
    before, after = make(), make()
    before.update(zipf(50_000, 20_000, seed=1) + ["gone"] * 900)
    after.update(zipf(50_000, 20_000, seed=2) + ["new"] * 1500)
    found = changes(before, after, 2)
    assert ([change.key for change in found], found.exact) == (["new", "gone"], False)
    assert found[0].lower > 0 > found[1].upper


def test_what_cannot_be_compared():
    for other in (CountMinSketch(), TopDistinct(), {"a": 1}):
        with pytest.raises(TypeError, match=f"cannot compare a {type(other).__name__}"):
            changes(other, TopK())
    with pytest.raises(IncompatibleSketchError, match="integer keys"):
        changes(counted([1]), counted(["1"]))
    with pytest.raises(ValueError, match="net total of -2 has no shares"):
        changes(counted({"a": -2}, signed=True), TopK(), share=True)
